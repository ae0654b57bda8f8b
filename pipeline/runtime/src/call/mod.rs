//! One call: a task that feeds the turn engine and does what it asks. This is the state that its parts share.

mod accounts;
mod actions;
mod beep;
mod closing;
mod control;
mod drafts;
mod ears;
mod engine;
mod events;
mod foresight;
mod hand_offs;
mod info;
mod journal;
mod keypad;
mod lifetime;
mod link;
mod mouth;
mod number;
mod phrase_book;
mod recorder;
mod rehearsal;
mod replay_file;
mod request;
mod speech_to_speech;
mod standings;
mod transfer;
mod voices;
mod writers;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use antiphon_audio::Line;
use antiphon_core::{Action, AttemptId, Event, TurnId};
use antiphon_dialog::ToolRun;
use antiphon_providers::{SttEvent, UpstreamTiming, Usage};
use beep::BeepDetector;
use control::Order;
pub use control::{Control, ControlError, sendable_keys};
use ears::Ears;
use engine::Engine;
use foresight::Foresight;
pub use info::{CallInfo, Direction};
use journal::Journal;
pub use lifetime::Call;
use mouth::Mouth;
use standings::Standings;
use tokio::sync::mpsc;
use transfer::Transfers;
use voices::Voices;
use writers::Writers;

use crate::clock::Clock;
use crate::{Agent, Node, TurnRecord};

/// News of a live call.
#[derive(Debug)]
pub enum Update<'a> {
    /// The caller's words so far, in the turn with this id.
    CallerWords(u32, &'a str),
    /// The agent's words that have been played so far.
    AgentWords(u32, &'a str),
    /// That turn was only noise, or became part of the one before.
    Discarded(u32),
    /// A reply has begun. A later record of the same turn replaces this one.
    Answering(&'a TurnRecord),
    /// A turn is over.
    Finished(&'a TurnRecord),
}

/// A result from a provider's task.
enum Delivery {
    Engine(Event),
    Recognised {
        lane: usize,
        stream: u32,
        event: SttEvent,
    },
    Written {
        attempt: AttemptId,
        lane: usize,
        reason: String,
        usage: Option<Usage>,
    },
    Timed {
        attempt: AttemptId,
        timing: UpstreamTiming,
    },
    Ran {
        turn: TurnId,
        attempt: AttemptId,
        run: ToolRun,
    },
    Drafted,
    /// The person whom we rang for a transfer is ready for the caller, or this is why not.
    Reached(Result<Box<Line>, &'static str>),
}

/// A call that has been answered.
struct Running {
    agent: Arc<Agent>,
    node: Arc<Node>,
    clock: Clock,
    line: Line,
    conversation: Engine,
    standings: Standings,
    ears: Ears,
    writers: Writers,
    voices: Voices,
    mouth: Mouth,
    journal: Journal,
    foresight: Foresight,
    events: VecDeque<Event>,
    actions: Vec<Action>,
    may_speculate: bool,
    on_hold: bool,
    our_cause: Option<&'static str>,
    id: String,
    info: CallInfo,
    /// On a call out, while a machine may yet beep.
    beeps: Option<BeepDetector>,
    /// When the keys that have been pressed will have gone.
    keys_until: Instant,
    transfers: Transfers,
    /// Whom the caller is to be bridged to, now that the agent's part is over.
    person: Option<Line>,
    orders: mpsc::Receiver<Order>,
    deliver: mpsc::Sender<Delivery>,
}
