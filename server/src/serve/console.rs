//! What the server prints: a line for each call and turn. A stalled terminal never holds up a call.

use std::fmt::Write as _;
use std::io::Write as _;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use antiphon_runtime::{CallRecord, TurnRecord};

use crate::stats::STAGES;
use crate::switchboard::Desk;

/// Lines that wait for the terminal. More are dropped.
const BACKLOG: usize = 1024;

enum Output {
    Line(String),
    Flush(SyncSender<()>),
}

pub struct Console(SyncSender<Output>);

impl Console {
    pub fn start() -> Self {
        let (sender, outputs) = mpsc::sync_channel(BACKLOG);
        std::thread::spawn(move || {
            for output in outputs {
                match output {
                    Output::Line(line) => _ = writeln!(std::io::stdout(), "{line}"),
                    Output::Flush(done) => _ = done.send(()),
                }
            }
        });
        Self(sender)
    }

    pub fn say(&self, line: String) {
        let _ = self.0.try_send(Output::Line(line));
    }

    pub fn ready(&self, desks: &[Arc<Desk>], sip: SocketAddr, web: SocketAddr) {
        let dial: Vec<_> = desks.iter().map(|desk| format!("sip:{}@{sip}", desk.file.name)).collect();
        self.say(format!("Ready. Open http://{web} or dial {}", dial.join(" or ")));
        desks.iter().filter(|desk| !desk.is_on()).for_each(|desk| self.switched(desk));
    }

    pub fn switched(&self, desk: &Desk) {
        let name = &desk.file.name;
        self.say(match (desk.is_on(), &desk.file.fallback.number) {
            (true, _) => format!("`{name}` is switched on."),
            (false, Some(uri)) => format!("`{name}` is switched off by API, and its calls go to {uri}."),
            (false, None) => format!("`{name}` is switched off by API, and its calls are refused."),
        });
    }

    pub fn call_started(&self, call: &CallRecord) {
        self.say(format!("{}  {} call begins", label(call), call.transport));
    }

    pub fn turn(&self, call: &CallRecord, turn: &TurnRecord, with_text: bool) {
        let Some(mut line) = timings(turn) else { return };
        if with_text {
            let _ = write!(line, "  {:?}", turn.caller_text);
        }
        self.say(format!("{}  {line}", label(call)));
    }

    pub fn call_ended(&self, call: &CallRecord) {
        self.say(format!("{}  call ends: {}", label(call), call.end_cause.as_deref().unwrap_or_default()));
    }

    /// Gives the lines that are waiting a moment to get out.
    pub fn close(&self) {
        let (done, flushed) = mpsc::sync_channel(1);
        let _ = self.0.try_send(Output::Flush(done));
        let _ = flushed.recv_timeout(Duration::from_secs(1));
    }
}

/// The end of an id is its random part.
fn label(call: &CallRecord) -> String {
    format!("{} {}", call.agent, &call.id[call.id.len().saturating_sub(6)..])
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
