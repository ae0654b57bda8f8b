//! The turn budget: a ceiling for each stage, and for the whole.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stored_form::nanos;

/// One of the six stages of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// From the last speech sample to the commit.
    Vad,
    /// From the pause to the final transcript.
    Stt,
    /// From the transcript to the request being written.
    Dispatch,
    /// From the request to the first token.
    Ttft,
    /// From the first token to the first audible PCM.
    Tts,
    /// From audio that is ready and committed to its first packet.
    Rtp,
}

impl Stage {
    /// The stages in order.
    pub const ALL: [Self; 6] = [Self::Vad, Self::Stt, Self::Dispatch, Self::Ttft, Self::Tts, Self::Rtp];

    /// Its key under `[budget]`.
    pub const fn key(self) -> &'static str {
        ["vad", "stt", "dispatch", "ttft", "tts", "rtp"][self as usize]
    }

    /// Its name in traces and in the API.
    pub const fn span_name(self) -> &'static str {
        ["vad.silence", "stt.finalize", "llm.dispatch", "llm.ttft", "tts.chunk", "rtp.packetize"][self as usize]
    }
}

/// When a standby provider is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StandbyWhen {
    /// It is raced at the stage's ceiling, and takes over after a failure.
    Late,
    /// It only takes over after a failure.
    Failed,
}

/// The ceilings. Each is a timer that acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// From the caller's last speech sample to our first audible one.
    #[serde(with = "nanos")]
    pub turn: Duration,
    /// The quiet that starts an attempt. It is a setting, not a ceiling.
    #[serde(with = "nanos")]
    pub pause: Duration,
    /// See [`Stage::Vad`].
    #[serde(with = "nanos")]
    pub vad: Duration,
    /// See [`Stage::Stt`].
    #[serde(with = "nanos")]
    pub stt: Duration,
    /// See [`Stage::Dispatch`].
    #[serde(with = "nanos")]
    pub dispatch: Duration,
    /// See [`Stage::Ttft`].
    #[serde(with = "nanos")]
    pub ttft: Duration,
    /// See [`Stage::Tts`].
    #[serde(with = "nanos")]
    pub tts: Duration,
    /// See [`Stage::Rtp`].
    #[serde(with = "nanos")]
    pub rtp: Duration,
}

impl Default for Budget {
    fn default() -> Self {
        let ms = Duration::from_millis;
        Self {
            turn: ms(500),
            pause: ms(60),
            vad: ms(400),
            stt: ms(120),
            dispatch: ms(10),
            ttft: ms(140),
            tts: ms(150),
            rtp: ms(20),
        }
    }
}

impl Budget {
    /// A budget for `turn` in which every stage after the pause keeps its share of the default.
    pub fn scaled_to(turn: Duration, pause: Duration) -> Self {
        let default = Self::default();
        let (room, default_room) = (turn.saturating_sub(pause).as_micros(), (default.turn - default.pause).as_micros());
        let scale = |stage: Duration| Duration::from_micros((stage.as_micros() * room / default_room) as u64);
        Self {
            turn,
            pause,
            vad: pause + scale(default.vad - default.pause),
            stt: scale(default.stt),
            dispatch: scale(default.dispatch),
            ttft: scale(default.ttft),
            tts: scale(default.tts),
            rtp: scale(default.rtp),
        }
    }

    /// The ceiling of a stage.
    pub fn ceiling(&self, stage: Stage) -> Duration {
        [self.vad, self.stt, self.dispatch, self.ttft, self.tts, self.rtp][stage as usize]
    }

    /// Checks that a turn whose every stage meets its ceiling meets the whole.
    pub fn check(&self) -> Result<(), BudgetError> {
        let work = self.pause + self.stt + self.dispatch + self.ttft + self.tts;
        let needed = self.vad.max(work) + self.rtp;
        if needed <= self.turn { Ok(()) } else { Err(BudgetError { needed, turn: self.turn, by_vad: self.vad > work }) }
    }
}

/// The stages need more than the turn allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetError {
    /// The shortest turn that these ceilings fit.
    pub needed: Duration,
    turn: Duration,
    by_vad: bool,
}

impl fmt::Display for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sum = if self.by_vad { "vad + rtp" } else { "pause + stt + dispatch + ttft + tts + rtp" };
        write!(f, "{sum} is {:?}, which is more than the turn's {:?}", self.needed, self.turn)
    }
}

impl std::error::Error for BudgetError {}
