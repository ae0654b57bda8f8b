//! What the server prints on standard output: its ports, its state, and a line for each call and turn.

use std::fmt::Write as _;
use std::net::SocketAddr;
use std::sync::Arc;

use antiphon_runtime::{CallRecord, TurnRecord};
use serde_json::{Value, json};
use tracing::Level;

use crate::stats::STAGES;
use crate::switchboard::Desk;
use crate::telemetry::{Fields, LogFormat, LogQueue, call_fields, json_line};

pub struct Console(LogQueue);

impl Console {
    pub fn start() -> Result<Self, String> {
        LogQueue::start(std::io::stdout()).map(Self)
    }

    pub fn say(&self, line: String) {
        self.announce("notice", line, Value::Null);
    }

    /// `event` and the object `details` are shown only in JSON.
    pub fn announce(&self, event: &str, line: String, details: Value) {
        self.write(event, line, Fields::new(), details);
    }

    /// `label` is `SIP`, `TLS`, `HTTP` or `RTC`, and `scheme` is what comes before the address in a URL.
    pub fn listening(&self, label: &str, scheme: &str, address: SocketAddr) {
        let details = json!({"listener": label.to_lowercase(), "address": address});
        self.announce("listening", format!("{label:<5} {scheme}{address}"), details);
    }

    pub fn ready(&self, desks: &[Arc<Desk>], sip: SocketAddr, web: &str) {
        let dial: Vec<_> = desks.iter().map(|desk| format!("sip:{}@{sip}", desk.file.name)).collect();
        let line = format!("Ready. Open {web} or dial {}", dial.join(" or "));
        self.announce("ready", line, json!({"url": web, "dial": dial}));
        desks.iter().filter(|desk| !desk.is_on()).for_each(|desk| self.switched(desk));
    }

    pub fn switched(&self, desk: &Desk) {
        let (name, is_on) = (&desk.file.name, desk.is_on());
        let line = match (is_on, &desk.file.fallback.number) {
            (true, _) => format!("`{name}` is switched on."),
            (false, Some(uri)) => format!("`{name}` is switched off by API, and its calls go to {uri}."),
            (false, None) => format!("`{name}` is switched off by API, and its calls are refused."),
        };
        self.announce("switched", line, json!({"agent": name, "tenant": desk.file.tenant, "on": is_on}));
    }

    pub fn call_started(&self, call: &CallRecord) {
        let details =
            json!({"transport": call.transport, "direction": call.direction, "sip_call_id": call.sip_call_id});
        self.of_call(call, "call_started", &format!("{} call begins", call.transport), details);
    }

    pub fn turn(&self, call: &CallRecord, turn: &TurnRecord, with_text: bool) {
        let Some(mut line) = timings(turn) else { return };
        let stages = STAGES.iter().filter_map(|&(key, span)| Some((key, turn.stages.get(span)?)));
        let stages = stages.filter(|(_, stage)| !stage.skipped);
        let stages: Fields = stages.map(|(key, stage)| (key.to_owned(), stage.duration_ms.into())).collect();
        let mut details = json!({"turn": turn.id, "turn_trace_id": turn.trace_id, "latency_ms": turn.latency_ms,
                                 "budget": turn.budget, "stages_ms": stages, "source": turn.source});
        if with_text {
            let _ = write!(line, "  {:?}", turn.caller_text);
            details["caller_text"] = json!(turn.caller_text);
        }
        self.of_call(call, "turn", &line, details);
    }

    pub fn call_ended(&self, call: &CallRecord) {
        let cause = call.end_cause.as_deref().unwrap_or_default();
        let details = json!({"end_cause": cause, "turns": call.turns.len()});
        self.of_call(call, "call_ended", &format!("call ends: {cause}"), details);
    }

    /// Gives the lines that are waiting a moment to get out.
    pub fn close(&self) {
        self.0.flush();
    }

    fn of_call(&self, call: &CallRecord, event: &str, line: &str, details: Value) {
        // The end of an id is its random part.
        let label = &call.id[call.id.len().saturating_sub(6)..];
        self.write(event, format!("{} {label}  {line}", call.agent), call_fields(call), details);
    }

    fn write(&self, event: &str, mut line: String, mut fields: Fields, details: Value) {
        if LogFormat::is_json() {
            fields.insert("event".into(), event.into());
            if let Value::Object(details) = details {
                fields.extend(details);
            }
            line = json_line(Level::INFO, &line, fields);
        }
        self.0.push(line + "\n");
    }
}

fn timings(turn: &TurnRecord) -> Option<String> {
    let mut line = format!("turn {:<2} {:>4.0} ms {:<7} |", turn.id, turn.latency_ms?, turn.budget.as_deref()?);
    for (key, span) in STAGES {
        let _ = match turn.stages.get(span).filter(|stage| !stage.skipped) {
            Some(stage) => {
                let over = if stage.duration_ms > stage.ceiling_ms { "!" } else { "" };
                write!(line, " {key} {:.0}{over}", stage.duration_ms)
            }
            None => write!(line, " {key} -"),
        };
    }
    Some(format!("{line} | {}", turn.source))
}
