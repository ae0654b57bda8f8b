//! One reply, on any synthesiser: the phrases that it waits for, and their audio on its way to the call.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{Resampler, SampleRate};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::hosted::service::{MAX_MESSAGE, Service};
use crate::{FailureKind, Job, ProviderError, TtsEvent, Utterance, WordTime};

/// Minutes of audio. A socket is shared and cannot wait for one reader, so when this is full the reply fails.
const EVENT_QUEUE: usize = 8_192;
/// Over twice what the longest line that an agent may store takes to say.
const LONGEST_PHRASE: Duration = Duration::from_secs(360);

pub(super) struct Reply {
    pub service: Arc<Service>,
    pub job: Job,
    /// Its name at the vendor. Work there that no reply names any longer is to be cancelled.
    pub context: Option<String>,
    input: mpsc::Receiver<String>,
    input_ended: bool,
    /// `None` once the reply is over.
    events: Option<mpsc::Sender<TtsEvent>>,
    /// The phrases that are not done, oldest first.
    phrases: VecDeque<Phrase>,
    /// The vendor's rate, and the line's.
    rates: (SampleRate, SampleRate),
    resampler: Resampler,
    /// PCM that is not passed on yet: half a sample, or audio that came between two phrases.
    pcm: Vec<u8>,
    /// Phrases have been sent again, and no audio has come since.
    retried: bool,
}

struct Phrase {
    text: String,
    /// One with no words is never sent.
    mute: bool,
    sent: bool,
    samples: usize,
    timed_letters: usize,
}

impl Reply {
    pub fn new(service: Arc<Service>, job: Job, from: SampleRate, to: SampleRate) -> (Self, Utterance) {
        let (phrases, input) = mpsc::channel(Utterance::PHRASE_QUEUE);
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let reply = Self {
            service,
            job,
            context: None,
            input,
            input_ended: false,
            events: Some(sender),
            phrases: VecDeque::new(),
            rates: (from, to),
            resampler: Resampler::new(from, to),
            pcm: Vec::new(),
            retried: false,
        };
        (reply, Utterance { phrases, events })
    }

    pub fn is_over(&self) -> bool {
        self.events.is_none()
    }

    /// How many phrases are not done.
    pub fn waiting(&self) -> usize {
        self.phrases.len()
    }

    /// Whether the vendor has a phrase of it.
    pub fn is_in_flight(&self) -> bool {
        self.phrases.front().is_some_and(|phrase| phrase.sent)
    }

    pub fn has_unsent(&self) -> bool {
        self.phrases.iter().any(|phrase| !phrase.mute && !phrase.sent)
    }

    pub fn has_all_its_text(&self) -> bool {
        self.input_ended
    }

    pub fn owns(&self, context: &str) -> bool {
        self.context.as_deref() == Some(context)
    }

    /// The audio that has come of the oldest phrase.
    pub fn sounded(&self) -> Duration {
        self.rates.0.duration(self.phrases.front().map_or(0, |phrase| phrase.samples))
    }

    /// Waits for a phrase, the end of the phrases, or a cancel. It is safe to cancel.
    pub async fn take_input(&mut self) {
        let Some(events) = self.events.clone() else { return };
        tokio::select! {
            biased;
            () = events.closed() => self.end(),
            text = self.input.recv(), if !self.input_ended && self.phrases.len() < Utterance::PHRASE_QUEUE => {
                self.input_ended = text.is_none();
                self.phrases.extend(text.map(|text| {
                    let mute = !text.contains(char::is_alphanumeric);
                    Phrase { text: text.trim().into(), mute, sent: false, samples: 0, timed_letters: 0 }
                }));
                self.settle();
            }
        }
    }

    /// The characters in the next phrase to send.
    pub fn next_length(&self) -> usize {
        self.phrases.iter().find(|phrase| !phrase.mute && !phrase.sent).map_or(0, |phrase| phrase.text.chars().count())
    }

    /// The next phrase to send, which now counts as sent.
    pub fn next_text(&mut self) -> Option<String> {
        let phrase = self.phrases.iter_mut().find(|phrase| !phrase.mute && !phrase.sent)?;
        phrase.sent = true;
        Some(phrase.text.clone())
    }

    /// Gives the reply a new name at the vendor.
    pub fn open_context(&mut self) -> String {
        self.context.insert(uuid::Uuid::new_v4().to_string()).clone()
    }

    /// Says that the phrase to come has another rate than was expected.
    pub fn comes_at(&mut self, rate: SampleRate) {
        if std::mem::replace(&mut self.rates.0, rate) != rate {
            self.resampler = Resampler::new(rate, self.rates.1);
        }
    }

    pub fn base64_audio(&mut self, data: &Value) {
        match data.as_str().and_then(|data| BASE64_STANDARD.decode(data).ok()) {
            Some(bytes) => self.audio(&bytes),
            None => self.fail(self.service.garbled("audio that is not base64")),
        }
    }

    /// Takes 16-bit PCM, cut anywhere.
    pub fn audio(&mut self, bytes: &[u8]) {
        if self.pcm.len() > MAX_MESSAGE || self.sounded() > LONGEST_PHRASE {
            return self.fail(self.service.garbled("more audio than its text can account for"));
        }
        self.pcm.extend(bytes);
        let (Some(phrase), 2..) = (self.phrases.front_mut(), self.pcm.len()) else { return };
        let samples: Vec<_> = self.pcm.as_chunks().0.iter().copied().map(i16::from_le_bytes).collect();
        self.pcm.drain(..samples.len() * 2);
        phrase.samples += samples.len();
        self.retried = false;
        self.convert(|resampler, out| resampler.push(&samples, out));
    }

    /// Takes the time of the oldest phrase's next word. One that is not what we sent is passed over, so that times
    /// which we cannot place leave the estimate to stand.
    pub fn word(&mut self, word: &str, middle: Duration) {
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<Vec<_>>();
        let Some(phrase) = self.phrases.front_mut() else { return };
        let (word, all) = (letters(word), letters(&phrase.text));
        let next = all.get(phrase.timed_letters..phrase.timed_letters + word.len()).filter(|next| !next.is_empty());
        if next.is_some_and(|next| next.iter().zip(&word).all(|(a, b)| a.to_lowercase().eq(b.to_lowercase()))) {
            phrase.timed_letters += word.len();
            let letters = phrase.timed_letters;
            self.report(TtsEvent::Word(WordTime { letters, middle }));
        }
    }

    pub fn phrase_done(&mut self) {
        if self.phrases.pop_front().is_some() {
            self.convert(Resampler::flush);
            self.report(TtsEvent::PhraseDone);
            self.settle();
        }
    }

    /// The vendor has ended a context that held one phrase.
    pub fn context_done(&mut self) {
        self.context = None;
        if !self.sounded().is_zero() {
            self.pcm.clear();
            self.phrase_done();
        } else if !self.start_again() {
            self.fail_as_silent();
        }
    }

    pub fn lose_socket(&mut self, error: &ProviderError) {
        self.context = None;
        if self.is_in_flight() && (error.kind == FailureKind::Garbled || !self.start_again()) {
            self.fail(error.clone());
        }
    }

    /// Leaves the context, and sends what is waiting again. It can once, and not when a phrase is partly spoken.
    pub fn start_again(&mut self) -> bool {
        if self.phrases.front().is_some_and(|phrase| self.retried || phrase.samples > 0) {
            return false;
        }
        (self.retried, self.context) = (self.waiting() > 0, None);
        self.pcm.clear();
        self.phrases.iter_mut().for_each(|phrase| phrase.sent = false);
        true
    }

    pub fn fail_as_silent(&mut self) {
        self.fail(self.service.error(FailureKind::Unavailable, "a phrase came back with no audio"));
    }

    pub fn fail(&mut self, error: ProviderError) {
        if let Some(events) = &self.events {
            let _ = events.try_send(TtsEvent::Failed(error));
        }
        self.end();
    }

    fn convert(&mut self, step: impl FnOnce(&mut Resampler, &mut Vec<i16>)) {
        let mut samples = Vec::new();
        step(&mut self.resampler, &mut samples);
        if !samples.is_empty() {
            self.report(TtsEvent::Audio(samples));
        }
    }

    /// Passes over phrases with no words, and ends the reply after its last phrase.
    fn settle(&mut self) {
        while self.phrases.pop_front_if(|phrase| phrase.mute).is_some() {
            self.report(TtsEvent::PhraseDone);
        }
        if self.input_ended && self.phrases.is_empty() {
            self.events = None;
        }
    }

    fn report(&mut self, event: TtsEvent) {
        match &self.events {
            // The last place is kept for the failure.
            Some(events) if events.capacity() > 1 => drop(events.try_send(event)),
            _ => self.fail(self.service.error(FailureKind::Unavailable, "audio came faster than it was read")),
        }
    }

    fn end(&mut self) {
        (self.events, self.context) = (None, None);
        self.phrases.clear();
    }
}

pub(super) fn owner<'a>(replies: &'a mut [Reply], context: &str) -> Option<&'a mut Reply> {
    replies.iter_mut().find(|reply| reply.owns(context))
}

pub(super) fn fail_waiting(replies: &mut [Reply], error: &ProviderError) {
    replies.iter_mut().filter(|reply| reply.waiting() > 0).for_each(|reply| reply.fail(error.clone()));
}

/// A vendor's time, which may be anything.
pub(super) fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|time| *time < Duration::from_secs(86_400))
}
