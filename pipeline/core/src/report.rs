//! What happened in a turn. Spans, metrics, the API and the console all read these stamps.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stored_form::{nanos, optional_nanos};
use crate::{AttemptId, Budget, Clip, Interval, Moment, Sequel, Stage, TurnId};

macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            /// Its name in the API and in traces.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

named! {
    /// What made a reply.
    Source {
        /// A key or a rule.
        Rule = "rule",
        /// A flow's step.
        Flow = "flow",
        /// A stored answer.
        Cache = "cache",
        /// A language model.
        Llm = "llm",
        /// An apology, or asking again.
        Fallback = "fallback",
        /// A greeting, an idle prompt or a goodbye.
        Prompt = "prompt",
    }
}

named! {
    /// How a turn fared against its budget.
    Verdict {
        /// The real answer began in time.
        Met = "met",
        /// Only an acknowledgement did.
        Covered = "covered",
        /// The caller was plainly unfinished, so we waited.
        Held = "held",
        /// Neither did.
        Missed = "missed",
    }
}

named! {
    /// What was done when a stage reached its ceiling, or failed.
    CeilingAction {
        /// The turn was committed without evidence that the caller had finished.
        Committed = "committed",
        /// The turn was held open.
        Held = "held",
        /// An attempt went ahead on the partial transcript.
        UsedPartial = "used_partial",
        /// The request went without its optional steps.
        SkippedOptional = "skipped_optional",
        /// The words in hand were sent to the TTS.
        SentWordsInHand = "sent_words_in_hand",
        /// A standby was raced, and the primary won.
        Raced = "raced",
        /// A standby was raced, and won.
        StandbyWon = "standby_won",
        /// The provider failed, and a standby took over.
        FailedOver = "failed_over",
        /// The stage failed or reached its hard timeout, with no provider left.
        Failed = "failed",
        /// A late packet was counted.
        Counted = "counted",
        /// Nothing could be done.
        Recorded = "recorded",
    }
}

named! {
    /// Why an attempt was not the one that answered.
    Loss {
        /// The caller went on before it played.
        CallerWentOn = "caller_went_on",
        /// The transcript changed.
        TranscriptChanged = "transcript_changed",
        /// It had begun to play when the caller went on.
        Joined = "joined",
        /// A provider failed.
        Failed = "failed",
        /// The call ended.
        CallEnded = "call_ended",
    }
}

/// One turn: the caller's words, and the agent's reply.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TurnReport {
    /// The turn.
    pub id: TurnId,
    /// What the caller said or typed.
    pub caller_text: String,
    /// The keys that the caller pressed.
    pub keys: String,
    /// The words that were played, an acknowledgement included.
    pub agent_text: String,
    /// What made the reply.
    pub source: Source,
    /// The attempt that wrote it, and the lane. `None` too if it is to be said again from its start.
    pub author: Option<(AttemptId, usize)>,
    /// The reply was not played to its end.
    pub interrupted: bool,
    /// It was stopped before its last word.
    pub cut_short: bool,
    /// What follows it. One that is interrupted has no sequel.
    pub sequel: Option<Sequel>,
    /// From the first packet to the last.
    pub playout: Option<Interval>,
    /// Each time that the caller spoke over the reply.
    pub barge_ins: Vec<BargeIn>,
    /// `None` for a prompt, which answers nobody.
    pub timing: Option<Timing>,
}

/// The caller spoke over a reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct BargeIn {
    /// From the first sound to the decision.
    pub interval: Interval,
    /// When playout stopped.
    pub stopped: Moment,
    /// The reply went on afterwards.
    pub resumed: bool,
}

/// Where a turn's time went.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timing {
    /// From the caller's first speech sample to the last.
    pub speech: Interval,
    /// The position of the last speech sample in the caller's audio. `None` if they only typed or pressed keys.
    #[serde(with = "optional_nanos")]
    pub last_position: Option<Duration>,
    /// When our first packet left. `None` if the call ended first.
    pub first_sound: Option<Moment>,
    /// When the first packet of a real answer left.
    pub answer: Option<Moment>,
    /// The acknowledgement, from first packet to last.
    pub acknowledgement: Option<Interval>,
    /// The six stages, in the order of [`Stage::ALL`].
    pub stages: [StageTiming; 6],
    /// The attempt that played.
    pub winner: Option<Winner>,
    /// The clip whose first packet ended the `rtp` stage.
    pub clip: Option<Clip>,
    /// The attempts that did not answer.
    pub lost: Vec<LostAttempt>,
}

/// One stage of a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct StageTiming {
    /// `None` if the stage did not run.
    pub interval: Option<Interval>,
    /// What its ceiling did.
    pub action: Option<CeilingAction>,
    /// The provider whose result was used.
    pub lane: usize,
}

/// The attempt that played.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Winner {
    /// The attempt.
    pub id: AttemptId,
    /// It was started before the commit.
    pub speculative: bool,
    /// The work that it had done before the commit.
    #[serde(with = "nanos")]
    pub saved: Duration,
    /// From the request to the last token.
    pub stream: Interval,
    /// The tokens received.
    pub tokens: u32,
    /// Its phrases that have sound, in order.
    pub chunks: Vec<ChunkTiming>,
}

/// One phrase of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ChunkTiming {
    /// The characters sent to the TTS.
    pub characters: usize,
    /// From the text being sent to its first sound.
    pub voicing: Interval,
    /// From its sound being next in line to its first packet. `None` if it was never played.
    pub packetizing: Option<Interval>,
}

/// An attempt that did not answer, and what it cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct LostAttempt {
    /// The attempt.
    pub id: AttemptId,
    /// From its start to its cancellation.
    pub interval: Interval,
    /// Why it lost.
    pub loss: Loss,
    /// The tokens received.
    pub tokens: u32,
    /// The characters sent to the TTS.
    pub characters: usize,
}

impl Timing {
    /// One stage's timing.
    pub fn stage(&self, stage: Stage) -> &StageTiming {
        &self.stages[stage as usize]
    }

    /// When a stage ran. One that did not has no length, and stands where the one before it ended.
    pub fn placed(&self, stage: Stage) -> Interval {
        self.stage(stage).interval.unwrap_or_else(|| {
            let before = self.stages[..stage as usize].iter().rev().find_map(|earlier| earlier.interval);
            let at = before.map_or(self.speech.end, |interval| interval.end);
            Interval::new(at, at)
        })
    }

    /// The turn was held open past the `vad` ceiling.
    pub fn is_held(&self) -> bool {
        self.stage(Stage::Vad).action == Some(CeilingAction::Held)
    }

    /// From the last speech sample to our first sound.
    pub fn latency(&self) -> Option<Duration> {
        self.first_sound.map(|at| at - self.speech.end)
    }

    /// From the last speech sample to the real answer.
    pub fn answer_latency(&self) -> Option<Duration> {
        self.answer.map(|at| at - self.speech.end)
    }

    /// How the turn fared. `None` if the call ended before we made a sound.
    pub fn verdict(&self, budget: &Budget) -> Option<Verdict> {
        self.first_sound?;
        let in_time = |at: Moment| at - self.speech.end <= budget.turn;
        Some(if self.is_held() {
            Verdict::Held
        } else if self.answer.is_some_and(in_time) {
            Verdict::Met
        } else if self.acknowledgement.is_some_and(|played| in_time(played.start)) {
            Verdict::Covered
        } else {
            Verdict::Missed
        })
    }

    /// The time that went on replies which an LLM broke off unheard, before the attempt that played.
    pub fn broken_off(&self) -> Duration {
        let failed = self.lost.iter().filter(|lost| lost.loss == Loss::Failed && self.winner.is_some());
        failed.map(|lost| lost.interval.end - lost.interval.start.max(self.speech.end)).sum()
    }

    /// The stage to blame for a turn that was not met: the one that failed, or else ran furthest over its ceiling.
    pub fn culprit(&self, budget: &Budget) -> Option<Stage> {
        if self.verdict(budget)? == Verdict::Met {
            return None;
        }
        Stage::ALL.into_iter().max_by_key(|&stage| {
            let timing = self.stage(stage);
            let broken_off = if stage == Stage::Ttft { self.broken_off() } else { Duration::ZERO };
            let took = timing.interval.map(|interval| (interval.duration() + broken_off).as_micros() as i128);
            let over = took.map(|took| took - budget.ceiling(stage).as_micros() as i128);
            (timing.action == Some(CeilingAction::Failed), timing.action == Some(CeilingAction::Held), over)
        })
    }
}
