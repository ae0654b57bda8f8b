//! Drives a recogniser's stream as a call does, and puts its transcripts together as the engine does.

use std::time::Duration;

use antiphon_audio::{Frame, SampleRate};
use antiphon_providers::{
    AssemblyAi, Deepgram, DeepgramFlux, Endpoint, OpenAiRealtime, OpenAiTranscription, ProviderError, Stt, SttEvent,
    SttInput, SttSignal, SttStream, Transcript,
};
use antiphon_tests::mocks::Vendors;

use crate::{endpoint, ms, next};

pub fn client(provider: &str, endpoint: Endpoint) -> Box<dyn Stt> {
    match provider {
        "deepgram" => Box::new(Deepgram::new(endpoint).unwrap()),
        "deepgram-flux" => Box::new(DeepgramFlux::new(endpoint).unwrap()),
        "assemblyai" => Box::new(AssemblyAi::new(endpoint).unwrap()),
        "openai" => Box::new(OpenAiTranscription::new(endpoint).unwrap()),
        _ => Box::new(OpenAiRealtime::new(endpoint).unwrap()),
    }
}

pub struct Stream {
    pub raw: SttStream,
    rate: SampleRate,
    pub position: Duration,
    last_speech: Duration,
    settled: Duration,
    segments: Vec<Transcript>,
    pub signals: Vec<SttSignal>,
}

impl Stream {
    pub fn new(raw: SttStream, rate: SampleRate) -> Self {
        let (position, last_speech, settled) = Default::default();
        Self { raw, rate, position, last_speech, settled, segments: Vec::new(), signals: Vec::new() }
    }

    pub fn open(provider: &str, vendors: &Vendors) -> Self {
        Self::with(provider, endpoint(vendors, provider))
    }

    pub fn with(provider: &str, endpoint: Endpoint) -> Self {
        Self::new(client(provider, endpoint).listen(SampleRate::NARROW), SampleRate::NARROW)
    }

    pub fn sound(&mut self, length: u64) {
        self.send(SttInput::SpeechBegan(self.position));
        self.audio(length, 5_000);
        self.last_speech = self.position;
    }

    pub fn silence(&mut self, length: u64) {
        self.audio(length, 0);
    }

    /// A sound, the pause that ends it, and the request for a final.
    pub fn say(&mut self, length: u64) {
        self.sound(length);
        self.silence(60);
        self.send(SttInput::Finalize);
    }

    pub fn settle(&mut self) {
        self.settled = self.last_speech;
        self.segments.clear();
        self.send(SttInput::Settled(self.settled));
    }

    /// The turn's words, once a final reaches the last speech.
    pub async fn words(&mut self) -> Result<String, ProviderError> {
        let last = self.last_speech;
        self.until(|stream| stream.segments.iter().find(|it| it.end >= last).is_some_and(|it| it.is_final)).await?;
        Ok(self.text())
    }

    pub fn text(&self) -> String {
        self.segments.iter().flat_map(|segment| segment.text.split_whitespace()).collect::<Vec<_>>().join(" ")
    }

    pub async fn until(&mut self, condition: impl Fn(&Self) -> bool) -> Result<(), ProviderError> {
        while !condition(self) {
            match next(&mut self.raw.events).await.expect("a stream says why it ends") {
                SttEvent::Transcript(new) => {
                    assert!(new.start <= new.end && new.end <= self.position, "{new:?} of {:?}", self.position);
                    // One that was on its way when the turn was settled is ignored, as the engine does.
                    if new.start >= self.settled {
                        self.segments.retain(|earlier| earlier.start < new.start);
                        self.segments.push(new);
                    }
                }
                SttEvent::Signal(signal) => self.signals.push(signal),
                SttEvent::Failed(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn audio(&mut self, length: u64, level: i16) {
        let period = self.rate.samples(ms(2));
        let samples: Vec<_> = (0..self.rate.samples(ms(length)))
            .map(|at| if at % period < period / 2 { level } else { -level })
            .collect();
        Frame::split(self.rate, &samples).for_each(|frame| self.send(SttInput::Audio(frame)));
        self.position += ms(length);
    }

    /// A stream that has failed says why in its events.
    fn send(&self, input: SttInput) {
        let _ = self.raw.input.try_send(input);
    }
}
