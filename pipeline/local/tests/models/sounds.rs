//! Speech to test with, and a caller who says it to Whisper.

use std::time::Duration;

use antiphon_audio::{Frame, SampleRate};
use antiphon_providers::{SttEvent, SttInput, SttStream, Transcript, TtsEvent, Utterance};

use crate::{MODELS, job};

pub const RATE: SampleRate = SampleRate::NARROW;

/// One of Asterisk's prompts.
pub fn recorded(name: &str) -> Vec<i16> {
    let folder = std::env::var("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let wav = hound::WavReader::open(format!("{folder}/{name}.wav"));
    wav.expect("install asterisk-core-sounds-en-wav").samples().map(Result::unwrap).collect()
}

pub fn quiet(milliseconds: u64) -> Vec<i16> {
    vec![0; RATE.samples(Duration::from_millis(milliseconds))]
}

/// The default voice's sound for each phrase.
pub async fn spoken(texts: &[&str]) -> Vec<Vec<i16>> {
    let Utterance { phrases, mut events } = MODELS.tts(None).await.unwrap().session(RATE).speak(job());
    texts.iter().for_each(|&text| phrases.try_send(text.into()).unwrap());
    drop(phrases);
    let (mut done, mut audio) = (Vec::new(), Vec::new());
    while let Some(event) = events.recv().await {
        match event {
            TtsEvent::Audio(more) => audio.extend(more),
            TtsEvent::Word(_) => {}
            TtsEvent::PhraseDone => done.push(std::mem::take(&mut audio)),
            TtsEvent::Failed(error) => panic!("{error}"),
        }
    }
    assert!(audio.is_empty());
    done
}

/// Lower case, with single spaces and no punctuation.
pub fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

pub struct Caller {
    stream: SttStream,
    pub position: Duration,
}

impl Caller {
    /// On a line to the default model.
    pub async fn new() -> Self {
        Self { stream: MODELS.stt(None, None).await.unwrap().listen(RATE), position: Duration::ZERO }
    }

    pub async fn send(&self, input: SttInput) {
        self.stream.input.send(input).await.unwrap();
    }

    pub async fn play(&mut self, audio: &[i16]) {
        for frame in Frame::split(RATE, audio) {
            self.position += frame.duration();
            self.send(SttInput::Audio(frame)).await;
        }
    }

    pub async fn begin(&mut self, audio: &[i16]) {
        self.play(&quiet(300)).await;
        self.send(SttInput::SpeechBegan(self.position)).await;
        self.play(audio).await;
    }

    pub async fn next(&mut self) -> Transcript {
        match self.stream.events.recv().await.unwrap() {
            SttEvent::Transcript(transcript) => transcript,
            other => panic!("{other:?}"),
        }
    }

    /// Pauses, and gives the words of the segments that then stand.
    pub async fn pause(&mut self) -> String {
        self.send(SttInput::Finalize).await;
        let mut segments: Vec<Transcript> = Vec::new();
        while !segments.last().is_some_and(|last| last.is_final && last.end == self.position) {
            let next = self.next().await;
            segments.retain(|earlier| earlier.start < next.start);
            segments.push(next);
        }
        plain(&segments.into_iter().map(|segment| segment.text).collect::<Vec<_>>().join(" "))
    }

    /// A whole turn.
    pub async fn say(&mut self, audio: &[i16]) -> String {
        self.begin(audio).await;
        let heard = self.pause().await;
        self.send(SttInput::Settled(self.position)).await;
        heard
    }
}
