//! Speech to text.
//!
//! A position is a length of audio, counted from the first sample sent on the stream.

use std::time::{Duration, Instant};

use antiphon_audio::{Frame, SampleRate};
use tokio::sync::mpsc;

use crate::{Provider, ProviderError};

/// A streaming speech recogniser.
pub trait Stt: Provider {
    /// Opens a stream for one call. Audio sent before the service is connected is kept for it.
    fn listen(&self, rate: SampleRate) -> SttStream;

    /// It transcribes while the caller speaks, so a long wait for a final means that the stream is dead. Others do
    /// much of their work only when they are asked for one.
    fn keeps_pace(&self) -> bool {
        false
    }
}

/// One call's stream. Dropping it closes the connection.
pub struct SttStream {
    /// Holds [`SttStream::INPUT_QUEUE`] messages. When it is full, the stream counts as failed.
    pub input: mpsc::Sender<SttInput>,
    /// What was recognised.
    pub events: mpsc::Receiver<SttEvent>,
}

impl SttStream {
    /// 40 s of frames: enough for a slow connect, or for replaying an utterance to a standby.
    pub const INPUT_QUEUE: usize = 2_048;
}

/// What a recogniser is told.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "boxing the frame would allocate fifty times a second")]
pub enum SttInput {
    /// The next of the caller's audio, silence included.
    Audio(Frame),
    /// Speech began, or went on after a pause, at this position. A recogniser may ignore audio until then.
    SpeechBegan(Duration),
    /// The caller has paused: send a final transcript that reaches the end of the audio so far.
    Finalize,
    /// The words before this position have been dealt with. No later transcript may start before it.
    Settled(Duration),
    /// What the caller is likely to say from now on, written as earlier speech would be: "Yes. No." or "Maya, Theo".
    /// It favours those words and spellings, and forces nothing. It stands until the next; an empty one clears it. A
    /// recogniser may ignore it.
    Hint(String),
}

/// What a recogniser reports.
#[derive(Debug)]
pub enum SttEvent {
    /// Words, or the news that a stretch of audio holds none.
    Transcript(Transcript),
    /// News other than words, which may be ignored.
    Signal(SttSignal),
    /// The stream is over.
    Failed(ProviderError),
}

/// What a hosted recogniser can tell besides words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SttSignal {
    /// The request for a final was written at this time.
    FinalizeSent(Instant),
    /// It judges that the caller had finished by this position, which the transcript just sent reaches.
    TurnEnded(Duration),
    /// The caller is speaking after all, or again.
    TurnResumed,
}

/// The words in one stretch of audio. It replaces every earlier transcript that starts at or after its `start`, so a
/// recogniser may send consecutive segments, or the whole utterance again and again.
#[derive(Clone, Debug, PartialEq)]
pub struct Transcript {
    /// The words.
    pub text: String,
    /// The position at which the stretch starts.
    pub start: Duration,
    /// The position up to which the audio has been heard.
    pub end: Duration,
    /// It is the recogniser's last word on this much audio.
    pub is_final: bool,
}
