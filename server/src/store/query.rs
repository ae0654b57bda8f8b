//! Which calls are wanted.

use antiphon_runtime::CallRecord;
use jiff::Timestamp;

use super::number::{self, Number};
use super::sql::Conditions;
use super::texts;

/// Asks for calls in which a field is not set.
const NONE: &str = "-";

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
    pub tenant: Option<String>,
    pub agent: Option<String>,
    /// The other party's, or its last digits, written in any way.
    pub number: Option<String>,
    pub direction: Option<String>,
    /// `-` is no outcome.
    pub outcome: Option<String>,
    pub end_cause: Option<String>,
    pub gave_up_at: Option<String>,
    /// Looked for in ids, addresses, outcomes and what was said, in either case.
    pub text: Option<String>,
    pub before: Option<Before>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub live: bool,
    pub limit: usize,
}

/// A column, the text that is wanted in it, and where a record has that.
type Exact<'a> = (&'static str, &'a Option<String>, fn(&CallRecord) -> Option<&String>);

impl Query {
    fn exact(&self) -> [Exact<'_>; 8] {
        [
            ("id", &self.id, |call| Some(&call.id)),
            ("sip_call_id", &self.sip_call_id, |call| call.sip_call_id.as_ref()),
            ("tenant", &self.tenant, |call| Some(&call.tenant)),
            ("agent", &self.agent, |call| Some(&call.agent)),
            ("direction", &self.direction, |call| Some(&call.direction)),
            ("outcome", &self.outcome, |call| call.outcome.as_ref()),
            ("end_cause", &self.end_cause, |call| call.end_cause.as_ref()),
            ("gave_up_at", &self.gave_up_at, |call| call.gave_up_at.as_ref()),
        ]
    }

    pub(super) fn matches(&self, call: &CallRecord) -> bool {
        let has = |wanted: Number| number::of_call(call).any(|number| wanted.finds(&number));
        self.exact().iter().all(|(_, wanted, read)| match wanted.as_deref() {
            None => true,
            Some(NONE) => read(call).is_none(),
            Some(_) => wanted.as_ref() == read(call),
        }) && self.since.is_none_or(|since| since <= call.started_at)
            && self.until.is_none_or(|until| call.started_at < until)
            && (!self.live || call.ended_at.is_none())
            && self.before.as_ref().is_none_or(|before| match before {
                Before::Call(id) => call.id < *id,
                Before::Time(time) => call.started_at < *time,
            })
            && self.number.as_ref().is_none_or(|typed| Number::read(typed).is_some_and(has))
            && self.text.as_ref().is_none_or(|text| texts::of(call).contains(&texts::fold(text)))
    }

    /// The same for the table of calls, but for `text`, which has a table of its own.
    pub(super) fn conditions(&self) -> Conditions {
        let mut conditions = Conditions::default();
        for (column, wanted, _) in self.exact() {
            match wanted.as_deref() {
                Some(NONE) => conditions.require(&format!("{column} IS NULL")),
                wanted => conditions.add(&format!("{column} = ?"), wanted),
            }
        }
        conditions.add("started_ms >= ?", self.since);
        conditions.add("started_ms < ?", self.until);
        match &self.before {
            Some(Before::Call(id)) => conditions.add("id < ?", Some(id)),
            Some(Before::Time(time)) => conditions.add("started_ms < ?", Some(*time)),
            None => {}
        }
        match self.number.as_deref().map(Number::read) {
            Some(Some(number)) => number.restrict(&mut conditions),
            Some(None) => conditions.require("false"),
            None => {}
        }
        if self.live {
            conditions.require("live = 1");
        }
        conditions
    }
}
