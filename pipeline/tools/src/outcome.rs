//! How a run ended.

use std::fmt::{self, Display};

use serde_json::{Map, Value};

/// Named values: a row of a result, or a run's arguments.
pub type Row = Map<String, Value>;

pub(crate) const MAX_ROWS: usize = 1_000;
pub(crate) const MAX_BYTES: usize = 1 << 20;
const MAX_DETAIL_CHARACTERS: usize = 300;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    /// It worked.
    Ok,
    /// A read found nothing.
    Empty,
    /// A write broke a constraint or changed no row, and was undone.
    Conflict,
    /// An HTTP status other than 2xx.
    Status(u16),
    /// It took too long.
    Timeout,
    /// Anything else.
    Error,
}

impl Branch {
    /// The branch that is written so.
    pub fn parse(name: &str) -> Option<Self> {
        let status = name.parse().ok().filter(|status| name.len() == 3 && (200..600).contains(status));
        let named = [Self::Ok, Self::Empty, Self::Conflict, Self::Timeout, Self::Error];
        status.map(Self::of_status).or_else(|| named.into_iter().find(|branch| branch.to_string() == name))
    }

    /// Whether [`Outcome::keys`] can hold this.
    pub fn is_key(name: &str) -> bool {
        Self::parse(name).is_some() || ["unknown", "3xx", "4xx", "5xx"].contains(&name)
    }

    pub(crate) fn of_status(status: u16) -> Self {
        if status / 100 == 2 { Self::Ok } else { Self::Status(status) }
    }
}

impl Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("ok"),
            Self::Empty => f.write_str("empty"),
            Self::Conflict => f.write_str("conflict"),
            Self::Status(status) => write!(f, "{status}"),
            Self::Timeout => f.write_str("timeout"),
            Self::Error => f.write_str("error"),
        }
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// What happened.
    pub branch: Branch,
    /// What it found. An object in an HTTP or MCP reply is one row.
    pub rows: Vec<Row>,
    /// The status of an HTTP reply.
    pub status: Option<u16>,
    /// Why it did not work. It may quote the caller's data, but never a URL or a header.
    pub detail: Option<String>,
    /// The tool writes, and the write may or may not have happened.
    pub unsure: bool,
}

impl Outcome {
    /// A run that worked. A write is `ok` whatever it returns.
    pub fn found(rows: Vec<Row>, writes: bool) -> Self {
        let branch = if rows.is_empty() && !writes { Branch::Empty } else { Branch::Ok };
        Self { branch, rows, status: None, detail: None, unsure: false }
    }

    /// A run that did not work, and changed nothing.
    pub fn failed(branch: Branch, detail: impl Display) -> Self {
        let detail = Some(detail.to_string().chars().take(MAX_DETAIL_CHARACTERS).collect());
        Self { branch, rows: Vec::new(), status: None, detail, unsure: false }
    }

    /// Its name in records and for the LLM: the branch, or `unknown` for a write that may have happened.
    pub fn name(&self) -> String {
        if self.unsure { "unknown".into() } else { self.branch.to_string() }
    }

    /// The names that a flow may branch on, the most exact first.
    pub fn keys(&self) -> Vec<String> {
        let unknown = self.unsure.then(|| "unknown".to_owned());
        // A 200 whose reply could not be read is an error, and must not take the branch meant for success.
        let worked = matches!(self.branch, Branch::Ok | Branch::Empty);
        let success = self.status.filter(|_| worked).map(|status| status.to_string());
        let wider = match self.branch {
            Branch::Status(409 | 412) => vec!["conflict".into(), "4xx".into(), "error".into()],
            Branch::Status(status) => vec![format!("{}xx", status / 100), "error".into()],
            Branch::Timeout => vec!["error".into()],
            _ => Vec::new(),
        };
        unknown.into_iter().chain(success).chain([self.branch.to_string()]).chain(wider).collect()
    }

    pub(crate) fn error(detail: impl Display) -> Self {
        Self::failed(Branch::Error, detail)
    }

    pub(crate) fn timeout() -> Self {
        Self::failed(Branch::Timeout, "it did not finish within its `timeout`")
    }

    pub(crate) fn too_large() -> Self {
        Self::error("the result is over the limit of 1,000 rows or 1 MiB")
    }

    pub(crate) fn unsure_if(self, unsure: bool) -> Self {
        Self { unsure, ..self }
    }
}

/// An error and all its causes, which is where libraries keep the useful part.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    causes.join(": ")
}
