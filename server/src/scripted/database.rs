//! A scripted call's database: a scratch copy where it is SQLite, and the script's own SQL on it.

use std::path::Path;
use std::time::Duration;

use antiphon_tools::{Action, Branch, Context, Database, Row, Statement, Tool, Toolbox, Toolset};
use rusqlite::{Connection, OpenFlags};

/// Points an SQLite database at a new file in `folder`, and says whether it was one.
pub fn make_scratch(database: &mut Option<Database>, folder: &Path) -> Result<bool, String> {
    let Some(Database::Sqlite { file, scripts }) = database else { return Ok(false) };
    let scratch = folder.join("scratch.db");
    if let Some(real) = file.as_ref().filter(|_| scripts.is_empty()) {
        // Unlike copying the file, this takes in its write-ahead log, and is safe while a server writes.
        Connection::open_with_flags(real, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .and_then(|real| real.execute("VACUUM INTO ?1", [scratch.to_string_lossy()]))
            .map_err(|cause| format!("cannot copy the database {}: {cause}", real.display()))?;
    }
    *file = Some(scratch);
    Ok(true)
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
