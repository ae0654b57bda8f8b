//! Runs transactions on a PostgreSQL server.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::Client;

use super::{Rows, Statement, Transaction};
use crate::arguments::as_text;
use crate::outcome::with_causes;
use crate::{Branch, Outcome, PostgresAddress, PostgresClient, PostgresText, Row};

/// When all are in use, a run waits for one until its deadline.
const CONNECTIONS: usize = 8;
const WARM_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Postgres {
    address: PostgresAddress,
    turns: Semaphore,
    idle: Mutex<Vec<PostgresClient>>,
}

impl Postgres {
    pub fn new(url: &str) -> Result<Arc<Self>, String> {
        let address = PostgresAddress::parse(url).map_err(|cause| format!("`database.url`: {cause}"))?;
        Ok(Arc::new(Self { address, turns: Semaphore::new(CONNECTIONS), idle: Mutex::default() }))
    }

    /// Connects, and checks that the server can run these statements.
    pub async fn warm(&self, statements: &[Statement]) -> Result<(), String> {
        let checking = async {
            let client = self.begin("BEGIN READ ONLY").await?;
            for statement in statements {
                client.prepare(&statement.for_postgres().0).await?;
            }
            client.batch_execute("ROLLBACK").await?;
            self.idle.lock().push(client);
            Ok(())
        };
        let checked = timeout(WARM_TIMEOUT, checking).await.map_err(|_| "PostgreSQL did not answer within 20 s")?;
        checked.map_err(|failure: Outcome| failure.detail.unwrap_or_default())
    }

    pub async fn run(self: Arc<Self>, work: Transaction) -> Outcome {
        let Ok(Ok(_turn)) = timeout_at(work.deadline, self.turns.acquire()).await else { return Outcome::timeout() };
        // The server stops at the deadline too, so that it holds no lock for a run that we have given up.
        let left = work.deadline.saturating_duration_since(Instant::now()).as_millis().max(1);
        let mode = if work.writes { "READ WRITE" } else { "READ ONLY" };
        let begin = format!("BEGIN {mode}; SET LOCAL statement_timeout = {left}");
        let running = async {
            let client = self.begin(&begin).await?;
            Ok((execute(&client, &work).await, client))
        };
        // Until COMMIT is sent, dropping the connection undoes everything.
        let (result, client) = match timeout_at(work.deadline, running).await {
            Ok(Ok(ran)) => ran,
            Ok(Err(failure)) => return failure,
            Err(_) => return Outcome::timeout(),
        };
        let end = client.batch_execute(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
        let ended = timeout_at(work.deadline + crate::toolbox::GRACE, end).await;
        if matches!(ended, Ok(Ok(()))) {
            self.idle.lock().push(client);
        }
        match (result, ended) {
            (Err(failure), _) => failure,
            (Ok(rows), Ok(Ok(()))) => Outcome::found(rows, work.writes),
            (Ok(_), Ok(Err(error))) => {
                let failure = Outcome::from(error);
                let unsure = work.writes && failure.branch != Branch::Conflict;
                failure.unsure_if(unsure)
            }
            (Ok(_), Err(_)) => Outcome::timeout().unsure_if(work.writes),
        }
    }

    /// A connection on which `begin` has run. Idle ones that the server has closed are passed over.
    async fn begin(&self, begin: &str) -> Result<PostgresClient, Outcome> {
        while let Some(client) = self.take_idle() {
            if client.batch_execute(begin).await.is_ok() {
                return Ok(client);
            }
        }
        let connected = self.address.connect().await;
        let client = connected.map_err(|error| Outcome::error(format_args!("cannot reach PostgreSQL: {error}")))?;
        client.batch_execute(begin).await?;
        Ok(client)
    }

    fn take_idle(&self) -> Option<PostgresClient> {
        self.idle.lock().pop()
    }
}

async fn execute(client: &Client, work: &Transaction) -> Result<Vec<Row>, Outcome> {
    let mut last = Vec::new();
    for statement in &work.statements {
        let (sql, names) = statement.for_postgres();
        let values: Vec<_> = names.iter().map(|name| PostgresText(work.values.get(*name).and_then(as_text))).collect();
        if !statement.returns_rows {
            statement.expect_change(client.execute_raw(&sql, values).await?)?;
            continue;
        }
        let (mut stream, mut rows) = (std::pin::pin!(client.query_raw(&sql, values).await?), Rows::default());
        while let Some(found) = stream.try_next().await? {
            if let Value::Object(row) = found.try_get(0)? {
                rows.push(row)?;
            }
        }
        last = rows.rows;
        statement.expect_change(last.len() as u64)?;
    }
    Ok(last)
}

impl From<tokio_postgres::Error> for Outcome {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return Self::error(with_causes(&error)) };
        // PostgreSQL's manual, appendix A: a constraint, a lost race, a deadlock or RAISE EXCEPTION; then a timeout.
        match refusal.code().code() {
            code if code.starts_with("23") => Self::failed(Branch::Conflict, refusal.message()),
            "40001" | "40P01" | "P0001" => Self::failed(Branch::Conflict, refusal.message()),
            "57014" => Self::timeout(),
            _ => Self::error(refusal.message()),
        }
    }
}
