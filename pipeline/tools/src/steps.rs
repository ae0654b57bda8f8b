//! Runs an HTTP tool's steps: requests, and SELECTs over what earlier steps gave. Most tools are one request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use tokio::time::Instant;
use url::Origin;

use crate::arguments::{Values, as_text};
use crate::http::{self, Exchange, Tokens};
use crate::sql::{Table, select};
use crate::{Branch, Outcome, Request, Step, Toolset, Work};

/// What an agent's HTTP tools share: connections to each origin, and each service's token.
#[derive(Default)]
pub(crate) struct Web {
    clients: parking_lot::Mutex<Vec<(Origin, Client)>>,
    tokens: BTreeMap<String, Arc<Tokens>>,
}

/// How far a run has come.
struct Run<'a> {
    values: Values,
    tables: Vec<Table>,
    traceparent: Option<&'a str>,
    deadline: Instant,
    writes_made: usize,
    slowest: Duration,
}

impl Web {
    /// Makes sure that `request`'s service can get tokens.
    pub fn prepare(&mut self, request: &Request, toolset: &Toolset) -> Result<(), String> {
        if let Some(service) = request.grant.as_ref().filter(|service| !self.tokens.contains_key(*service)) {
            let grant = toolset.grants.get(service).ok_or_else(|| format!("there is no [services.{service}]"))?;
            self.tokens.insert(service.clone(), Tokens::new(service, grant.clone())?);
        }
        Ok(())
    }

    pub fn warm(&self, request: &Request) -> Result<(), String> {
        self.tokens_for(request).into_iter().for_each(Tokens::warm);
        self.client(request).map(drop)
    }

    pub async fn run(&self, steps: &[Step], values: Values, traceparent: Option<&str>, deadline: Instant) -> Outcome {
        let mut run =
            Run { values, tables: Vec::new(), traceparent, deadline, writes_made: 0, slowest: Duration::ZERO };
        let mut last = Outcome::found(Vec::new(), false);
        for step in steps {
            let is_empty = |id: &String| run.tables.iter().any(|table| table.name == *id && table.rows.is_empty());
            last = match step.only_if.as_ref().is_some_and(is_empty) {
                true => Outcome::found(Vec::new(), false),
                false => self.take(step, &mut run).await,
            };
            let has_failed = !matches!(last.branch, Branch::Ok | Branch::Empty);
            let ending = step.on_empty.filter(|_| !has_failed && last.rows.is_empty());
            if has_failed || ending.is_some() {
                return stopped(step, ending, last, run.writes_made > 0);
            }
            if let Some(name) = &step.id {
                run.values.named.insert(name.clone(), last.rows.iter().cloned().collect());
                run.tables.push(Table { name: name.clone(), columns: step.columns.clone(), rows: last.rows.clone() });
            }
        }
        Outcome { branch: if run.writes_made > 0 { Branch::Ok } else { last.branch }, ..last }
    }

    async fn take(&self, step: &Step, run: &mut Run<'_>) -> Outcome {
        let request = match &step.work {
            Work::Request(request) => request,
            Work::Select(statement) => {
                return select(statement.clone(), run.tables.clone(), run.values.named.clone(), run.deadline).await;
            }
        };
        let began = Instant::now();
        // Not to write is better than not to know whether we did.
        if step.writes && began + run.slowest > run.deadline {
            return Outcome::failed(Branch::Timeout, "too little of its `timeout` was left to begin the write");
        }
        let client = match self.client(request) {
            Ok(client) => client,
            Err(cause) => return Outcome::error(cause),
        };
        let Run { values, deadline, .. } = &*run;
        let (tokens, writes) = (self.tokens_for(request), step.writes);
        let exchange = Exchange { client: &client, tokens, request, values, writes, deadline: *deadline };
        let outcome = exchange.run(&run.headers(writes)).await.unwrap_or_else(|failure| failure);
        run.slowest = run.slowest.max(began.elapsed());
        run.writes_made += usize::from(writes && outcome.branch == Branch::Ok);
        outcome
    }

    fn tokens_for(&self, request: &Request) -> Option<&Arc<Tokens>> {
        self.tokens.get(request.grant.as_ref()?)
    }

    fn client(&self, request: &Request) -> Result<Client, String> {
        let (url, mut clients) = (request.url.origin().ok_or("`url` is not a URL")?, self.clients.lock());
        if let Some((_, client)) = clients.iter().find(|(origin, _)| *origin == url.origin()) {
            return Ok(client.clone());
        }
        http::client(&url).inspect(|client| clients.push((url.origin(), client.clone())))
    }
}

impl Run<'_> {
    fn headers(&self, writes: bool) -> Vec<(&'static str, String)> {
        let key = self.values.named.get("idempotency_key").and_then(as_text).filter(|_| writes);
        let key = key.map(|key| if self.writes_made == 0 { key } else { format!("{key}-{}", self.writes_made + 1) });
        let parent = self.traceparent.map(|parent| ("traceparent", parent.into()));
        key.map(|key| ("idempotency-key", key)).into_iter().chain(parent).collect()
    }
}

/// The outcome of a run that ended at this step. What stops after a write is neither done nor undone.
fn stopped(step: &Step, ending: Option<Branch>, last: Outcome, has_written: bool) -> Outcome {
    let mut outcome = match ending {
        Some(Branch::Empty) if !has_written => return Outcome::found(Vec::new(), false),
        Some(Branch::Empty) => Outcome::error("it found nothing"),
        Some(branch) => Outcome::failed(branch, "it found nothing"),
        None => last,
    };
    if let Some((id, detail)) = step.id.as_ref().zip(outcome.detail.as_mut()) {
        *detail = format!("step `{id}`: {detail}");
    }
    outcome.unsure |= has_written;
    outcome
}
