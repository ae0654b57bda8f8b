//! A scripted call's database: a scratch copy where it is SQLite, and the script's own SQL on it.

use std::path::Path;
use std::time::Duration;

use antiphon_tools::{Action, Branch, Context, Database, Row, Statement, Tool, Toolbox, Toolset};
use rusqlite::{Connection, OpenFlags};

/// Points an SQLite database at a new file in `folder`, and says whether it was one.
pub fn make_scratch(database: &mut Option<Database>, folder: &Path) -> Result<bool, String> {
    let Some(Database::Sqlite { file, scripts }) = database else { return Ok(false) };
    let scratch = folder.join("scratch.db");
    if file.as_ref().is_some_and(|real| real.canonicalize().is_ok_and(|real| scratch.canonicalize().ok() == Some(real)))
    {
        return Err(format!("{} is the agent's own database; give --scratch another folder", scratch.display()));
    }
    std::fs::create_dir_all(folder).map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    for last in ["scratch.db", "scratch.db-wal", "scratch.db-shm"].map(|name| folder.join(name)) {
        if last.exists() {
            std::fs::remove_file(&last).map_err(|cause| format!("cannot remove {}: {cause}", last.display()))?;
        }
    }
    if let Some(real) = file.as_ref().filter(|_| scripts.is_empty()) {
        // Unlike copying the file, this takes in its write-ahead log, and is safe while a server writes.
        Connection::open_with_flags(real, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .and_then(|real| real.execute("VACUUM INTO ?1", [scratch.to_string_lossy()]))
            .map_err(|cause| format!("cannot copy the database {}: {cause}", real.display()))?;
    }
    *file = Some(scratch);
    Ok(true)
}

/// Makes and seeds the file, which would otherwise wait for the first SQL.
pub async fn create(database: &Option<Database>, context: &Context) -> Result<(), String> {
    run(database, &Statement::parse("SELECT 1")?, context).await.map(drop)
}

/// Runs a script's SQL as a tool, so that it reads and fails as the agent's own does.
pub async fn run(database: &Option<Database>, sql: &[Statement], context: &Context) -> Result<Vec<Row>, String> {
    let tool = Tool {
        name: "script".into(),
        description: String::new(),
        arguments: Vec::new(),
        writes: sql.iter().any(Statement::writes),
        flows_only: true,
        timeout: Duration::from_secs(60),
        columns: None,
        action: Action::Sql(sql.to_vec()),
    };
    let toolset = Toolset { tools: vec![tool], database: database.clone(), ..Toolset::default() };
    let toolbox = Toolbox::new(toolset, Path::new(""), "", None).map_err(|error| error.cause)?;
    let outcome = toolbox.run("script", Row::new(), context).await;
    match outcome.branch {
        Branch::Ok | Branch::Empty => Ok(outcome.rows),
        _ => Err(outcome.detail.unwrap_or_default()),
    }
}
