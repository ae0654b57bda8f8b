//! One reply. What the caller said changes the state, and then the flow runs on until it has a question.

mod acting;
mod answering;
mod asking;
mod branching;
mod briefing;
mod correcting;
mod encores;
mod insight;
mod keys;
mod language;
mod missing;
mod model;
mod people;
mod questions;
mod stepping;
mod topics;

use antiphon_agent::Template;
use antiphon_agent::script::{Flow, Script, Step};

use crate::frame::{Frame, Progress};
use crate::scene::Scene;
use crate::state::{Insight, Pending};
use crate::values::Values;
use crate::{Input, Link, Reply, Responder, Sequel, Source, State};

/// Of longer words, rules and flows read only this much.
const MAX_CHARACTERS: usize = 2_000;

pub(crate) struct Turn<'a> {
    responder: &'a Responder,
    script: &'a Script,
    link: &'a dyn Link,
    scene: Scene,
    state: State,
    /// What the caller said.
    words: String,
    source: Source,
    /// Sentences that have not gone to the link yet.
    unsent: Vec<String>,
    /// All that a repeat should say.
    said: Vec<String>,
    /// A write has just ended, so what is said is news of it.
    reporting: bool,
    /// This reply began by repeating news that was not heard.
    restated: bool,
    /// The caller had asked for a moment.
    was_waiting: bool,
    /// What is asked if no flow is left.
    closing: Option<&'a str>,
    /// The reply is whole.
    over: bool,
    sequel: Option<Sequel>,
    failed: bool,
}

impl<'a> Turn<'a> {
    pub fn new(responder: &'a Responder, state: State, scene: Scene, link: &'a dyn Link) -> Self {
        let script = &responder.file.script;
        Self {
            responder,
            script,
            link,
            scene,
            was_waiting: state.waiting,
            state,
            words: String::new(),
            source: Source::Flow,
            unsent: Vec::new(),
            said: Vec::new(),
            reporting: false,
            restated: false,
            closing: (!script.flows.is_empty() || script.unmatched.is_some()).then_some(&script.phrases.anything_else),
            over: false,
            sequel: None,
            failed: false,
        }
    }

    pub async fn reply(mut self, input: Input) -> Reply {
        let (news, outcome) = (std::mem::take(&mut self.state.news), self.state.news_outcome.take());
        (self.state.waiting, self.state.outcome, self.state.transfer, self.state.keys) = (false, None, None, None);
        let flow = self.current().map(|(flow, _)| flow.name.clone());
        self.state.insight = Insight { flow, asked: self.state.step.clone(), ..Insight::default() };
        if std::mem::take(&mut self.state.reply_cut) && !news.is_empty() {
            self.say(&news);
            (self.restated, self.state.news) = (true, news);
            (self.state.outcome, self.state.news_outcome) = (outcome.clone(), outcome);
        }
        let pending = std::mem::take(&mut self.state.pending);
        let is_opening = input == Input::Opening;
        match input {
            Input::Words(words) => self.on_words(&words[..words.floor_char_boundary(MAX_CHARACTERS)], pending).await,
            Input::Keys(_) if pending == Pending::Resume || self.begin_opening_flow() => {}
            Input::Keys(keys) => self.on_keys(&keys, pending).await,
            Input::TransferFailed => self.on_transfer_failed(),
            Input::Opening => self.open_call().await,
            Input::Machine => self.leave_voicemail().await,
        }
        // A greeting alone is no turn: what the caller says next is still the first thing.
        let counts = !is_opening || !self.state.stack.is_empty();
        self.advance().await;
        self.flush().await;
        self.state.turns += u32::from(counts);
        self.finish()
    }

    fn finish(mut self) -> Reply {
        self.remember_row();
        if !self.state.news.is_empty() {
            self.state.old_news.clone_from(&self.state.news);
        }
        if !self.state.waiting {
            self.state.last_said = self.said.join(" ");
        }
        self.state.expectation = self.expectation();
        self.state.step = self.current().map(|_| self.name_of_step(self.frame().at));
        Reply { state: self.state, sequel: self.sequel, failed: self.failed }
    }

    fn say(&mut self, text: &str) {
        if self.reporting {
            self.state.news = format!("{} {text}", self.state.news).trim_start().into();
        }
        self.said.push(text.into());
        self.unsent.push(text.into());
    }

    /// Says something that a repeat should leave out.
    fn remark(&mut self, text: &str) {
        self.unsent.push(text.into());
    }

    fn say_filled(&mut self, template: Option<&Template>) {
        let text = template.map(|template| self.values().spoken(template));
        // A template may be one value, which is not there.
        if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
            self.say(text.trim());
        }
    }

    fn goodbye(&self) -> &'a str {
        if self.state.caller.outbound { &self.script.phrases.goodbye_out } else { &self.script.phrases.goodbye }
    }

    /// Ends the reply with a question that belongs to no step.
    fn prompt(&mut self, text: &str, pending: Pending) {
        self.reporting = false;
        self.say(text);
        (self.state.pending, self.over) = (pending, true);
    }

    async fn flush(&mut self) {
        for text in std::mem::take(&mut self.unsent) {
            self.link.source(self.source);
            self.link.say(&text).await;
        }
    }

    fn values(&self) -> Values<'_> {
        let frame = self.state.stack.last().map(|frame| (&self.script.flows[frame.flow], frame));
        Values { scene: &self.scene, given: &self.state.given, frame, extra: None }
    }

    /// The flow that speaks, and its step.
    fn current(&self) -> Option<(&'a Flow, &'a Step)> {
        let frame = self.state.stack.last()?;
        let flow = &self.script.flows[frame.flow];
        Some((flow, flow.steps.get(frame.at)?))
    }

    fn frame(&self) -> &Frame {
        self.state.stack.last().expect("only a step asks for its frame")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.state.stack.last_mut().expect("only a step asks for its frame")
    }

    fn progress(&mut self) -> &mut Progress {
        let frame = self.frame_mut();
        &mut frame.steps[frame.at]
    }
}
