//! What the engine needs to know about an agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stored_form::{nanos, optional_nanos};
use crate::{Budget, Moment, StandbyWhen};

/// How one call is conducted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The ceilings.
    pub budget: Budget,
    /// The recognisers.
    pub stt: Lanes,
    /// The language models.
    pub llm: Lanes,
    /// The synthesisers.
    pub tts: Lanes,
    /// The lines whose audio is ready before the call.
    pub lines: StoredLines,
    /// How long the caller may say nothing before the idle prompt, and then before the goodbye. `None` waits for ever.
    #[serde(with = "optional_nanos")]
    pub idle_after: Option<Duration>,
    /// The agent has tools that write, so no reply plays on a partial transcript.
    pub writes: bool,
    /// When the agent says goodbye, whatever is going on.
    #[serde(with = "nanos")]
    pub max_call_length: Duration,
}

/// The providers of one stage. A lane is an index into `lanes`, and lane 0 is the primary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lanes {
    /// The primary, then the standbys.
    pub lanes: Vec<Lane>,
    /// How long a provider may make no progress before it counts as failed.
    #[serde(with = "nanos")]
    pub timeout: Duration,
}

impl Lanes {
    pub(crate) fn is_embedded(&self, lane: usize) -> bool {
        self.lanes.get(lane).is_some_and(|lane| lane.embedded)
    }
}

/// One provider of a stage.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lane {
    /// When it is used as a standby.
    pub when: StandbyWhen,
    /// It runs on this machine's CPU.
    pub embedded: bool,
}

/// Names a line whose audio is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    /// Says that the call is recorded. It comes first, and cannot be interrupted.
    RecordingNotice,
    /// Opens the call.
    Greeting,
    /// Covers a late answer.
    Acknowledgement(usize),
    /// Asks a silent caller whether they are there.
    IdlePrompt,
    /// Comes before the agent hangs up on a silent caller, or at the longest call.
    Goodbye,
    /// The LLM or the TTS failed.
    Apology,
    /// The STT failed.
    NotHeard,
    /// Offers the keypad on a noisy line.
    Noisy,
    /// Comes before the agent hangs up after repeated failures.
    GiveUp,
    /// Comes before the agent transfers the call after repeated failures.
    HandOver,
}

/// The words and length of each stored line. A line that is missing is not said.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "WrittenLines", into = "WrittenLines")]
pub struct StoredLines(pub Vec<(Stored, String, Duration)>);

/// A moment is written as a duration is.
type WrittenLines = Vec<(Stored, String, Moment)>;

impl From<WrittenLines> for StoredLines {
    fn from(lines: WrittenLines) -> Self {
        Self(lines.into_iter().map(|(line, text, length)| (line, text, length.0)).collect())
    }
}

impl From<StoredLines> for WrittenLines {
    fn from(lines: StoredLines) -> Self {
        lines.0.into_iter().map(|(line, text, length)| (line, text, Moment(length))).collect()
    }
}

impl StoredLines {
    /// A line's words and length.
    pub fn get(&self, wanted: Stored) -> Option<(&str, Duration)> {
        self.0.iter().find(|(line, ..)| *line == wanted).map(|(_, text, length)| (text.as_str(), *length))
    }

    pub(crate) fn acknowledgements(&self) -> usize {
        self.0.iter().filter(|(line, ..)| matches!(line, Stored::Acknowledgement(_))).count()
    }
}
