//! What the mocks say, how slowly, and how they fail.

use std::time::Duration;

/// The behaviour of all the mocks. The default answers at once and never fails.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The recognisers.
    pub stt: SttScript,
    /// The chat models.
    pub llm: LlmScript,
    /// The synthesisers.
    pub tts: TtsScript,
    /// The `Retry-After` header of every 429.
    pub retry_after: Option<String>,
    /// Events that no client knows come between the others.
    pub unknown_events: bool,
}

/// What the recogniser "hears". It only tells sound from silence.
#[derive(Clone, Debug)]
pub struct SttScript {
    /// A sentence for each stretch of sound, cycled from the first on every stream. The first `Finalize` in a stretch
    /// gets the whole of its sentence.
    pub hears: Vec<String>,
    /// The silence that ends a stretch: 300 ms.
    pub gap: Duration,
    /// What interim results show. One is made for every 100 ms of audio, and one just before a final that is slower.
    pub interims: Interims,
    /// How late an interim result leaves. It never overtakes a final, and is dropped when a final overtakes it.
    pub interim_delay: Duration,
    /// How late the answer to `Finalize` leaves.
    pub final_delay: Duration,
    /// Counted by streams that send audio.
    pub faults: Faults,
}

/// What interim results show of a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interims {
    /// None are sent.
    Off,
    /// One more word for each such length of sound, with no closing punctuation. The default, at 200 ms.
    WordEvery(Duration),
    /// All of it, from its first sound.
    Whole,
}

/// What the chat model writes.
#[derive(Clone, Debug)]
pub struct LlmScript {
    /// A reply for each request, cycled. Each word is a token. A line such as `@book {"day": "Tuesday"}` is a tool call,
    /// whose arguments are streamed as written, a few characters at a time.
    pub replies: Vec<String>,
    /// Some text, and the reply to a request whose last message holds it. These win over `replies`, so that a test need
    /// not count attempts.
    pub cued: Vec<(&'static str, &'static str)>,
    /// The wait before the request's body is read, and so before the response's headers.
    pub read_delay: Duration,
    /// The wait after that in the queue, which Groq and Dynamo report.
    pub queue_delay: Duration,
    /// The wait from then to the first token, which they and llama.cpp report as prefill.
    pub first_token_delay: Duration,
    /// The wait between tokens.
    pub token_delay: Duration,
    /// Sent as `reasoning` deltas before the reply.
    pub reasoning: Option<String>,
    /// The status of `GET /models`: 200.
    pub models_status: u16,
    /// Counted by chat requests.
    pub faults: Faults,
}

/// What the synthesiser plays: an unbroken tone, a chunk for each word.
#[derive(Clone, Debug)]
pub struct TtsScript {
    /// The wait from a phrase's arrival to its first audio.
    pub first_audio_delay: Duration,
    /// The wait between a phrase's chunks.
    pub chunk_delay: Duration,
    /// How long a word sounds: 200 ms.
    pub word_length: Duration,
    /// The tone, in hertz: 440.
    pub pitch: f32,
    /// Every `flush_done` is followed by one that nobody asked for.
    pub unasked_flushes: bool,
    /// Each chunk is cut in two, in the middle of a sample.
    pub odd_chunks: bool,
    /// How long a context outlives its last audio: 1 s.
    pub context_life: Duration,
    /// A context expires just as its second phrase arrives.
    pub expires_in_flight: bool,
    /// Counted by contexts, which but for Cartesia hold one phrase each.
    pub faults: Faults,
}

/// A way to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status. It also meets a WebSocket's handshake, which then counts as a use.
    Refuse(u16),
    /// Accepts, and then says nothing.
    Stall,
    /// Cuts the connection after this many results, tokens or chunks of audio.
    DropAfter(usize),
    /// Reports an error inside the stream, after this many results, tokens or chunks of audio.
    ErrorAfter(usize),
    /// Sends something that is not JSON.
    Garbage,
    /// Sends a message of 5 MiB.
    Oversized,
    /// The LLM writes its reply, begins a tool call, and cuts the connection inside the arguments. Others ignore it.
    DropInToolArguments,
}

/// Which uses of a mock fail. By default, none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    fault: Option<Fault>,
    spared: usize,
    times: usize,
    /// The uses that succeed after each that fails.
    between: usize,
}

impl Fault {
    /// Every use fails.
    pub fn always(self) -> Faults {
        self.times(usize::MAX)
    }

    /// The next use fails.
    pub fn once(self) -> Faults {
        self.times(1)
    }

    /// The next `times` uses fail.
    pub fn times(self, times: usize) -> Faults {
        Faults { fault: Some(self), spared: 0, times, between: 0 }
    }

    /// Every `nth` use fails.
    pub fn every(self, nth: usize) -> Faults {
        Faults { spared: nth - 1, between: nth - 1, ..self.always() }
    }
}

impl Faults {
    /// The same, after `uses` that succeed.
    pub fn after(self, uses: usize) -> Self {
        Self { spared: uses, ..self }
    }

    /// Counts a use, and returns its fault.
    pub(super) fn take(&mut self) -> Option<Fault> {
        if self.spared > 0 {
            self.spared -= 1;
            return None;
        }
        self.times = self.times.checked_sub(1)?;
        self.spared = self.between;
        self.fault
    }

    /// The status for a handshake, if the next fault is a refusal.
    pub(super) fn take_refusal(&mut self) -> Option<u16> {
        let (Some(Fault::Refuse(status)), 0) = (self.fault, self.spared) else { return None };
        self.take().map(|_| status)
    }
}

impl Fault {
    /// The message that replaces every other, for the faults that have one.
    pub(super) fn rubbish(self) -> Option<String> {
        match self {
            Self::Garbage => Some("{\"type\": <html>".into()),
            Self::Oversized => Some(format!("\"{}\"", "x".repeat(5 << 20))),
            _ => None,
        }
    }
}

impl Default for SttScript {
    fn default() -> Self {
        Self {
            hears: vec!["What time do you open?".into()],
            gap: Duration::from_millis(300),
            interims: Interims::WordEvery(Duration::from_millis(200)),
            interim_delay: Duration::ZERO,
            final_delay: Duration::ZERO,
            faults: Faults::default(),
        }
    }
}

impl Default for LlmScript {
    fn default() -> Self {
        Self {
            replies: vec!["We open at eight on weekdays.".into()],
            cued: Vec::new(),
            read_delay: Duration::ZERO,
            queue_delay: Duration::ZERO,
            first_token_delay: Duration::ZERO,
            token_delay: Duration::ZERO,
            reasoning: None,
            models_status: 200,
            faults: Faults::default(),
        }
    }
}

impl Default for TtsScript {
    fn default() -> Self {
        Self {
            first_audio_delay: Duration::ZERO,
            chunk_delay: Duration::ZERO,
            word_length: Duration::from_millis(200),
            pitch: 440.0,
            unasked_flushes: false,
            odd_chunks: false,
            context_life: Duration::from_secs(1),
            expires_in_flight: false,
            faults: Faults::default(),
        }
    }
}
