//! What a call's session does about each command and event. It does no I/O: what is to be sent gathers in `out`.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::Message;

use super::context::{Context, Item, Kind};
use super::ear::Ear;
use super::response::{Listener, Response};
use super::wire::{Model, event, tidying};
use crate::hosted::listening::takes::Take;
use crate::{ChatRequest, FailureKind, ProviderError, Role, SttEvent, SttInput, SttSignal, Usage};

/// After this many in a turn, the model waits to be asked.
const MOST_EARLY_RESPONSES: u32 = 4;
/// How long a request made on earlier words, or on a standby's, waits for the session's own transcript.
const WAIT_FOR_TRANSCRIPT: Duration = Duration::from_millis(500);
/// A request that lacks a transcript's words is about to be replaced by one that has them.
const WAIT_FOR_REPLACEMENT: Duration = Duration::from_millis(100);
/// No response can begin until a cancelled one is done. Past this, the session is taken for dead.
const WAIT_FOR_CANCEL: Duration = Duration::from_secs(2);

pub(super) enum Command {
    Listen(Box<Ear>),
    Reply(ChatRequest, Listener),
    ReadAhead(Vec<crate::Message>),
    Expect(Option<ChatRequest>),
    Playing(bool),
    Cut(String, Duration),
}

struct Question {
    request: ChatRequest,
    listener: Listener,
    not_before: Option<Instant>,
    /// The response that answers it has begun.
    is_sent: bool,
    is_a_retry: bool,
}

pub(super) struct Session {
    pub model: Arc<Model>,
    pub rates: (SampleRate, Option<SampleRate>),
    pub ear: Option<Box<Ear>>,
    pub out: Vec<Message>,
    context: Context,
    question: Option<Question>,
    response: Option<Response>,
    responses: u32,
    /// The instructions and tools that the server has, and those that the next request is expected to bring.
    brief: Value,
    expected: Option<Value>,
    /// A take that the model is to answer unasked, as soon as it is free to.
    early: Option<Take>,
    early_responses: u32,
    /// The server has been told the conversation so far.
    is_caught_up: bool,
    is_accepted: bool,
    playing: bool,
    unbilled: Usage,
}

impl Session {
    pub fn new(model: Arc<Model>, heard: SampleRate, spoken: Option<SampleRate>) -> Self {
        Self {
            model,
            rates: (heard, spoken),
            ear: None,
            out: Vec::new(),
            context: Context::default(),
            question: None,
            response: None,
            responses: 0,
            brief: Value::Null,
            expected: None,
            early: None,
            early_responses: 0,
            is_caught_up: true,
            is_accepted: false,
            playing: false,
            unbilled: Usage::default(),
        }
    }

    pub fn has_work(&self) -> bool {
        self.ear.is_some() || self.question.is_some()
    }

    pub fn listener(&self) -> Option<&Listener> {
        self.question.as_ref().map(|question| &question.listener)
    }

    pub fn on_command(&mut self, command: Command) {
        match command {
            Command::Listen(ear) => self.ear = Some(ear),
            Command::Reply(request, listener) => {
                self.drop_question();
                let waits = request.rounds.is_empty() && self.ear.as_ref().is_some_and(|ear| ear.awaits_a_final());
                let not_before = waits.then(|| Instant::now() + WAIT_FOR_TRANSCRIPT);
                self.question = Some(Question { request, listener, not_before, is_sent: false, is_a_retry: false });
            }
            Command::ReadAhead(messages) => {
                // Words that are still being said will come as audio.
                let is_between_turns = messages.last().is_none_or(|message| message.role != Role::User);
                if is_between_turns && self.response.is_none() && self.question.is_none() {
                    let is_open = |item: &Item| item.take.zip(self.ear.as_ref()).is_some_and(|(t, ear)| ear.is_open(t));
                    self.context.reconcile(&messages, &[], is_open, |_| false, &mut self.out);
                    self.is_caught_up = true;
                }
            }
            Command::Expect(request) => {
                self.expected = request.map(|request| self.model.brief(&request, self.rates.1.is_some()));
            }
            Command::Playing(playing) => self.playing = playing,
            Command::Cut(item, heard) => {
                self.drop_question();
                self.context.cut(&item, heard, &mut self.out);
            }
        }
    }

    pub fn on_input(&mut self, input: &SttInput) {
        if matches!(input, SttInput::SpeechBegan(_) | SttInput::Settled(_)) {
            self.drop_early_response();
        }
        if matches!(input, SttInput::Settled(_)) {
            self.early_responses = 0;
        }
        let Some(ear) = &mut self.ear else { return };
        if let Some(take) = ear.hear(input, self.playing, &mut self.out).filter(|take| take.is_final) {
            ear.report(SttEvent::Signal(SttSignal::FinalizeSent(std::time::Instant::now())));
            let is_worth_it = !self.playing && self.is_caught_up && self.early_responses < MOST_EARLY_RESPONSES;
            self.early = (is_worth_it && matches!(input, SttInput::Finalize)).then_some(take);
        }
    }

    /// An error ends the connection.
    pub fn on_event(&mut self, event: &Value) -> Result<(), ProviderError> {
        let (service, item) = (&self.model.service, event["item_id"].as_str().unwrap_or_default());
        match event["type"].as_str().unwrap_or_default() {
            "session.updated" => self.is_accepted = true,
            "error" if event["error"]["code"] == "conversation_already_has_active_response" => {
                // The request is made again once that response is done.
                self.question.iter_mut().for_each(|question| question.is_sent = false);
                self.cancel();
            }
            "error" => {
                let Some(mut error) = self.model.failure(event) else { return Ok(()) };
                // Once the key and the settings have been accepted, a new session may well do better.
                error.kind = if self.is_accepted { FailureKind::Unavailable } else { error.kind };
                return Err(error);
            }
            "input_audio_buffer.committed" => {
                let take = self.ear.as_mut().and_then(|ear| ear.on_committed(item));
                self.context.item(Item::new(item, Kind::Caller, take, None));
            }
            "conversation.item.input_audio_transcription.completed" => {
                let text = event["transcript"].as_str().ok_or_else(|| service.garbled("a transcript with no text"))?;
                self.on_transcript(item, text.trim());
            }
            "conversation.item.input_audio_transcription.failed" => {
                if self.ear.as_ref().is_some_and(|ear| ear.awaits(item)) {
                    // The fault is of this audio, not of the settings.
                    let mut error = service.reported(&event["error"]);
                    error.kind = FailureKind::Unavailable;
                    return Err(error);
                }
            }
            _ => {
                if let Some(response) = self.response.as_mut().filter(|response| !response.is_over) {
                    response.on_event(service, event, &mut self.context, &mut self.unbilled)?;
                }
            }
        }
        Ok(())
    }

    pub fn deadline(&self) -> Option<Instant> {
        let cancel = self.response.as_ref().and_then(|response| response.cancelled).map(|at| at + WAIT_FOR_CANCEL);
        cancel.into_iter().chain(self.question.as_ref().and_then(|question| question.not_before)).min()
    }

    /// Does whatever the state now calls for. An error ends the connection.
    pub fn advance(&mut self) -> Result<(), ProviderError> {
        let now = Instant::now();
        if let Some(question) = &mut self.question {
            question.not_before.take_if(|at| *at <= now);
        }
        self.clear_away();
        if self.question.as_ref().is_some_and(|question| !question.is_sent && question.not_before.is_none()) {
            self.answer();
            self.clear_away();
        }
        match &self.response {
            Some(Response { cancelled: Some(at), .. }) if *at + WAIT_FOR_CANCEL <= now => {
                return Err(self.model.service.error(FailureKind::Unavailable, "it did not stop a response"));
            }
            Some(_) => {}
            None => self.answer_early(),
        }
        Ok(())
    }

    /// Nobody is listening to the reply any more.
    pub fn drop_question(&mut self) {
        if self.question.take().is_some_and(|question| question.is_sent) {
            self.cancel();
        }
    }

    /// The server's conversation is lost with the connection. A request that has had nothing yet gets one more try.
    pub fn on_loss(&mut self, error: &ProviderError, may_retry: bool) {
        self.ear.take().inspect(|ear| ear.report(SttEvent::Failed(error.clone())));
        let has_output =
            self.response.take().is_some_and(|response| response.has_output && response.cancelled.is_none());
        match self.question.take() {
            Some(question)
                if may_retry && error.kind == FailureKind::Unavailable && !has_output && !question.is_a_retry =>
            {
                self.question = Some(Question { not_before: None, is_sent: false, is_a_retry: true, ..question });
            }
            Some(question) => question.listener.fail(error.clone()),
            None => {}
        }
        (self.context, self.brief, self.early, self.is_caught_up) = (Context::default(), Value::Null, None, false);
        self.is_accepted = false;
        self.out.clear();
    }

    fn on_transcript(&mut self, id: &str, text: &str) {
        let Some(ear) = &mut self.ear else { return };
        let was_awaited = ear.awaits(id);
        ear.on_transcript(id, text);
        self.context.find(id).into_iter().for_each(|item| item.text = Some(text.into()));
        let is_idle = |item: &Item| text.is_empty() || item.take.is_some_and(|take| ear.is_replaced(take));
        self.context.delete(|item| item.id == id && is_idle(item), &mut self.out);
        if was_awaited && let Some(Question { request, not_before: Some(at), .. }) = &mut self.question {
            let has_the_words = request.messages.last().is_some_and(|message| message.text.contains(text));
            *at = Instant::now() + if has_the_words { Duration::ZERO } else { WAIT_FOR_REPLACEMENT };
        }
        if was_awaited && text.is_empty() {
            self.drop_early_response();
        }
    }

    /// An early response that is over is kept, for the request that may come.
    fn clear_away(&mut self) {
        let over =
            |response: &mut Response| response.is_over && (response.listener.is_some() || response.cancelled.is_some());
        if self.response.take_if(over).is_some_and(|response| response.cancelled.is_none()) {
            self.question = None;
        }
    }

    fn answer(&mut self) {
        let Some(question) = &mut self.question else { return };
        if self.response.as_ref().is_some_and(|response| response.cancelled.is_some()) {
            return;
        }
        let (ear, request, edits) = (self.ear.as_ref(), &question.request, self.out.len());
        let early = self.response.as_ref().map(|response| response.number);
        let audio = |item: &Item| ear.zip(item.take).filter(|_| item.kind == Kind::Caller);
        self.context.delete(|item| audio(item).is_some_and(|(ear, take)| ear.is_replaced(take)), &mut self.out);
        let is_open = |item: &Item| audio(item).is_some_and(|(ear, take)| ear.is_open(take));
        let is_early = |item: &Item| early.is_some() && item.response == early;
        let spared = |item: &Item| is_early(item) || ear.is_some_and(|ear| ear.awaits(&item.id));
        self.context.reconcile(&request.messages, &request.rounds, spared, is_open, &mut self.out);
        (self.is_caught_up, self.early) = (true, None);
        let brief = self.model.brief(request, self.rates.1.is_some());
        if early.is_some() && (self.out.len() > edits || brief != self.brief) {
            self.cancel();
            self.clear_away();
            return self.answer();
        }
        question.is_sent = true;
        let listener = question.listener.clone();
        if early.is_none() {
            self.respond(brief, ear.and_then(|ear| ear.latest));
        }
        self.response.iter_mut().for_each(|response| response.adopt(listener.clone(), &mut self.unbilled));
    }

    fn answer_early(&mut self) {
        let (Some(take), Some(brief), Some(ear)) = (self.early.take(), &self.expected, &self.ear) else { return };
        let is_stale = |item: &Item| {
            let open = item.take.filter(|&take| ear.is_open(take));
            open.is_some_and(|take| item.kind != Kind::Caller || ear.is_replaced(take))
        };
        self.context.delete(is_stale, &mut self.out);
        self.early_responses += 1;
        self.respond(brief.clone(), Some(take));
    }

    fn respond(&mut self, brief: Value, take: Option<Take>) {
        if brief != self.brief {
            self.out.push(event("session.update", json!({"session": brief})));
            self.brief = brief;
        }
        self.out.push(event("response.create", json!({})));
        self.responses += 1;
        self.response = Some(Response::new(self.responses, take, self.rates.1));
    }

    fn drop_early_response(&mut self) {
        self.early = None;
        if self.response.as_ref().is_some_and(|response| response.listener.is_none()) {
            self.cancel();
        }
    }

    fn cancel(&mut self) {
        if let Some(response) = self.response.as_mut().filter(|response| response.cancelled.is_none()) {
            response.cancelled = Some(Instant::now());
            if !response.is_over {
                self.out.push(tidying("response.cancel", json!({})));
            }
        }
    }
}
