//! One reply on Cartesia. Its phrases continue one context, so that they share their intonation, and each is flushed,
//! so that we know where its audio ends.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::service::{MAX_MESSAGE, Service};
use crate::{FailureKind, ProviderError, TtsEvent, Utterance};

/// A context expires 1 s after its last audio; this leaves time for the trip there and back.
const CONTEXT_LIFE: Duration = Duration::from_millis(700);
/// Minutes of audio. The socket is shared and cannot wait for one reader, so when this is full the reply fails.
const EVENT_QUEUE: usize = 8_192;

pub(super) struct Reply {
    service: Arc<Service>,
    input: mpsc::Receiver<String>,
    input_ended: bool,
    /// `None` once the reply is over.
    events: Option<mpsc::Sender<TtsEvent>>,
    /// The phrases that are not done, oldest first.
    phrases: VecDeque<Phrase>,
    context: Option<Context>,
    to_cancel: Vec<String>,
    /// PCM that is not passed on yet: half a sample, or audio that came between two phrases.
    pcm: Vec<u8>,
    /// Phrases have been sent again, and no audio has come since.
    retried: bool,
}

struct Context {
    id: String,
    last_audio: Option<Instant>,
    last_flush: Option<u64>,
    /// We have said that no more text follows.
    closed: bool,
}

struct Phrase {
    text: String,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// It has no words, so it is never sent.
    Mute,
    Unsent,
    Sent,
    /// A `flush_done` came with no audio before it: most likely an unasked one, but perhaps this phrase's.
    MaybeFlushed,
    Sounding,
}

impl Reply {
    pub fn new(service: Arc<Service>) -> (Self, Utterance) {
        let (phrases, input) = mpsc::channel(Utterance::PHRASE_QUEUE);
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let reply = Self {
            service,
            input,
            input_ended: false,
            events: Some(sender),
            phrases: VecDeque::new(),
            context: None,
            to_cancel: Vec::new(),
            pcm: Vec::new(),
            retried: false,
        };
        (reply, Utterance { phrases, events })
    }

    pub fn is_over(&self) -> bool {
        self.events.is_none()
    }

    /// Whether it has phrases that need the service.
    pub fn is_waiting(&self) -> bool {
        !self.phrases.is_empty()
    }

    pub fn owns(&self, context_id: &str) -> bool {
        self.context.as_ref().is_some_and(|context| context.id == context_id)
    }

    /// Waits for a phrase, the end of the phrases, or a cancel. It is safe to cancel.
    pub async fn take_input(&mut self) {
        let Some(events) = self.events.clone() else { return };
        tokio::select! {
            biased;
            () = events.closed() => self.end(),
            text = self.input.recv(), if !self.input_ended && self.phrases.len() < Utterance::PHRASE_QUEUE => {
                self.input_ended = text.is_none();
                text.into_iter().for_each(|text| self.add(text));
                self.settle();
            }
        }
    }

    /// What is to be sent now.
    pub fn requests(&mut self, settings: &Value) -> Vec<Value> {
        let mut requests: Vec<_> =
            self.to_cancel.drain(..).map(|id| json!({"context_id": id, "cancel": true})).collect();
        let request = |context: &Context, transcript: String| {
            let mut request = settings.clone();
            request["context_id"] = context.id.as_str().into();
            // Pieces are joined as they are sent.
            request["transcript"] = transcript.into();
            request["continue"] = (!context.closed).into();
            request["flush"] = (!context.closed).into();
            request
        };
        for phrase in self.phrases.iter_mut().filter(|phrase| phrase.progress == Progress::Unsent) {
            let id = || uuid::Uuid::new_v4().to_string();
            let context = self.context.get_or_insert_with(|| Context {
                id: id(),
                last_audio: None,
                last_flush: None,
                closed: false,
            });
            requests.push(request(context, format!("{} ", phrase.text.trim())));
            phrase.progress = Progress::Sent;
        }
        if let Some(context) = self.context.as_mut().filter(|context| self.input_ended && !context.closed) {
            context.closed = true;
            requests.push(request(context, String::new()));
        }
        requests
    }

    /// Takes a message for this reply's context.
    pub fn hear(&mut self, message: &Value) {
        match message["type"].as_str() {
            Some("chunk") => self.chunk(message),
            Some("flush_done") => self.flush_done(message["flush_id"].as_u64()),
            Some("done") => self.context_done(),
            Some("error") => {
                let error = self.service.reported(message);
                // A context that has spoken was valid, so it has probably expired.
                let has_spoken = self.context.as_ref().is_some_and(|context| context.last_audio.is_some());
                if !(has_spoken && self.start_again()) {
                    self.fail(error);
                }
            }
            _ => {}
        }
        self.settle();
    }

    pub fn lose_socket(&mut self, error: &ProviderError) {
        self.context = None;
        if error.kind == FailureKind::Garbled && self.is_waiting() || !self.start_again() {
            self.fail(error.clone());
        }
    }

    pub fn fail(&mut self, error: ProviderError) {
        if let Some(events) = &self.events {
            let _ = events.try_send(TtsEvent::Failed(error));
        }
        self.end();
    }

    fn add(&mut self, text: String) {
        let expired = |context: &mut Context| context.last_audio.is_some_and(|at| at.elapsed() > CONTEXT_LIFE);
        if self.phrases.is_empty() {
            self.context.take_if(expired);
        }
        let progress = if text.contains(char::is_alphanumeric) { Progress::Unsent } else { Progress::Mute };
        self.phrases.push_back(Phrase { text, progress });
    }

    fn chunk(&mut self, message: &Value) {
        let Some(bytes) = message["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok()) else {
            return self.fail(self.service.garbled("audio that is not base64"));
        };
        if self.pcm.len() > MAX_MESSAGE {
            return self.fail(self.service.garbled("audio for no phrase"));
        }
        self.pcm.extend(bytes);
        let (Some(context), Some(phrase), 2..) = (&mut self.context, self.phrases.front_mut(), self.pcm.len()) else {
            return;
        };
        (context.last_audio, phrase.progress, self.retried) = (Some(Instant::now()), Progress::Sounding, false);
        let samples: Vec<_> = self.pcm.as_chunks().0.iter().copied().map(i16::from_le_bytes).collect();
        self.pcm.drain(..samples.len() * 2);
        self.report(TtsEvent::Audio(samples));
    }

    fn flush_done(&mut self, id: Option<u64>) {
        let Some(context) = &mut self.context else { return };
        let repeated = id.is_some() && id <= context.last_flush;
        context.last_flush = context.last_flush.max(id);
        // The last phrase ends with its context, so that an unasked flush cannot cut it short.
        let is_last = context.closed && self.phrases.len() == 1;
        match self.phrases.front_mut().filter(|_| !repeated) {
            Some(phrase) if phrase.progress != Progress::Sounding => phrase.progress = Progress::MaybeFlushed,
            Some(_) if !is_last => self.phrase_done(),
            _ => {}
        }
    }

    fn context_done(&mut self) {
        // It expired as our next phrase was on its way.
        if self.phrases.front().is_some_and(|phrase| phrase.progress == Progress::Sent) {
            if !self.start_again() {
                self.fail(self.service.error(FailureKind::Unavailable, "a phrase came back with no audio"));
            }
            return;
        }
        self.context = None;
        while self.is_waiting() {
            self.phrase_done();
        }
    }

    /// Leaves the context, and sends what is waiting to a new one. It cannot once a phrase is partly spoken.
    fn start_again(&mut self) -> bool {
        if self.phrases.front().is_some_and(|phrase| self.retried || phrase.progress == Progress::Sounding) {
            return false;
        }
        self.retried = self.is_waiting();
        self.to_cancel.extend(self.context.take().map(|context| context.id));
        self.pcm.clear();
        for phrase in self.phrases.iter_mut().filter(|phrase| phrase.progress != Progress::Mute) {
            phrase.progress = Progress::Unsent;
        }
        true
    }

    fn phrase_done(&mut self) {
        self.phrases.pop_front();
        self.report(TtsEvent::PhraseDone);
    }

    /// Passes over phrases with no words, and ends the reply after its last phrase.
    fn settle(&mut self) {
        while self.phrases.front().is_some_and(|phrase| phrase.progress == Progress::Mute) {
            self.phrase_done();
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
        self.events = None;
        self.phrases.clear();
        self.to_cancel.extend(self.context.take().map(|context| context.id));
    }
}
