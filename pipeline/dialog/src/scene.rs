//! What is true of a call as a reply begins: the time, the hours, and its variables.

use std::collections::BTreeMap;
use std::sync::Arc;

use antiphon_agent::script::{Period, Standing};
use antiphon_tools::{Context, Row};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::values::Values;
use crate::{Responder, State};

/// The call that a reply belongs to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scene {
    pub call_id: String,
    pub caller: String,
    /// In the agent's zone.
    pub now: DateTime,
    pub zone: Option<TimeZone>,
    pub hours: Option<Standing>,
    /// `vars`, `hours` and `start`, as templates name them.
    pub facts: Row,
    /// How this language says an option or a tool's value, then its other words for that.
    pub glossary: Arc<BTreeMap<String, Vec<String>>>,
}

impl Scene {
    pub fn period(&self) -> Period {
        self.hours.as_ref().map(|hours| hours.period).unwrap_or_default()
    }

    /// The values that need no flow under way.
    pub fn values<'a>(&'a self, state: &'a State) -> Values<'a> {
        Values { scene: self, given: &state.given, frame: None, extra: None }
    }

    pub fn for_tool(&self, traceparent: Option<String>, writes_before: u32) -> Context {
        Context {
            call_id: self.call_id.clone(),
            caller: self.caller.clone(),
            now: self.now,
            time_zone: self.zone.clone(),
            variables: self.facts.get("vars").and_then(Value::as_object).cloned().unwrap_or_default(),
            traceparent,
            writes_before,
        }
    }
}

impl Responder {
    pub(crate) fn scene(&self, state: &State) -> Scene {
        let (script, caller) = (&self.file.script, &state.caller);
        let elapsed = state.began.map(|began| began.elapsed()).unwrap_or_default();
        let fixed = self.fixed_clock.and_then(|fixed| script.time_zone.to_timestamp(fixed).ok());
        let at: Timestamp = fixed.unwrap_or(caller.now.checked_add(elapsed).unwrap_or(caller.now));
        let hours = script.hours.as_ref().map(|hours| hours.at(at));

        let vars = script.vars.iter().chain(&caller.variables).map(|(name, value)| (name.clone(), json!(value)));
        let mut facts = Row::from_iter([("vars".to_owned(), vars.collect())]);
        facts.extend(hours.as_ref().map(|hours| ("hours".to_owned(), as_fact(hours))));
        facts.extend(state.exchanges.early.found().map(|found| ("start".to_owned(), found)));
        Scene {
            call_id: caller.call_id.clone(),
            caller: caller.from.clone(),
            now: self.fixed_clock.unwrap_or_else(|| script.time_zone.to_datetime(at)),
            zone: Some(script.time_zone.clone()),
            hours,
            facts,
            glossary: self.file.speaking.values.clone(),
        }
    }
}

fn as_fact(hours: &Standing) -> Value {
    let written = |at: Option<DateTime>| at.map(|at| at.strftime("%Y-%m-%dT%H:%M").to_string());
    json!({
        "open": hours.period == Period::Open,
        "closed": hours.period != Period::Open,
        "holiday": hours.holiday,
        "opens": written(hours.opens),
        "closes": written(hours.closes),
    })
}
