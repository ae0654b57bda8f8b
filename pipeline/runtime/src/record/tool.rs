//! A tool's run as the API returns it.

use antiphon_core::Moment;
use antiphon_dialog::ToolRun;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Allowance, bounds, milliseconds, milliseconds_after};

/// One run of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ToolRecord {
    /// Its name in the agent file.
    pub name: String,
    /// What it was given.
    #[serde(default)]
    pub arguments: Value,
    /// `ok`, or the branch that it took.
    pub result: String,
    /// The status of an HTTP reply.
    pub status: Option<u16>,
    /// What it returned.
    #[serde(default)]
    pub rows: Vec<Value>,
    /// Why it did not work.
    pub detail: Option<String>,
    /// Its arguments or rows were too large to keep whole.
    #[serde(default)]
    pub cut: bool,
    /// It may have changed something.
    pub writes: bool,
    /// When it began.
    pub start_ms: f64,
    /// How long it took.
    pub duration_ms: f64,
}

impl ToolRecord {
    pub(crate) fn new(run: &ToolRun, began: Moment, last_sample: Moment, allowance: &mut Allowance) -> Self {
        let (arguments, rows) = (bounds::value(&run.arguments), allowance.rows(&run.outcome.rows));
        Self {
            name: run.name.clone(),
            cut: arguments != run.arguments || rows.len() < run.outcome.rows.len(),
            arguments,
            rows,
            status: run.outcome.status,
            detail: run.outcome.detail.clone(),
            result: run.result.clone(),
            writes: run.writes,
            start_ms: milliseconds_after(last_sample, began),
            duration_ms: milliseconds(run.took),
        }
    }
}
