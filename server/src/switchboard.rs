//! Gives each call its agent and a line, or refuses it.

mod audience;
mod carrying;
mod desk;
mod directory;
mod redacted;
mod replacing;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use antiphon_agent::AgentFile;
use antiphon_runtime::{Agent, Call, CallInfo, CallRecord, Control, MessageSink, Node, Shedding};
pub use desk::Desk;
use desk::DeskLine;
pub use directory::dial_key;
use parking_lot::Mutex;
use redacted::RedactedCopy;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::admission::{Admission, Ticket};
use crate::cluster::Cluster;
use crate::feed::Feed;
use crate::metrics::Metrics;
use crate::serve::Console;
use crate::store::Store;
use crate::webhooks::{self, Webhooks};

/// Events that a dashboard may fall behind by. Then it is cut off, and reconnects.
const FEED_BACKLOG: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error("the agent is not ready for calls")]
    NotReady,
    #[error("the server is stopping")]
    Draining,
    #[error("the agent is switched off")]
    SwitchedOff,
    #[error("all lines are busy")]
    Full,
    #[error("all lines are busy")]
    Overloaded,
}

/// One of the agent's lines, one of the server's, and a share of the machine.
type Lines = (DeskLine, OwnedSemaphorePermit, Ticket);

/// A call that has a line to itself. It must be given to [`Switchboard::carry`].
pub struct Admitted {
    call: Call,
    pub id: String,
    /// The record that the store and the API see.
    pub stored: Arc<Mutex<CallRecord>>,
    logs_text: bool,
    /// Keeps `stored` up to date, if it is not the call's own record.
    redacted: Option<RedactedCopy>,
    lines: Lines,
    /// A drain waits for it, even before its task has begun.
    tracked: TaskTrackerToken,
}

pub struct Switchboard {
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
    pub webhooks: Webhooks,
    /// Stores a caller's message with the webhooks that are owed for it.
    pub inbox: Arc<dyn MessageSink>,
    pub console: Console,
    pub feed: Feed,
    /// It is there if the store is one that nodes share.
    pub cluster: OnceLock<Cluster>,
    /// No new call is taken.
    pub draining: CancellationToken,
    /// Live calls are hung up.
    pub stopping: CancellationToken,
    pub calls: TaskTracker,
    pub max_calls: u32,
    desks: Mutex<Arc<[Arc<Desk>]>>,
    /// The agents that reloads have replaced.
    retired: Mutex<Vec<Weak<Agent>>>,
    node: Arc<Node>,
    lines: Arc<Semaphore>,
    pub admission: Arc<Admission>,
    /// Of the live calls, by id.
    controls: Mutex<HashMap<String, Control>>,
}

impl Switchboard {
    pub fn open(
        files: Vec<AgentFile>,
        node: Node,
        max_calls: u32,
        admission: Arc<Admission>,
        store: Store,
        metrics: Arc<Metrics>,
    ) -> Result<Self, String> {
        let store = Arc::new(store);
        let webhooks = Webhooks::start(&files, &store, &metrics)?;
        let (owing, waking) = (webhooks.clone(), webhooks.clone());
        let inbox =
            store.inbox(move |message| owing.deliveries(&webhooks::Event::Message(message)), move || waking.wake());
        let desk = |file| Arc::new(Desk::new(file, None, max_calls, store.clone()));
        let stopping = CancellationToken::new();
        Ok(Self {
            desks: Mutex::new(files.into_iter().map(desk).collect()),
            retired: Mutex::default(),
            max_calls,
            store,
            metrics,
            webhooks,
            inbox: Arc::new(inbox),
            console: Console::start()?,
            feed: Feed::new(FEED_BACKLOG),
            cluster: OnceLock::new(),
            draining: stopping.child_token(),
            stopping,
            calls: TaskTracker::new(),
            node: Arc::new(node),
            lines: Arc::new(Semaphore::new(max_calls as usize)),
            admission,
            controls: Mutex::default(),
        })
    }

    /// The agents as they are now. What is kept of this keeps an agent in memory after a reload.
    pub fn desks(&self) -> Arc<[Arc<Desk>]> {
        self.desks.lock().clone()
    }

    pub fn is_ready(&self) -> bool {
        !self.draining.is_cancelled() && self.desks().iter().all(|desk| desk.agent.get().is_some())
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Whether a call to some agent would find a line now, but for that agent's own limit and switch.
    pub fn takes_calls(&self) -> bool {
        let fits = |desk: &Arc<Desk>| desk.agent.get().is_some_and(|agent| self.admission.has_room_for(agent));
        let has_room = self.lines.available_permits() > 0 && self.desks().iter().any(fits);
        self.is_ready() && has_room && self.node.shedding() != Shedding::NewCalls
    }

    pub fn live_calls(&self) -> usize {
        self.controls.lock().len()
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    /// `None` unless the call is live.
    pub fn control(&self, id: &str) -> Option<Control> {
        self.controls.lock().get(id).cloned()
    }

    /// The desk's agent, if it can take more work. Its switch is for calls alone.
    pub fn agent_at<'a>(&self, desk: &'a Desk) -> Result<&'a Arc<Agent>, Refused> {
        if self.draining.is_cancelled() {
            return Err(Refused::Draining);
        }
        let agent = desk.agent.get().ok_or(Refused::NotReady)?;
        if self.node.shedding() == Shedding::NewCalls { Err(Refused::Overloaded) } else { Ok(agent) }
    }

    pub fn admit(&self, desk: &Desk, info: CallInfo) -> Result<Admitted, Refused> {
        let tracked = self.calls.token();
        let (agent, lines) = self.take_lines(desk).inspect_err(|&refused| self.count(refused))?;
        let mut call = Call::new(agent.clone(), self.node.clone(), info);
        let id = call.record().lock().id.clone();
        call.record().lock().node = self.cluster.get().map(|cluster| cluster.name.clone());
        call.keep_messages_in(self.inbox.clone());
        if desk.file.record {
            call.record_sound_to(self.store.recording(&id));
        }
        if desk.file.replay {
            call.keep_replay_in(self.store.recording(&id).with_extension("replay"));
        }
        let redacted = agent.record_redactor().map(|redactor| RedactedCopy::new(redactor, call.record()));
        let stored = redacted.as_ref().map_or_else(|| call.record(), RedactedCopy::record);
        self.controls.lock().insert(id.clone(), call.control());
        self.store.hold(stored.clone());
        Ok(Admitted { call, id, stored, logs_text: desk.file.trace_text, redacted, lines, tracked })
    }

    /// The URI to which a call that was refused is sent, if the agent has one.
    pub fn divert<'a>(&self, desk: &'a Desk) -> Option<&'a str> {
        desk.file.fallback.number.as_deref().inspect(|_| self.metrics.call_diverted(&desk.file.name))
    }

    fn take_lines<'a>(&self, desk: &'a Desk) -> Result<(&'a Arc<Agent>, Lines), Refused> {
        if !desk.is_on() {
            return Err(Refused::SwitchedOff);
        }
        let agent = self.agent_at(desk)?;
        let (own, shared) = desk.take_line().zip(self.lines.clone().try_acquire_owned().ok()).ok_or(Refused::Full)?;
        Ok((agent, (own, shared, self.admission.admit(agent).ok_or(Refused::Overloaded)?)))
    }

    fn count(&self, refused: Refused) {
        self.metrics.call_refused(match refused {
            Refused::NotReady => "not_ready",
            Refused::Draining => "draining",
            Refused::SwitchedOff => "switched_off",
            Refused::Full => "full",
            Refused::Overloaded => "overloaded",
        });
    }
}
