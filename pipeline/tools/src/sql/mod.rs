//! SQL tools. Values only ever travel as parameters.

mod creation;
mod postgres;
mod select;
mod sqlite;
mod statement;

pub use creation::Rehearsal;
pub(crate) use postgres::Postgres;
pub use select::Table;
pub(crate) use select::select;
pub(crate) use sqlite::Sqlite;
pub use statement::Statement;

use crate::outcome::{MAX_BYTES, MAX_ROWS};
use crate::{Branch, Outcome, Row};

/// One run's work, owned so that it can finish on another task.
pub(crate) struct Transaction {
    pub statements: Vec<Statement>,
    pub values: Row,
    pub writes: bool,
    pub deadline: tokio::time::Instant,
}

/// A statement's rows, kept within the limits.
#[derive(Default)]
struct Rows {
    rows: Vec<Row>,
    bytes: usize,
}

impl Rows {
    fn push(&mut self, row: Row) -> Result<(), Outcome> {
        self.bytes += row.values().map(|value| value.to_string().len()).sum::<usize>();
        self.rows.push(row);
        if self.rows.len() > MAX_ROWS || self.bytes > MAX_BYTES { Err(Outcome::too_large()) } else { Ok(()) }
    }
}

impl Statement {
    fn expect_change(&self, changed: u64) -> Result<(), Outcome> {
        match self.must_change && changed == 0 {
            true => Err(Outcome::failed(Branch::Conflict, "a statement changed no row, so nothing was written")),
            false => Ok(()),
        }
    }
}
