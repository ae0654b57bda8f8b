//! `[calls_out]`: whom the agent may ring, and how.

mod target;

use std::time::Duration;

pub use target::CallTarget;
use target::Pattern;

use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

const KEYS: &[&str] = &["allow", "deny", "caller_id", "trunk", "ring", "came_back_within"];
const SECOND: Duration = Duration::from_secs(1);

/// How the agent places calls, its own and those that it bridges a caller to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallsOut {
    /// The number that is shown. With none, the trunk's is.
    pub caller_id: Option<String>,
    /// The trunk that carries calls to numbers. With none, the first does.
    pub trunk: Option<String>,
    /// How long a call may ring.
    pub ring: Duration,
    /// A caller who rings this soon after we have referred them on has been sent back to us.
    pub came_back_within: Duration,
    allow: Vec<Pattern>,
    deny: Vec<Pattern>,
}

impl CallsOut {
    pub(crate) fn read(top: &Section<'_>) -> Result<Self> {
        let section = top.section("calls_out", KEYS)?;
        let duration = |key, range| section.read(key, |field| field.duration(range));
        Ok(Self {
            allow: section.read("allow", patterns)?.unwrap_or_default(),
            deny: section.read("deny", patterns)?.unwrap_or_default(),
            caller_id: section.read("caller_id", caller_id)?.flatten(),
            trunk: section.read("trunk", Field::optional_text)?.flatten(),
            // Voicemail commonly picks up after 30 s.
            ring: duration("ring", SECOND..=SECOND * 120)?.unwrap_or(SECOND * 45),
            came_back_within: duration("came_back_within", Duration::ZERO..=SECOND * 600)?.unwrap_or(SECOND * 45),
        })
    }

    /// Whether the file lets the agent ring this target.
    pub fn allows(&self, target: &CallTarget) -> bool {
        self.allow.iter().any(|pattern| pattern.matches(target))
            && !self.deny.iter().any(|pattern| pattern.catches(target))
    }
}

/// An empty entry is skipped, so that `${NAME:-}` can leave it out.
fn patterns(field: &Field<'_>) -> Result<Vec<Pattern>> {
    let pattern = |item: &Field<'_>| {
        let advice = "must hold numbers or SIP addresses like \"+1617*\", \"2XX\" or \"sip:*@pbx.example\"";
        item.optional_text()?.map(|text| Pattern::parse(&text).ok_or_else(|| item.error(advice))).transpose()
    };
    field.items(10_000)?.iter().filter_map(|item| pattern(item).transpose()).collect()
}

fn caller_id(field: &Field<'_>) -> Result<Option<String>> {
    let number =
        |text: String| target::number(&text, "").ok_or_else(|| field.error("must be a number like \"+15555550100\""));
    field.optional_text()?.map(number).transpose()
}
