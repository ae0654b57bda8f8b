//! Runs transactions on an SQLite file: one writer at a time, and readers that cannot write.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, ErrorCode, InterruptHandle, OpenFlags, TransactionBehavior};
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, timeout_at};

use super::{Rows, Statement, Transaction, creation};
use crate::{Branch, Outcome, Row, Script};

const READERS: usize = 8;
/// An interrupt is lost if it falls between two statements, so it is repeated.
const INTERRUPT_EVERY: Duration = Duration::from_millis(20);

pub(crate) struct Sqlite {
    path: PathBuf,
    scripts: Vec<Script>,
    made: OnceCell<()>,
    readers: Pool,
    writer: Pool,
}

/// When every connection is in use, a run waits for one until its deadline.
struct Pool {
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

impl Sqlite {
    pub fn new(path: PathBuf, scripts: Vec<Script>) -> Arc<Self> {
        let pool = |size| Pool { turns: Semaphore::new(size), idle: Mutex::default() };
        Arc::new(Self { path, scripts, made: OnceCell::new(), readers: pool(READERS), writer: pool(1) })
    }

    /// Makes the file if need be, and checks that it can run these statements.
    pub async fn warm(self: &Arc<Self>, statements: &[Statement], clock: &Row) -> Result<(), String> {
        self.make(clock).await?;
        let (this, statements) = (self.clone(), statements.to_vec());
        let checking = spawn_blocking(move || {
            let connection = this.open(false)?;
            let remedy = if this.scripts.is_empty() { "" } else { "; if the schema has changed, migrate or delete it" };
            let unfit = |cause| format!("{cause}, in {}{remedy}", this.path.display());
            statements
                .iter()
                .try_for_each(|statement| creation::columns(&connection, statement).map(drop).map_err(unfit))
        });
        checking.await.map_err(|error| error.to_string())?
    }

    pub async fn run(self: Arc<Self>, transaction: Transaction) -> Outcome {
        let (writes, deadline) = (transaction.writes, transaction.deadline);
        let clock = transaction.values.iter().filter(|(name, _)| ["now", "today"].contains(&name.as_str()));
        if let Err(cause) = self.make(&clock.map(|(name, value)| (name.clone(), value.clone())).collect()).await {
            return Outcome::error(cause);
        }
        let pool = if writes { &self.writer } else { &self.readers };
        let Ok(Ok(_turn)) = timeout_at(deadline, pool.turns.acquire()).await else { return Outcome::timeout() };
        let (idle, this) = (pool.idle.lock().pop(), self.clone());
        let opened = match idle {
            Some(connection) => Ok(connection),
            None => spawn_blocking(move || this.open(writes)).await.unwrap_or_else(|error| Err(error.to_string())),
        };
        let mut connection = match opened {
            Ok(connection) => connection,
            Err(cause) => return Outcome::error(cause),
        };
        let interrupt = connection.get_interrupt_handle();
        match work_until(deadline, interrupt, move || (transact(&mut connection, &transaction), connection)).await {
            Ok((result, connection)) => {
                // An interrupted rollback leaves the transaction open, and closing the connection ends it.
                pool.idle.lock().extend(connection.is_autocommit().then_some(connection));
                result.map_or_else(|failure| failure, |rows| Outcome::found(rows, writes))
            }
            Err(error) => Outcome::error(error).unsure_if(writes),
        }
    }

    async fn make(self: &Arc<Self>, clock: &Row) -> Result<(), String> {
        let making = || async {
            let (this, clock) = (self.clone(), clock.clone());
            let making = spawn_blocking(move || {
                let made = creation::create(&this.path, &this.scripts, &clock);
                made.map_err(|cause| format!("cannot make the database {}: {cause}", this.path.display()))?;
                this.open(true).map(|writer| this.writer.idle.lock().push(writer))
            });
            making.await.map_err(|error| error.to_string())?
        };
        self.made.get_or_try_init(making).await.copied()
    }

    fn open(&self, writes: bool) -> Result<Connection, String> {
        let open = || {
            let access = if writes { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
            let connection = Connection::open_with_flags(&self.path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            connection.set_prepared_statement_cache_capacity(128);
            // A commit returns only once it is on the disk; macOS needs `fullfsync` for that.
            connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")?;
            // Readers then never wait for the writer. A file that someone else made keeps its mode.
            if writes && !self.scripts.is_empty() {
                connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(()))?;
            }
            Ok(connection)
        };
        open().map_err(|error| format!("cannot open the database {}: {}", self.path.display(), describe(&error)))
    }
}

/// Runs `work` off the async threads, and interrupts its statements from the deadline on.
pub(super) async fn work_until<T: Send + 'static>(
    mut deadline: Instant,
    interrupt: InterruptHandle,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let mut work = spawn_blocking(work);
    loop {
        match timeout_at(deadline, &mut work).await {
            Ok(ended) => return ended,
            Err(_) => interrupt.interrupt(),
        }
        deadline = Instant::now() + INTERRUPT_EVERY;
    }
}

fn transact(connection: &mut Connection, work: &Transaction) -> Result<Vec<Row>, Outcome> {
    connection.busy_timeout(work.deadline.saturating_duration_since(Instant::now()))?;
    let behavior = if work.writes { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
    let transaction = connection.transaction_with_behavior(behavior)?;
    let mut rows = Vec::new();
    for statement in &work.statements {
        // Unlike `changes`, this counts what a view's trigger did.
        let before = transaction.total_changes();
        let mut prepared = transaction.prepare_cached(&statement.text)?;
        bind(&mut prepared, &work.values)?;
        let found = query(&mut prepared)?;
        if prepared.column_count() > 0 {
            rows = found;
        }
        statement.expect_change(transaction.total_changes() - before)?;
    }
    transaction.commit().map_err(|error| {
        let failure = Outcome::from(error);
        let unsure = work.writes && failure.branch == Branch::Error;
        failure.unsure_if(unsure)
    })?;
    Ok(rows)
}

pub(super) fn bind(statement: &mut rusqlite::Statement<'_>, values: &Row) -> rusqlite::Result<()> {
    (1..=statement.parameter_count()).try_for_each(|at| {
        let value = to_sql(statement.parameter_name(at).and_then(|name| values.get(&name[1..])));
        statement.raw_bind_parameter(at, value)
    })
}

pub(super) fn to_sql(value: Option<&Value>) -> SqlValue {
    match value {
        None | Some(Value::Null) => SqlValue::Null,
        Some(Value::Bool(on)) => SqlValue::Integer((*on).into()),
        Some(Value::Number(number)) => {
            number.as_i64().map_or_else(|| SqlValue::Real(number.as_f64().unwrap_or_default()), SqlValue::Integer)
        }
        Some(Value::String(text)) => SqlValue::Text(text.clone()),
        Some(other) => SqlValue::Text(other.to_string()),
    }
}

pub(super) fn query(statement: &mut rusqlite::Statement<'_>) -> Result<Vec<Row>, Outcome> {
    let (mut cursor, mut rows) = (statement.raw_query(), Rows::default());
    while let Some(found) = cursor.next()? {
        let mut row = Row::new();
        for (at, name) in found.as_ref().column_names().enumerate() {
            let value = match found.get_ref(at)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
            };
            row.insert(name.into(), value);
        }
        rows.push(row)?;
    }
    Ok(rows.rows)
}

impl From<rusqlite::Error> for Outcome {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Self::failed(Branch::Conflict, error),
            Some(ErrorCode::OperationInterrupted | ErrorCode::DatabaseBusy) => Self::timeout(),
            _ => Self::error(describe(&error)),
        }
    }
}

/// SQLite's message, without the whole text that rusqlite adds to it.
pub(super) fn describe(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}
