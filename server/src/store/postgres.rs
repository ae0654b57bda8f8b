//! The store on a PostgreSQL server. Every wait for the server has a limit, so one that hangs is one that is down.

use std::cell::{self, RefCell};
use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use antiphon_tools::{PostgresAddress, PostgresClient, PostgresText};
use futures_util::TryStreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::Statement;
use tokio_postgres::types::Type;

use super::database::{Connection, PATIENCE, Work};
use super::formats::LONGEST_MIGRATION;
use super::sql::{Cause, Cell, Done, Engine, Fault, MOST_PREPARED, Row, Sql, cells};

/// The advisory lock that is held during a migration. It spells "antiphon".
const MIGRATING: i64 = i64::from_be_bytes(*b"antiphon");
/// A node that freezes in a transaction holds its locks no longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// So that the server's own word on a timeout comes first, if it can.
const GRACE: Duration = Duration::from_millis(500);

/// The sockets have a thread of their own, so that the store can block on any other.
static SOCKETS: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build());

pub(super) struct Postgres {
    client: PostgresClient,
    prepared: RefCell<HashMap<String, Statement>>,
    /// For each answer. It is zero once one has not come, since the next would be behind it.
    patience: cell::Cell<Duration>,
}

pub(super) fn connect(address: &PostgresAddress) -> Done<Postgres> {
    let (sockets, address) = (SOCKETS.as_ref().map_err(ToString::to_string)?, address.clone());
    let connecting = sockets.spawn(async move { address.connect().await });
    let abandon = connecting.abort_handle();
    let client = match wait(connecting, PATIENCE).inspect_err(|_| abandon.abort())?? {
        Ok(client) => client,
        Err(failure) if failure.is_refusal => return Err(failure.into()),
        Err(failure) => return Err(Fault::Away(failure.to_string()).into()),
    };
    let connection = Postgres { client, prepared: RefCell::default(), patience: PATIENCE.into() };
    match (&connection as &dyn Sql).all("SHOW server_encoding", &[], |mut row| row.text())?.concat().as_str() {
        "UTF8" | "SQL_ASCII" => Ok(connection),
        other => {
            Err(format!("its encoding is {other}, which lacks most letters; create it with ENCODING 'UTF8'").into())
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Tokio's `block_on` would refuse a thread that runs tasks, as those of commands do.
fn wait<T>(work: impl Future<Output = T>, patience: Duration) -> Result<T, Fault> {
    let (waker, began) = (Waker::from(Arc::new(Unpark(thread::current()))), Instant::now());
    let mut work = pin!(tokio::task::unconstrained(work));
    loop {
        if let Poll::Ready(value) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(value);
        }
        let silent = || Fault::Away(format!("it did not answer within {} s", patience.as_secs()));
        thread::park_timeout(patience.checked_sub(began.elapsed()).ok_or_else(silent)?);
    }
}

impl Postgres {
    fn ask<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Done<T> {
        wait(request, self.patience.get()).inspect_err(|_| self.patience.set(Duration::ZERO))?.map_err(cause)
    }

    fn prepare(&self, text: &str) -> Done<Statement> {
        let mut prepared = self.prepared.borrow_mut();
        if !prepared.contains_key(text) {
            if prepared.len() >= MOST_PREPARED {
                prepared.clear();
            }
            prepared.insert(text.to_owned(), self.ask(self.client.prepare(text))?);
        }
        Ok(prepared[text].clone())
    }
}

/// It leaves out the server's details, which can quote a row.
fn cause(error: tokio_postgres::Error) -> Cause {
    let Some(refusal) = error.as_db_error() else {
        let is_away =
            error.is_closed() || std::error::Error::source(&error).is_some_and(|it| it.is::<std::io::Error>());
        return if is_away { Fault::Away(error.to_string()).into() } else { error.into() };
    };
    // PostgreSQL's manual, appendix A.
    match (refusal.code().code().get(..2), refusal.message().to_owned()) {
        (Some("08" | "25" | "40" | "53" | "55" | "57"), message) => Fault::Away(message).into(),
        (Some("22" | "23" | "54"), message) => Fault::Unfit(message).into(),
        (_, message) => message.into(),
    }
}

fn parameter(cell: &Cell) -> PostgresText {
    PostgresText(match cell {
        Cell::Null => None,
        Cell::Integer(integer) => Some(integer.to_string()),
        // PostgreSQL's text cannot hold a NUL. A record is JSON, where it is escaped, and so stays whole.
        Cell::Text(text) => Some(text.replace('\0', "\u{fffd}")),
    })
}

fn column(row: &tokio_postgres::Row, index: usize) -> Done<Cell> {
    Ok(match *row.columns()[index].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index)?.into(),
        Type::INT4 => row.try_get::<_, Option<i32>>(index)?.map(i64::from).into(),
        _ => row.try_get::<_, Option<String>>(index)?.into(),
    })
}

impl Sql for Postgres {
    fn engine(&self) -> Engine {
        Engine::Postgres
    }

    fn script(&self, statements: &str) -> Done<()> {
        self.ask(self.client.batch_execute(statements))
    }

    fn run(&self, statement: &str, parameters: &[Cell]) -> Done<usize> {
        let statement = self.prepare(statement)?;
        Ok(self.ask(self.client.execute_raw(&statement, parameters.iter().map(parameter)))?.try_into()?)
    }

    fn each(&self, statement: &str, parameters: &[Cell], each: &mut dyn FnMut(Row) -> Done<()>) -> Done<()> {
        let statement = self.prepare(statement)?;
        let mut rows = pin!(self.ask(self.client.query_raw(&statement, parameters.iter().map(parameter)))?);
        while let Some(row) = self.ask(rows.try_next())? {
            each(Row((0..row.len()).map(|index| column(&row, index)).collect::<Done<Vec<_>>>()?.into_iter()))?;
        }
        Ok(())
    }
}

impl Connection for Postgres {
    fn begin(&self, work: Work) -> Done<()> {
        let (mode, limit) = match work {
            Work::Read => ("READ ONLY", 2 * PATIENCE),
            Work::Write => ("READ WRITE", PATIENCE),
            Work::Scan => ("READ ONLY", LONGEST_MIGRATION),
            Work::Migrate => ("READ WRITE", LONGEST_MIGRATION),
        };
        self.patience.set(PATIENCE);
        // A plan that is made without a search's values picks the wrong index.
        self.script(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED, {mode}; SET LOCAL statement_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = {};
             SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan",
            limit.as_millis(),
            LONGEST_PAUSE.as_millis(),
        ))?;
        self.patience.set(limit + GRACE);
        if work == Work::Migrate { self.script(&format!("SELECT pg_advisory_xact_lock({MIGRATING})")) } else { Ok(()) }
    }

    fn format(&self) -> Done<u32> {
        let sql: &dyn Sql = self;
        let table = "SELECT 1 FROM pg_tables WHERE tablename = 'antiphon_format' AND schemaname = current_schema()";
        if sql.all(table, &[], Ok)?.is_empty() {
            return Ok(0);
        }
        let formats = sql.all("SELECT format FROM antiphon_format", &[], |mut row| row.integer::<u32>())?;
        Ok(formats.into_iter().max().unwrap_or(0))
    }

    fn set_format(&self, format: u32) -> Done<()> {
        self.script("CREATE TABLE IF NOT EXISTS antiphon_format (format BIGINT PRIMARY KEY)")?;
        self.run("INSERT INTO antiphon_format (format) VALUES ($1)", cells![format]).map(drop)
    }
}
