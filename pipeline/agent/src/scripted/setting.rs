//! What a scripted call holds still: the clock, the caller, the database and the tools.

use std::collections::BTreeMap;
use std::time::Duration;

use antiphon_tools::{Branch, Outcome, Statement, Stub, Tool};
use jiff::civil::DateTime;

use super::checks::{phrases, result, rows, statements};
use super::{At, among, plain, tool};
use crate::AgentFile;
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;
use crate::tools::entries;

/// These may stand at the top of a script or in a call.
pub(super) const KEYS: &[&str] = &[
    "now",
    "from",
    "transfer",
    "voice",
    "never",
    "setup",
    "stub",
    "vars",
    "direction",
    "answered_by",
    "came_back",
    "messages",
];

/// What a scripted call holds still.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The time in the agent's zone. `None` is the real time.
    pub now: Option<DateTime>,
    /// The caller's number, or on a call out the number that is dialled.
    pub from: String,
    /// The call's own variables.
    pub variables: BTreeMap<String, String>,
    /// The agent makes the call.
    pub is_out: bool,
    /// Who answers it then.
    pub answered_by: Called,
    /// The call comes back from a transfer of the agent's.
    pub came_back: bool,
    /// No message can be stored.
    pub messages_fail: bool,
    /// What becomes of a transfer.
    pub transfer: Transfer,
    /// The caller's voice, when the call is spoken.
    pub voice: Option<String>,
    /// Phrases that no reply may hold.
    pub never: Vec<At<String>>,
    /// SQL that runs before the call.
    pub setup: Vec<At<Vec<Statement>>>,
    /// Answers in place of each of these tools, in order. The last is repeated.
    pub stubs: BTreeMap<String, Vec<Stub>>,
}

/// Who answers a call out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Called {
    /// Somebody who says hello.
    #[default]
    Person,
    /// Voicemail.
    Machine,
}

/// What becomes of a transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfer {
    /// It goes through.
    #[default]
    Answered,
    /// It is tried, and the call comes back.
    Failed,
    /// The line cannot transfer.
    Unavailable,
}

impl Setting {
    pub(super) fn changed_by(mut self, section: &Section<'_>, agent: &AgentFile) -> Result<Self> {
        let tools = &agent.tools;
        let transfers =
            [("answered", Transfer::Answered), ("failed", Transfer::Failed), ("unavailable", Transfer::Unavailable)];
        self.now = section.read("now", now)?.or(self.now);
        self.from = section.read("from", plain::text)?.unwrap_or(self.from);
        let is_out = section.read("direction", |field| field.choice(&[("in", false), ("out", true)]))?;
        self.is_out = is_out.unwrap_or(self.is_out);
        if let Some(field) = section.get("answered_by") {
            if !self.is_out {
                return Err(field.error("is for a call out; add direction = \"out\""));
            }
            self.answered_by = field.choice(&[("person", Called::Person), ("machine", Called::Machine)])?;
        }
        self.came_back = section.read("came_back", Field::switch)?.unwrap_or(self.came_back);
        let fail = section.read("messages", |field| field.choice(&[("stored", false), ("failed", true)]))?;
        self.messages_fail = fail.unwrap_or(self.messages_fail);
        let declared: Vec<_> = agent.script.vars.keys().map(String::as_str).collect();
        for (name, field) in entries(section, "vars")? {
            among(&field, "variable", name, &declared)?;
            self.variables.insert(name.into(), plain::scalar(&field)?);
        }
        self.transfer = section.read("transfer", |field| field.choice(&transfers))?.unwrap_or(self.transfer);
        self.voice = section.read("voice", Field::filled_text)?.or(self.voice);
        self.never.extend(section.read("never", phrases)?.unwrap_or_default());
        self.setup.extend(section.read("setup", |field| Ok(field.at(statements(field, tools)?)))?);
        for (name, field) in entries(section, "stub")? {
            let tool = tool(&field, name, tools)?;
            let answers = field.items(1_000)?.iter().map(|item| stub(item, tool)).collect::<Result<Vec<_>>>()?;
            if answers.is_empty() {
                return Err(field.error("has no answer; write it like { rows = [] } or { result = \"error\" }"));
            }
            self.stubs.insert(name.into(), answers);
        }
        Ok(self)
    }
}

fn now(field: &Field<'_>) -> Result<DateTime> {
    let text = field.scalar()?;
    // Parsing would drop an offset without a word.
    let has_offset = text.trim().parse::<jiff::Timestamp>().is_ok();
    let now = text.trim().parse().ok().filter(|_| !has_offset);
    now.ok_or_else(|| field.error("must be a time in the agent's own zone, with no offset, like \"2019-03-01T09:00\""))
}

fn stub(field: &Field<'_>, tool: &Tool) -> Result<Stub> {
    if !field.value.is_table() {
        return Ok(Stub { delay: Duration::ZERO, outcome: outcome(&result(field)?, tool) });
    }
    let section = field.section()?.only(&["result", "rows", "delay"])?;
    let delay = section.read("delay", |field| field.duration(Duration::ZERO..=Duration::from_secs(120)))?;
    let mut outcome = outcome(&section.read("result", result)?.unwrap_or_else(|| "ok".into()), tool);
    if let Some(field) = section.get("rows") {
        if !matches!(outcome.branch, Branch::Ok | Branch::Empty) {
            return Err(field.error("cannot go with a `result` that is a failure; remove one of them"));
        }
        let rows = rows(&field)?;
        if let Some(columns) = &tool.columns {
            let columns: Vec<_> = columns.iter().map(String::as_str).collect();
            rows.iter()
                .flat_map(|row| row.keys())
                .try_for_each(|name| among(&field, "field", name, &columns).map(drop))?;
        }
        outcome = Outcome { status: outcome.status, ..Outcome::found(rows, tool.writes) };
    }
    Ok(Stub { delay: delay.unwrap_or_default(), outcome })
}

/// What the real tool would report, had it ended so.
fn outcome(result: &str, tool: &Tool) -> Outcome {
    let (status, branch) = (result.parse().ok(), Branch::parse(result));
    let outcome = match branch {
        Some(Branch::Ok | Branch::Empty) => Outcome::found(Vec::new(), tool.writes),
        _ => Outcome::failed(branch.unwrap_or(Branch::Error), "the script says so"),
    };
    let unsure = tool.writes && matches!(branch, None | Some(Branch::Timeout | Branch::Status(302 | 303 | 500..)));
    Outcome { status, unsure, ..outcome }
}
