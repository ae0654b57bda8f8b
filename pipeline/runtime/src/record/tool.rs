//! A tool's run as the API returns it.

use antiphon_core::Moment;
use antiphon_dialog::ToolRun;
use serde::{Deserialize, Serialize};

use super::{milliseconds, milliseconds_after};

/// One run of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolRecord {
    /// Its name in the agent file.
    pub name: String,
    /// What it was given. That is for scripted calls, and is neither stored nor served.
    #[serde(skip)]
    pub arguments: serde_json::Value,
    /// `ok`, or the branch that it took.
    pub result: String,
    /// It may have changed something.
    pub writes: bool,
    /// When it began.
    pub start_ms: f64,
    /// How long it took.
    pub duration_ms: f64,
}

impl ToolRecord {
    pub(crate) fn new(run: &ToolRun, began: Moment, last_sample: Moment) -> Self {
        Self {
            name: run.name.clone(),
            arguments: run.arguments.clone(),
            result: run.result.clone(),
            writes: run.writes,
            start_ms: milliseconds_after(last_sample, began),
            duration_ms: milliseconds(run.took),
        }
    }
}
