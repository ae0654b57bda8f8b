//! The store in a SQLite file.

use std::path::Path;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{OpenFlags, ToSql, params_from_iter};

use super::database::{Connection, PATIENCE, Role, Work};
use super::sql::{Cause, Cell, Done, Engine, MOST_PREPARED, Row, Sql};

pub(super) fn connect(path: &Path, role: Role) -> Done<rusqlite::Connection> {
    let flags = if role == Role::Visitor { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::default() };
    let connection = rusqlite::Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(MOST_PREPARED);
    if role != Role::Visitor {
        // A file that is not this release's to change is left as it is.
        super::formats::of(&connection)?;
        // Of two processes that open a new file together, one is refused this, and the other's holds for both.
        let _ = connection.pragma_update(None, "journal_mode", "WAL");
        connection.pragma_update(None, "synchronous", if role == Role::Ledger { "FULL" } else { "NORMAL" })?;
        connection.pragma_update(None, "fullfsync", role == Role::Ledger)?;
        if role == Role::Writer {
            // In KiB. A long call is written whole at each turn, and would fill any cache with pages that nobody reads.
            connection.pragma_update(None, "cache_size", -256)?;
        }
        // What is deleted must not stay in the file.
        connection.pragma_update(None, "secure_delete", true)?;
    }
    Ok(connection)
}

impl Connection for rusqlite::Connection {
    fn begin(&self, work: Work) -> Done<()> {
        match work {
            Work::Read | Work::Scan => self.script("BEGIN"),
            Work::Write => self.script("BEGIN IMMEDIATE"),
            Work::Migrate => {
                self.busy_timeout(super::formats::LONGEST_MIGRATION)?;
                let begun = self.script("BEGIN IMMEDIATE");
                self.busy_timeout(PATIENCE)?;
                begun
            }
        }
    }

    fn format(&self) -> Done<u32> {
        Ok(self.pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    fn set_format(&self, format: u32) -> Done<()> {
        Ok(self.pragma_update(None, "user_version", format)?)
    }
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

impl Sql for rusqlite::Connection {
    fn engine(&self) -> Engine {
        Engine::Sqlite
    }

    fn script(&self, statements: &str) -> Done<()> {
        Ok(self.execute_batch(statements)?)
    }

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
