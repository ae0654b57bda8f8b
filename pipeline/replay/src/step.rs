//! What a file holds: how the engine began, and each thing that it was told.

use antiphon_core::{Action, Conversation, Event, Moment, Settings, Sound, Stage, Standing, StoredLines, VoiceEvent};
use serde::{Deserialize, Serialize};

/// The first line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The release that took the call.
    pub antiphon: String,
    /// The call's id.
    pub call: String,
    /// The agent's name.
    pub agent: String,
    /// How its engine began.
    pub start: Start,
}

/// All that an engine is made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// The agent's settings.
    pub settings: Settings,
    /// Where the call goes when the agent gives up.
    pub rescue: Option<String>,
    /// The opening is asked for, in place of the stored greeting.
    pub asks_for_its_opening: bool,
    /// `None` for a call that came in.
    pub call_out: Option<CallOut>,
}

/// What the engine knows of a call that the agent made.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CallOut {
    /// There is a message to leave on a machine.
    pub has_voicemail: bool,
}

impl Start {
    /// The engine, before its first event.
    pub fn engine(&self) -> Conversation {
        let engine = Conversation::new(self.settings.clone())
            .rescued_by(self.rescue.clone())
            .asking_for_its_opening(self.asks_for_its_opening);
        match self.call_out {
            Some(call) => engine.calling_out(call.has_voicemail),
            None => engine,
        }
    }
}

/// Everything that can change an engine, and the file's end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// Something happened.
    Event(Event),
    /// The breakers changed their view of a stage.
    Standing(Stage, Standing),
    /// The call changed its language.
    Lines(StoredLines),
    /// Nothing more was kept.
    End(Ending),
}

/// Why a file ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The agent's part in the call was over.
    CallEnded,
    /// A flow stopped the recording.
    RecordingStopped,
    /// It reached [`MOST_BYTES`](crate::MOST_BYTES).
    TooLarge,
    /// Too much was waiting to be written.
    DiskTooSlow,
    /// It has no last line: the call is still going on, or its writer was killed.
    Cut,
}

impl Input {
    /// A copy of the event, without its samples.
    pub fn of(event: &Event) -> Self {
        Self::Event(match event {
            Event::Voice(attempt, lane, VoiceEvent::Sound(sound)) => {
                Event::Voice(*attempt, *lane, VoiceEvent::Sound(without_samples(sound)))
            }
            other => other.clone(),
        })
    }

    pub(crate) fn event(&self) -> Option<&Event> {
        if let Self::Event(event) = self { Some(event) } else { None }
    }
}

/// One input, and what the engine made of it.
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) at: Moment,
    pub(crate) input: Input,
    pub(crate) actions: Vec<Action>,
    pub(crate) deadline: Option<Moment>,
}

impl Step {
    /// Notes an input that `engine` has just taken, and the actions that it gave.
    pub fn new(at: Moment, input: Input, actions: &[Action], engine: &Conversation) -> Self {
        let copy = |action: &Action| match action {
            Action::Play(clip, sound) => Action::Play(*clip, without_samples(sound)),
            other => other.clone(),
        };
        Self { at, input, actions: actions.iter().map(copy).collect(), deadline: engine.next_deadline() }
    }

    /// Gives `engine` an input.
    pub(crate) fn take(engine: &mut Conversation, at: Moment, input: Input) -> Self {
        let mut actions = Vec::new();
        match input.clone() {
            Input::Event(event) => engine.handle(at, event, &mut actions),
            Input::Standing(stage, standing) => engine.set_standing(stage, standing),
            Input::Lines(lines) => engine.set_lines(lines),
            Input::End(_) => {}
        }
        Self { at, input, actions, deadline: engine.next_deadline() }
    }
}

fn without_samples(sound: &Sound) -> Sound {
    Sound { samples: Vec::new(), length: sound.length }
}
