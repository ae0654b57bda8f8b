//! Makes an SQLite database from its schema and seed.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection};

use super::sqlite::{bind, describe};
use crate::arguments::clock;
use crate::{Row, Script, Statement};

/// A database in memory, to try statements on before any file is made.
pub struct Rehearsal(Connection);

impl Rehearsal {
    /// Runs the schema and the seed. An error names the file and the line.
    pub fn new(scripts: &[Script]) -> Result<Self, String> {
        let connection = Connection::open_in_memory().map_err(|error| describe(&error))?;
        let today = clock(jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).datetime());
        scripts.iter().try_for_each(|script| run(&connection, script, &today))?;
        Ok(Self(connection))
    }

    /// The columns that a statement returns, or why it cannot run.
    pub fn columns(&self, statement: &Statement) -> Result<Vec<String>, String> {
        columns(&self.0, statement)
    }
}

pub(super) fn columns(connection: &Connection, statement: &Statement) -> Result<Vec<String>, String> {
    let prepared = connection.prepare(&statement.text).map_err(|error| describe(&error))?;
    if (1..=prepared.parameter_count()).any(|at| !prepared.parameter_name(at).is_some_and(|name| name.starts_with(':')))
    {
        return Err("every parameter must be named like `:day`".into());
    }
    Ok(prepared.column_names().map(String::from).collect())
}

/// Makes the file if it is missing. It appears whole or not at all.
pub(super) fn create(path: &Path, scripts: &[Script], clock: &Row) -> Result<(), Box<dyn Error>> {
    if path.exists() {
        return Ok(());
    }
    if scripts.is_empty() {
        return Err("there is no such file, and no `database.schema` to make it from".into());
    }
    let beside = |suffix: &str| PathBuf::from_iter([[path.as_os_str(), suffix.as_ref()].join("".as_ref())]);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Another process may be making the same file.
    let lock = File::create(beside("-lock"))?;
    lock.lock()?;
    if path.exists() {
        return Ok(());
    }
    // The log of a database that was deleted would be replayed into the new one.
    for left in ["-new", "-new-wal", "-new-shm", "-wal", "-shm"] {
        let _ = fs::remove_file(beside(left));
    }
    let draft = beside("-new");
    let connection = Connection::open(&draft)?;
    connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
    scripts.iter().try_for_each(|script| run(&connection, script, clock))?;
    connection.close().map_err(|(_, error)| error)?;
    File::options().write(true).open(&draft)?.sync_all()?;
    fs::rename(&draft, path)?;
    // Only Unix can open a folder to flush it.
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

fn run(connection: &Connection, script: &Script, clock: &Row) -> Result<(), String> {
    let mut batch = Batch::new(connection, &script.sql);
    for number in 1.. {
        let mut step = || {
            let Some(mut statement) = batch.next()? else { return Ok(false) };
            let mut names = (1..=statement.parameter_count()).map(|at| statement.parameter_name(at).unwrap_or("?"));
            if let Some(name) = names.find(|name| !clock.contains_key(&name[1..])) {
                return Err(rusqlite::Error::InvalidParameterName(format!("{name}; use :now or :today")));
            }
            bind(&mut statement, clock)?;
            statement.raw_query().map(|_| Ok(())).count().map(|_| true)
        };
        match step() {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) => {
                return Err(format!(
                    "{}{}: {}",
                    script.path.display(),
                    place(script, number, &error),
                    describe(&error)
                ));
            }
        }
    }
    match connection.is_autocommit() {
        true => Ok(()),
        false => Err(format!("{}: there is a BEGIN with no COMMIT", script.path.display())),
    }
}

/// The line where SQLite knows it, or else which statement it was.
fn place(script: &Script, number: usize, error: &rusqlite::Error) -> String {
    let rusqlite::Error::SqlInputError { sql: rest, offset, .. } = error else {
        return format!(", statement {number}");
    };
    let at = script.sql.len().saturating_sub(rest.len()) + usize::try_from(*offset).unwrap_or(0);
    format!(":{}", 1 + script.sql.bytes().take(at).filter(|&byte| byte == b'\n').count())
}
