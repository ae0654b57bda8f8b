//! Which calls are wanted.

use antiphon_runtime::CallRecord;
use jiff::Timestamp;

/// Where a page of calls begins.
#[derive(Clone, Debug)]
pub enum Before {
    Call(String),
    Time(Timestamp),
}

/// Every condition that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub id: Option<String>,
    pub sip_call_id: Option<String>,
    pub agent: Option<String>,
    /// In lower case. It is looked for in [`searched_text`].
    pub text: Option<String>,
    pub before: Option<Before>,
    pub since: Option<Timestamp>,
    pub live: bool,
    pub limit: usize,
}

impl Query {
    pub(super) fn matches(&self, call: &CallRecord) -> bool {
        self.id.as_ref().is_none_or(|id| *id == call.id)
            && (self.sip_call_id.is_none() || self.sip_call_id == call.sip_call_id)
            && self.agent.as_ref().is_none_or(|agent| *agent == call.agent)
            && self.since.is_none_or(|since| since <= call.started_at)
            && (!self.live || call.ended_at.is_none())
            && self.before.as_ref().is_none_or(|before| match before {
                Before::Call(id) => call.id < *id,
                Before::Time(time) => call.started_at < *time,
            })
            && self.text.as_ref().is_none_or(|text| searched_text(call).contains(text))
    }
}

pub(super) fn searched_text(call: &CallRecord) -> String {
    let about = [&call.id, &call.agent, &call.from, &call.to].into_iter().chain(&call.sip_call_id);
    let said = call
        .turns
        .iter()
        .flat_map(|turn| [&turn.caller_text, &turn.keys, &turn.agent_text].into_iter().chain(&turn.outcome));
    about.chain(said).map(|text| text.to_lowercase()).collect::<Vec<_>>().join("\n")
}
