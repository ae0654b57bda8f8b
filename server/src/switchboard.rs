//! Gives each call its agent, or refuses it, and tells everything that watches calls how it goes.

mod redacted;

use std::sync::{Arc, OnceLock};

use antiphon_agent::AgentFile;
use antiphon_audio::Line;
use antiphon_runtime::{Agent, Call, CallInfo, CallRecord, Node, Shedding, Update};
use antiphon_telephony::WebRtcSession;
use redacted::RedactedCopy;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::feed::Event;
use crate::metrics::Metrics;
use crate::serve::Console;
use crate::store::Store;

/// Events that a dashboard may fall behind by. Then it is cut off, and reconnects.
const FEED_BACKLOG: usize = 4096;
/// A longer call does not fit a data channel's message. Its browser has had each turn already.
const LONGEST_NOTICE: usize = 60_000;

/// An agent's place on the server. The agent is there once it is warm.
pub struct Desk {
    pub file: AgentFile,
    pub agent: OnceLock<Arc<Agent>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refused {
    NotReady,
    Full,
    Overloaded,
}

/// A call that has a line to itself until it is dropped.
pub struct Admitted {
    call: Call,
    pub id: String,
    logs_text: bool,
    /// What the store holds in place of the call's own record.
    redacted: Option<RedactedCopy>,
    _line: OwnedSemaphorePermit,
}

pub struct Switchboard {
    pub desks: Vec<Desk>,
    pub store: Store,
    pub metrics: Arc<Metrics>,
    pub console: Console,
    pub feed: broadcast::Sender<Arc<str>>,
    pub stopping: CancellationToken,
    pub calls: TaskTracker,
    node: Arc<Node>,
    lines: Arc<Semaphore>,
}

/// What is compared of a name or number: no case, and none of the punctuation that people put in numbers.
pub fn dial_key(dialled: &str) -> String {
    let user = dialled.split(';').next().unwrap_or_default();
    if user.chars().any(char::is_alphabetic) {
        user.to_lowercase()
    } else {
        user.chars().filter(|c| c.is_ascii_digit() || "*#".contains(*c)).collect()
    }
}

impl Switchboard {
    pub fn new(files: Vec<AgentFile>, node: Node, max_calls: u32, store: Store, metrics: Arc<Metrics>) -> Self {
        Self {
            desks: files.into_iter().map(|file| Desk { file, agent: OnceLock::new() }).collect(),
            store,
            metrics,
            console: Console::start(),
            feed: broadcast::Sender::new(FEED_BACKLOG),
            stopping: CancellationToken::new(),
            calls: TaskTracker::new(),
            node: Arc::new(node),
            lines: Arc::new(Semaphore::new(max_calls as usize)),
        }
    }

    pub fn is_ready(&self) -> bool {
        !self.stopping.is_cancelled() && self.desks.iter().all(|desk| desk.agent.get().is_some())
    }

    /// The agent with this name or number.
    pub fn named(&self, dialled: &str) -> Option<&Desk> {
        let key = dial_key(dialled);
        let answers_to = |file: &AgentFile| file.numbers.iter().chain([&file.name]).any(|own| dial_key(own) == key);
        self.desks.iter().find(|desk| answers_to(&desk.file))
    }

    /// Who takes a call to an unknown user: the first agent, unless that could hand it to the wrong tenant.
    pub fn default_desk(&self) -> Option<&Desk> {
        self.desks.first().filter(|first| self.desks.iter().all(|desk| desk.file.tenant == first.file.tenant))
    }

    /// The desk's agent, if it can take more work.
    pub fn agent_at<'a>(&self, desk: &'a Desk) -> Result<&'a Arc<Agent>, Refused> {
        let agent = desk.agent.get().filter(|_| !self.stopping.is_cancelled()).ok_or(Refused::NotReady)?;
        if self.node.shedding() == Shedding::NewCalls { Err(Refused::Overloaded) } else { Ok(agent) }
    }

    pub fn admit(&self, desk: &Desk, info: CallInfo) -> Result<Admitted, Refused> {
        let refuse = |refused| {
            self.metrics.call_refused(match refused {
                Refused::NotReady => "not_ready",
                Refused::Full => "full",
                Refused::Overloaded => "overloaded",
            });
            refused
        };
        let agent = self.agent_at(desk).map_err(refuse)?;
        let _line = self.lines.clone().try_acquire_owned().map_err(|_| refuse(Refused::Full))?;
        let mut call = Call::new(agent.clone(), self.node.clone(), info);
        let id = call.record().lock().id.clone();
        if desk.file.record {
            call.record_sound_to(self.store.recording(&id));
        }
        let redacted = agent.record_redactor().map(|redactor| RedactedCopy::new(redactor, call.record()));
        self.store.hold(redacted.as_ref().map_or_else(|| call.record(), RedactedCopy::record));
        Ok(Admitted { call, id, logs_text: desk.file.trace_text, redacted, _line })
    }

    /// Carries a call to its end. `connecting` gives its line, or the cause of its never having one.
    pub async fn carry(
        &self,
        admitted: Admitted,
        connecting: impl Future<Output = Result<Line, &'static str>>,
        browser: Option<WebRtcSession>,
    ) {
        let Admitted { call, id, logs_text, redacted, _line } = admitted;
        let opening = call.record().lock().clone();
        self.metrics.call_started(&opening);
        self.console.call_started(&opening);
        self.publish(&Event::Call { call: &opening }, browser.as_ref());

        let watch = |update: Update| {
            self.publish(&Event::of(&id, &update), browser.as_ref());
            match update {
                Update::Answering(turn) => self.console.turn(&opening, turn, logs_text),
                Update::Finished(turn) => {
                    self.metrics.turn_finished(&opening.agent, turn);
                    redacted.as_ref().map_or_else(|| self.store.changed(&id), RedactedCopy::mark_stale);
                }
                _ => {}
            }
        };
        let record = match self.stopping.run_until_cancelled(connecting).await.unwrap_or(Err("server_stopped")) {
            Ok(line) => tokio::select! {
                biased;
                record = call.run(line, watch, self.stopping.cancelled()) => record,
                Some(never) = async { Some(redacted.as_ref()?.follow(|| self.store.changed(&id)).await) } => match never {},
            },
            Err(cause) => call.abandon(cause),
        };
        drop(_line);
        if let Some(redacted) = &redacted {
            redacted.refresh().await;
        }
        self.store.changed(&id);
        self.metrics.call_ended(&record);
        self.console.call_ended(&record);
        self.publish_end(record, browser.as_ref());
    }

    fn publish(&self, event: &Event, browser: Option<&WebRtcSession>) {
        if self.feed.receiver_count() > 0 {
            let _ = self.feed.send(event.to_json().into());
        }
        if let Some(browser) = browser {
            browser.notify(event.to_json());
        }
    }

    fn publish_end(&self, mut record: CallRecord, browser: Option<&WebRtcSession>) {
        self.publish(&Event::Ended { call: &record }, None);
        if let Some(browser) = browser {
            if (Event::Ended { call: &record }).to_json().len() > LONGEST_NOTICE {
                record.turns.clear();
            }
            browser.notify(Event::Ended { call: &record }.to_json());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::dial_key;

    #[test]
    fn a_number_is_the_same_however_it_is_written() {
        assert_eq!(dial_key("+1 (555) 010-0100"), dial_key("15550100100;phone-context=example.com"));
        assert_eq!(dial_key("Front-Desk"), dial_key("front-desk"));
        assert_ne!(dial_key("desk-1"), dial_key("1"));
        assert_ne!(dial_key("*1"), dial_key("1"));
    }
}
