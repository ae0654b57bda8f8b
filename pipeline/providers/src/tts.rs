//! Text to speech.

use std::time::Duration;

use antiphon_audio::SampleRate;
use tokio::sync::mpsc;

use crate::{Job, Provider, ProviderError};

/// A streaming speech synthesiser.
pub trait Tts: Provider {
    /// Opens a session for one call, and connects at once. All its audio comes at `rate`.
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession>;
}

/// One call's use of a synthesiser. Dropping it closes the connection.
pub trait TtsSession: Send + Sync {
    /// Begins one reply.
    fn speak(&self, job: Job) -> Utterance;
}

/// One reply: phrases in, audio out, in order.
pub struct Utterance {
    /// Each phrase is voiced as soon as it comes. Dropping this says that there are no more, and `events` closes after
    /// the last. It holds [`Utterance::PHRASE_QUEUE`] phrases; when it is full, the utterance counts as failed.
    pub phrases: mpsc::Sender<String>,
    /// Dropping this cancels what is left.
    pub events: mpsc::Receiver<TtsEvent>,
}

impl Utterance {
    /// More phrases than any spoken reply has.
    pub const PHRASE_QUEUE: usize = 512;
}

/// What a synthesiser reports.
#[derive(Debug)]
pub enum TtsEvent {
    /// More of the oldest phrase that is not done.
    Audio(Vec<i16>),
    /// When one of that phrase's words sounds, from the synthesisers that say. It may come before the word's audio.
    Word(WordTime),
    /// That phrase has no more audio. Each phrase gets exactly one.
    PhraseDone,
    /// The utterance is over.
    Failed(ProviderError),
}

/// A word's place in its phrase. It is given in letters, since a synthesiser may divide words as we do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WordTime {
    /// The letters and digits of the phrase, up to this word's end.
    pub letters: usize,
    /// The middle of the word's sound, from the start of the phrase's audio.
    pub middle: Duration,
}
