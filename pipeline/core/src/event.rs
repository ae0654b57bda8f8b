//! Everything that can happen to a call.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::speech::Diction;
use crate::stored_form::{exact, nanos};
use crate::{Moment, Source};

/// Names a turn within a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TurnId(pub u32);

/// Names one try at a reply, so that a late result of a cancelled one cannot be played.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AttemptId(pub u32);

/// Names one stretch of sound that is handed to the line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Clip(pub u32);

/// A sample of the caller's audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// When it was spoken, by the RTP clock.
    pub at: Moment,
    /// How much audio came before it.
    #[serde(with = "nanos")]
    pub position: Duration,
}

/// Some of the agent's speech.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sound {
    /// The samples, which the engine only holds and passes on. They are not kept for replay.
    #[serde(skip)]
    pub samples: Vec<i16>,
    /// How long they last.
    #[serde(with = "nanos")]
    pub length: Duration,
}

/// The words in a stretch of the caller's audio. It replaces those of its lane that start at or after its `start`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    /// The words.
    pub text: String,
    /// The position at which the stretch starts.
    #[serde(with = "nanos")]
    pub start: Duration,
    /// The position up to which the audio was heard.
    #[serde(with = "nanos")]
    pub end: Duration,
    /// The recogniser will not change it.
    pub is_final: bool,
}

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The call was answered.
    Answered,
    /// The time given by `next_deadline` has come.
    Deadline,
    /// The caller began to speak, or went on.
    SpeechBegan(Mark),
    /// The caller has been quiet for the budget's `pause` since this sample.
    SpeechPaused(Mark),
    /// Before that pause, the voice had trailed off by this many decibels.
    Faded(#[serde(with = "exact")] f32),
    /// A recogniser's lane heard words, or none.
    Transcript(usize, Segment),
    /// The caller pressed a key.
    Key(char),
    /// The caller typed a message.
    Typed(String),
    /// A tone like a machine's beep has just ended.
    Beep,
    /// Whoever controls the call wants this said.
    Say(Remark),
    /// How the input that was last weighed answers what the agent asked.
    Fit(Fit),
    /// The call is still ours.
    TransferFailed,
    /// A language model's lane made progress on an attempt.
    Writer(AttemptId, usize, WriterEvent),
    /// A synthesiser's lane made progress on an attempt.
    Voice(AttemptId, usize, VoiceEvent),
    /// A packet of a clip left.
    Played {
        /// The clip.
        clip: Clip,
        /// When the packet left.
        at: Moment,
        /// The clip's length up to the end of the packet.
        #[serde(with = "nanos")]
        played: Duration,
        /// It was the last.
        finished: bool,
    },
    /// The line was put on hold, or taken off it.
    Hold(bool),
    /// The caller has asked the agent to wait, or is back.
    Waiting(bool),
    /// The node has, or no longer has, the headroom to start attempts before the commit.
    MaySpeculate(bool),
    /// The line closed.
    Ended,
}

/// How the caller's input so far answers what the agent asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    /// Nothing in particular was asked, or this is something else.
    #[default]
    Unknown,
    /// It is the start of an answer.
    Unfinished,
    /// It is a whole answer.
    Complete,
}

/// What follows a reply that is played to its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sequel {
    /// The call ends.
    HangUp,
    /// The call goes to this target.
    Transfer(String),
}

/// Words that answer nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// With none, only the sequel happens.
    pub text: String,
    /// How it is said.
    pub diction: Diction,
    /// It cuts in, and is played in full. Otherwise it waits until neither side is talking.
    pub interrupts: bool,
    /// What follows it. A remark with a sequel is played in full.
    pub then: Option<Sequel>,
}

/// Progress on the text of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriterEvent {
    /// The optional steps before the request are done.
    Prepared,
    /// The request was written at this moment.
    RequestWritten(Moment),
    /// How the reply's text is said. It comes before any text.
    Diction(Diction),
    /// The next token.
    Text(String),
    /// Whole sentences, from a flow or a stored answer.
    Sentences(String),
    /// What is making the reply, if it is not the language model.
    Source(Source),
    /// A tool is being called, and may take this long.
    Working(#[serde(with = "nanos")] Duration),
    /// A tool that writes is waiting for [`Action::MayWrite`](crate::Action::MayWrite).
    WantsToWrite,
    /// These keys are pressed after its words, of which it may have none.
    Keys(String),
    /// The reply has a sequel.
    Then(Sequel),
    /// The text is whole.
    Finished,
    /// The text broke off, or never began.
    Failed,
}

/// Progress on the sound of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VoiceEvent {
    /// More of the oldest phrase that is not done. A reply's first sound begins with an audible sample.
    Sound(Sound),
    /// When a word of that phrase sounds, from a synthesiser that says.
    Word {
        /// The letters and digits of the phrase, up to this word's end.
        letters: usize,
        /// The middle of the word, from the start of the phrase's sound.
        #[serde(with = "nanos")]
        middle: Duration,
    },
    /// That phrase has no more.
    PhraseDone,
    /// No more will come.
    Failed,
}
