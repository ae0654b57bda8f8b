//! Everything that the engine can ask for.

use std::time::Duration;

use serde::Serialize;

use crate::stored_form::nanos;
use crate::{AttemptId, Clip, Sound, Stored, TurnId, TurnReport};

/// Who said something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// The caller.
    Caller,
    /// The agent.
    Agent,
}

/// One entry of the conversation so far. Speakers alternate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Said {
    /// Who said it.
    pub speaker: Speaker,
    /// What the other side heard of it.
    pub text: String,
}

/// Why the agent hangs up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HangUpCause {
    /// The caller did not answer the idle prompt.
    Idle,
    /// Several turns in a row failed.
    Failures,
    /// The call reached its longest.
    TooLong,
    /// A reply asked for it.
    Finished,
    /// A machine answered, and has been left the message.
    VoicemailLeft,
    /// A machine answered, and was left no message.
    Machine,
}

/// Who has picked up a call out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnsweredBy {
    /// Somebody who talks to us.
    Person,
    /// Voicemail, or a carrier's announcement.
    Machine,
}

impl AnsweredBy {
    /// Its name in the API.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Machine => "machine",
        }
    }
}

/// What the caller has put into a turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Input {
    /// What they said or typed.
    pub words: String,
    /// The keys that they pressed.
    pub keys: String,
    /// The turn is not theirs.
    pub unasked: Option<Unasked>,
}

/// Why the agent wants a reply to nothing that the caller has said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unasked {
    /// It begins the call.
    Opening,
    /// It leaves a machine its message.
    Voicemail,
    /// A transfer did not go through.
    FailedTransfer,
}

/// Something for the runtime to do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Ask the recogniser for a final transcript of the audio so far.
    Finalize,
    /// Report a pause now if there is speech, and no more speech before [`Action::Settle`].
    EndTurn,
    /// Take only the nearest voice for speech, or any again.
    Tighten(bool),
    /// Give this lane the audio that is not settled, and ask it too.
    RaceRecogniser(usize),
    /// The words before this position have been dealt with.
    Settle(#[serde(with = "nanos")] Duration),
    /// The next request is likely to begin like this.
    ReadAhead(Vec<Said>),
    /// Say, by [`Event::Fit`](crate::Event::Fit), whether this answers what the agent asked.
    Weigh(Input),
    /// Start writing a reply, with a language model's lane if it needs one.
    Ask {
        /// The turn that it answers.
        turn: TurnId,
        /// The attempt.
        attempt: AttemptId,
        /// The lane.
        lane: usize,
        /// The history, ending with the caller's words.
        conversation: Vec<Said>,
        /// What it answers.
        input: Input,
    },
    /// The caller's words can no longer change: this lane of the attempt may run tools that write.
    MayWrite(AttemptId, usize),
    /// Send the attempt's request without waiting for its optional steps.
    SkipOptional(AttemptId),
    /// Cancel the attempt's request on this lane.
    StopWriter(AttemptId, usize),
    /// Voice a phrase of the attempt on a synthesiser's lane.
    Speak(AttemptId, usize, String),
    /// The attempt has no more phrases for this lane.
    EndSpeech(AttemptId, usize),
    /// Cancel the attempt's speech on this lane.
    StopVoice(AttemptId, usize),
    /// The caller is now waiting for this attempt.
    Commit(AttemptId),
    /// The attempt is over: cancel whatever is left of it.
    Drop(AttemptId),
    /// Queue sound on the line.
    Play(Clip, Sound),
    /// The clip has no more sound.
    EndClip(Clip),
    /// Queue a stored line as a whole clip.
    PlayStored(Clip, Stored),
    /// Stop playing, and keep the place.
    Pause,
    /// Go on playing.
    Resume,
    /// Drop all queued sound, and end a pause.
    Clear,
    /// Hand the call to this target. The line then closes, or [`Event::TransferFailed`](crate::Event) follows.
    Transfer(String),
    /// Press these keys. A hang-up that follows waits for them.
    SendKeys(String),
    /// Note who has picked up. A later one replaces it.
    Recognised(AnsweredBy),
    /// End the call.
    HangUp(HangUpCause),
    /// Tell whoever is watching.
    Notify(Notice),
}

/// News for traces, records and pages.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// A turn may have begun. It ends in `Finished` or `Discarded`.
    Opened(TurnId),
    /// It was only noise or a backchannel, or it became part of the turn before.
    Discarded(TurnId),
    /// The caller's words so far.
    CallerWords(TurnId, String),
    /// The agent's words that have been played so far.
    AgentWords(TurnId, String),
    /// The reply's first packet has left. A later report of the same turn replaces this one.
    Answering(Box<TurnReport>),
    /// The turn is over.
    Finished(Box<TurnReport>),
}
