//! The store's SQLite file, and its formats. Nothing else in the store knows that it is SQLite.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, TransactionBehavior, params_from_iter};

use super::sql::{Cause, Cell, Done, Row, Sql};

/// SQLite's `user_version`. A change to the tables, or to the meaning of a record's field, needs a migration.
const FORMAT: u32 = 2;
const SCHEMA: &str = include_str!("schema.sql");
const SET_FORMAT_1_ASIDE: &str = "
    DROP INDEX calls_by_sip_call_id;
    DROP INDEX calls_by_start;
    DROP INDEX live_calls;
    ALTER TABLE calls RENAME TO calls_1;
";
const COPY_FORMAT_1: &str = "
    INSERT INTO calls (id, tenant, agent, sip_call_id, direction, started_ms, written_ms, live, searched, record)
    SELECT id, tenant, agent, sip_call_id, 'in', started_ms, written_ms, live, searched, record FROM calls_1;
    DROP TABLE calls_1;
";
/// How long to wait for another writer.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a commit survives.
#[derive(Clone, Copy)]
pub(super) enum Survives {
    Kill,
    PowerCut,
}

pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    /// Creates the file, or brings it to this release's format.
    pub(super) fn open(path: &Path, survives: Survives) -> Result<Self, String> {
        Self::of(path, connect(path, survives))
    }

    /// Changes nothing, so a file in format 1 has only that format's columns.
    pub(super) fn open_to_read(path: &Path) -> Result<Self, String> {
        Self::of(path, connect_to_read(path))
    }

    fn of(path: &Path, connection: Done<Connection>) -> Result<Self, String> {
        let connection = connection.map_err(|cause| format!("cannot open {}: {cause}", path.display()))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Result<T, String> {
        work(&self.connection).map_err(|cause| format!("cannot read {}: {cause}", self.path.display()))
    }

    /// All of the work is done, or none.
    pub(super) fn write<T>(&mut self, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Result<T, String> {
        transact(&mut self.connection, |connection| work(connection))
            .map_err(|cause| format!("cannot write to {}: {cause}", self.path.display()))
    }
}

fn transact<T>(connection: &mut Connection, work: impl FnOnce(&Connection) -> Done<T>) -> Done<T> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let result = work(&transaction)?;
    transaction.commit()?;
    Ok(result)
}

fn format_of(connection: &Connection) -> Done<u32> {
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        format @ 0..=FORMAT => Ok(format),
        later => Err(format!("it is in format {later}, and this release reads {FORMAT}; upgrade Antiphon").into()),
    }
}

fn connect_to_read(path: &Path) -> Done<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(PATIENCE)?;
    if format_of(&connection)? == 0 { Err("it is no store of calls".into()) } else { Ok(connection) }
}

fn connect(path: &Path, survives: Survives) -> Done<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    if format_of(&connection)? != FORMAT {
        transact(&mut connection, migrate)?;
    }
    // Of two processes that open a new file together, one is refused this, and the other's holds for both.
    let _ = connection.pragma_update(None, "journal_mode", "WAL");
    let synchronous = match survives {
        Survives::Kill => "NORMAL",
        Survives::PowerCut => "FULL",
    };
    connection.pragma_update(None, "synchronous", synchronous)?;
    connection.pragma_update(None, "fullfsync", matches!(survives, Survives::PowerCut))?;
    Ok(connection)
}

/// The format is read again under the lock, since another process may have been quicker.
fn migrate(connection: &Connection) -> Done<()> {
    match format_of(connection)? {
        0 => connection.execute_batch(SCHEMA)?,
        1 => {
            connection.execute_batch(&[SET_FORMAT_1_ASIDE, SCHEMA, COPY_FORMAT_1].concat())?;
            super::calls::complete_all(connection)?;
        }
        _ => {}
    }
    Ok(connection.pragma_update(None, "user_version", FORMAT)?)
}

impl ToSql for Cell {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => ValueRef::Null.to_sql(assign),
            Self::Integer(integer) => integer.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}

impl Sql for Connection {
    fn run(&self, statement: &str, parameters: &[Cell]) -> Done<usize> {
        Ok(self.prepare_cached(statement)?.execute(params_from_iter(parameters))?)
    }

    fn each(&self, statement: &str, parameters: &[Cell], each: &mut dyn FnMut(Row) -> Done<()>) -> Done<()> {
        let mut statement = self.prepare_cached(statement)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            let cell = |column| match row.get_ref(column)? {
                ValueRef::Null => Ok(Cell::Null),
                ValueRef::Integer(integer) => Ok(Cell::Integer(integer)),
                other => Ok::<_, Cause>(Cell::Text(other.as_str()?.to_owned())),
            };
            each(Row((0..columns).map(cell).collect::<Done<Vec<_>>>()?.into_iter()))?;
        }
        Ok(())
    }
}
