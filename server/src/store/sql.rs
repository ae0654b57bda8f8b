//! All that the store asks of a database. Statements are written in the SQL that SQLite and PostgreSQL share, with
//! parameters `$1`, `$2`… that first appear in that order. docs/store.md lists what to mind.

use jiff::Timestamp;
use serde::de::DeserializeOwned;

pub(super) type Cause = Box<dyn std::error::Error>;
pub(super) type Done<T> = Result<T, Cause>;

/// Statements that a connection keeps prepared.
pub(super) const MOST_PREPARED: usize = 128;

/// The causes that something can be done about.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// The database is down, hung or busy, which may pass.
    #[error("{0}")]
    Away(String),
    /// It will never take these values.
    #[error("{0}")]
    Unfit(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Engine {
    Sqlite,
    Postgres,
}

/// A parameter, or a column of a result. A time is in milliseconds since 1970, and a switch is 0 or 1.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cell {
    Null,
    Integer(i64),
    Text(String),
}

macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Cell::from($value)),*] };
}
pub(super) use cells;

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<usize> for Cell {
    fn from(count: usize) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }
}

impl From<i64> for Cell {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<u32> for Cell {
    fn from(integer: u32) -> Self {
        Self::Integer(integer.into())
    }
}

impl From<bool> for Cell {
    fn from(switch: bool) -> Self {
        Self::Integer(switch.into())
    }
}

impl From<Timestamp> for Cell {
    fn from(time: Timestamp) -> Self {
        Self::Integer(time.as_millisecond())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A row of a result, which is read from left to right.
pub(super) struct Row(pub(super) std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn text_or_null(&mut self) -> Done<Option<String>> {
        match self.0.next() {
            Some(Cell::Text(text)) => Ok(Some(text)),
            Some(Cell::Null) => Ok(None),
            _ => Err("a column holds no text".into()),
        }
    }

    pub(super) fn text(&mut self) -> Done<String> {
        self.text_or_null()?.ok_or_else(|| "a column is empty".into())
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> Done<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }

    pub(super) fn integer_or_null<T: TryFrom<i64>>(&mut self) -> Done<Option<T>> {
        match self.0.next() {
            Some(Cell::Integer(integer)) => integer.try_into().map(Some).map_err(|_| "a number is out of range".into()),
            Some(Cell::Null) => Ok(None),
            _ => Err("a column holds no number".into()),
        }
    }

    pub(super) fn integer<T: TryFrom<i64>>(&mut self) -> Done<T> {
        self.integer_or_null()?.ok_or_else(|| "a column is empty".into())
    }

    pub(super) fn time(&mut self) -> Done<Timestamp> {
        Ok(Timestamp::from_millisecond(self.integer()?)?)
    }
}

/// A connection, or a transaction on one.
pub(super) trait Sql {
    fn engine(&self) -> Engine;

    /// Runs statements that have no parameters.
    fn script(&self, statements: &str) -> Done<()>;

    /// Returns how many rows were changed.
    fn run(&self, statement: &str, parameters: &[Cell]) -> Done<usize>;

    fn each(&self, statement: &str, parameters: &[Cell], each: &mut dyn FnMut(Row) -> Done<()>) -> Done<()>;
}

impl dyn Sql + '_ {
    /// Ends a `SELECT` whose rows no other writer may change before the commit. SQLite has one writer at a time.
    pub(super) fn locking(&self) -> &'static str {
        if self.engine() == Engine::Postgres { " FOR UPDATE" } else { "" }
    }

    pub(super) fn all<T>(&self, statement: &str, parameters: &[Cell], read: impl Fn(Row) -> Done<T>) -> Done<Vec<T>> {
        let mut all = Vec::new();
        self.each(statement, parameters, &mut |row| read(row).map(|one| all.push(one))).map(|()| all)
    }
}

/// A `WHERE` clause, of those conditions that were given a value.
#[derive(Default)]
pub(super) struct Conditions {
    clauses: String,
    pub(super) parameters: Vec<Cell>,
}

impl Conditions {
    /// `?` stands for the value.
    pub(super) fn add(&mut self, condition: &str, value: Option<impl Into<Cell>>) {
        if let Some(value) = value {
            let condition = condition.replace('?', &self.parameter(value));
            self.require(&condition);
        }
    }

    pub(super) fn require(&mut self, condition: &str) {
        self.clauses += &format!(" AND {condition}");
    }

    /// Returns what stands for it in the next condition.
    pub(super) fn parameter(&mut self, value: impl Into<Cell>) -> String {
        self.parameters.push(value.into());
        format!("${}", self.parameters.len())
    }

    pub(super) fn clause(&self) -> String {
        format!("WHERE true{}", self.clauses)
    }
}
