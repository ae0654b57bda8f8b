//! The LLM's part of an attempt: the `dispatch` and `ttft` ceilings, the race and the hard timeout.

use std::time::Duration;

use crate::race::{Race, Succession, longest_gap};
use crate::speech::Diction;
use crate::step::{Step, Tally};
use crate::{
    Action, AttemptId, CeilingAction, Input, Interval, Moment, Said, Sequel, Settings, Source, StageTiming, TurnId,
    WriterEvent,
};

#[derive(Clone, Debug, PartialEq)]
enum State {
    Open,
    Whole,
    Failed,
}

/// What an attempt answers.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) turn: TurnId,
    pub(crate) conversation: Vec<Said>,
    pub(crate) input: Input,
}

/// Whether the attempt's tools may write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leave {
    NotAsked,
    Wanted,
    Given,
}

pub(super) enum Text {
    Diction(Diction),
    Token(String),
    Sentences(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Writing {
    question: Question,
    attempt: AttemptId,
    race: Race,
    state: State,
    asked: Moment,
    /// Cleared when the optional steps end or are skipped.
    preparing: bool,
    written: Option<Moment>,
    may_race: bool,
    last_progress: Moment,
    dispatch_action: Option<CeilingAction>,
    ttft_action: Option<CeilingAction>,
    /// What the tool that is running adds to the hard timeout.
    grace: Duration,
    /// The model has begun and owes more: the next token, or its answer to a tool's result.
    owes_more: bool,
    /// The reply has passed the gate, so no other model can write it.
    pub(crate) is_playing: bool,
    /// When it first turned to a tool.
    pub(crate) working_since: Option<Moment>,
    pub(crate) leave: Leave,
    pub(crate) source: Source,
    pub(crate) sequel: Option<Sequel>,
    pub(crate) keys: Option<String>,
    pub(crate) first_token: Option<Moment>,
    pub(crate) tokens: u32,
}

impl Writing {
    pub(super) fn start(question: Question, attempt: AttemptId, place: usize, step: &mut Step) -> Self {
        step.tally.llm.requests += 1;
        let writing = Self::new(question, attempt, place, step);
        writing.ask(writing.lane(), step);
        writing
    }

    /// Text that is known already, so that nobody is asked.
    pub(super) fn given(turn: TurnId, attempt: AttemptId, step: &Step) -> Self {
        let unasked = Self::new(Question { turn, conversation: Vec::new(), input: Input::default() }, attempt, 0, step);
        Self { state: State::Whole, first_token: Some(step.now), ..unasked }
    }

    fn new(question: Question, attempt: AttemptId, place: usize, step: &Step) -> Self {
        let race = Race::start(&step.settings.llm, &step.tally.llm, place);
        let lane = race.lane();
        Self {
            question,
            attempt,
            race,
            state: State::Open,
            asked: step.now,
            preparing: true,
            written: None,
            may_race: true,
            last_progress: step.now,
            dispatch_action: None,
            ttft_action: (lane > 0).then_some(CeilingAction::FailedOver),
            grace: Duration::ZERO,
            owes_more: false,
            is_playing: false,
            working_since: None,
            leave: Leave::NotAsked,
            source: Source::Llm,
            sequel: None,
            keys: None,
            first_token: None,
            tokens: 0,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(super) fn is_whole(&self) -> bool {
        self.state == State::Whole
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state == State::Failed
    }

    pub(crate) fn lane(&self) -> usize {
        self.race.lane()
    }

    /// The place in the lineup at which a fresh attempt could be made, after this one broke off.
    pub(crate) fn untried_place(&self) -> Option<usize> {
        self.race.untried_place()
    }

    /// Returns the event's text, if it is part of the reply.
    pub(super) fn on_event(&mut self, lane: usize, event: WriterEvent, step: &mut Step) -> Option<Text> {
        if !self.is_open() || !self.race.running().contains(&lane) {
            return None;
        }
        match event {
            WriterEvent::Prepared if self.race.is_won() => {
                (self.last_progress, self.grace, self.owes_more) = (step.now, Duration::ZERO, true);
            }
            WriterEvent::Prepared => self.preparing = false,
            WriterEvent::RequestWritten(at) => _ = self.written.get_or_insert(at.clamp(self.asked, step.now)),
            WriterEvent::Text(token) => {
                self.progress(lane, step);
                self.first_token.get_or_insert(step.now);
                self.written.get_or_insert(step.now);
                (self.tokens, self.owes_more) = (self.tokens + 1, true);
                return Some(Text::Token(token));
            }
            WriterEvent::Sentences(text) => {
                self.progress(lane, step);
                self.first_token.get_or_insert(step.now);
                return Some(Text::Sentences(text));
            }
            WriterEvent::Keys(keys) => {
                self.progress(lane, step);
                self.first_token.get_or_insert(step.now);
                self.keys = Some(keys);
            }
            WriterEvent::Diction(diction) => return Some(Text::Diction(diction)),
            WriterEvent::Source(source) => self.source = source,
            WriterEvent::Then(sequel) => self.sequel = Some(sequel),
            WriterEvent::Working(at_most) => self.turn_to_a_tool(lane, at_most, step),
            WriterEvent::WantsToWrite => {
                self.turn_to_a_tool(lane, Duration::ZERO, step);
                if std::mem::replace(&mut self.leave, Leave::Wanted) == Leave::Given {
                    self.give_leave(step);
                }
            }
            WriterEvent::Finished if self.first_token.is_some() => self.state = State::Whole,
            WriterEvent::Finished | WriterEvent::Failed => self.fail(lane, step),
        }
        None
    }

    /// The first lane to say or do anything wins the race, so that no two run tools.
    fn progress(&mut self, lane: usize, step: &mut Step) {
        for loser in self.race.settle(lane, &mut step.tally.llm) {
            step.act(Action::StopWriter(self.attempt, loser));
        }
        self.ttft_action = self.race.outcome().or(self.ttft_action);
        (self.last_progress, self.grace) = (step.now, Duration::ZERO);
        (self.may_race, self.preparing, self.owes_more) = (false, false, false);
    }

    fn turn_to_a_tool(&mut self, lane: usize, at_most: Duration, step: &mut Step) {
        self.progress(lane, step);
        self.working_since.get_or_insert(step.now);
        self.grace = at_most;
    }

    pub(crate) fn give_leave(&mut self, step: &mut Step) {
        (self.leave, self.last_progress) = (Leave::Given, step.now);
        step.act(Action::MayWrite(self.attempt, self.lane()));
    }

    pub(crate) fn wants_to_write(&self) -> bool {
        self.is_open() && self.leave == Leave::Wanted
    }

    pub(super) fn advance(&mut self, step: &mut Step) {
        if step.is_due(self.dispatch_deadline(step.settings)) {
            self.preparing = false;
            self.dispatch_action = Some(CeilingAction::SkippedOptional);
            step.act(Action::SkipOptional(self.attempt));
        }
        if step.is_due(self.race_deadline(step.settings, step.tally)) {
            self.may_race = false;
            if let Some(lane) = self.race.challenge(&step.settings.llm) {
                self.ask(lane, step);
            }
        }
        if step.is_due(self.timeout(step.settings)) {
            for lane in self.race.running().to_vec() {
                self.fail(lane, step);
            }
        }
    }

    pub(super) fn next_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        let deadlines = [self.dispatch_deadline(settings), self.race_deadline(settings, tally), self.timeout(settings)];
        deadlines.into_iter().flatten().min()
    }

    fn dispatch_deadline(&self, settings: &Settings) -> Option<Moment> {
        (self.is_open() && self.preparing && self.written.is_none()).then(|| self.asked + settings.budget.dispatch)
    }

    /// A request that cannot even be written is raced as if it had been written at its ceiling.
    fn race_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        let from = self.written.unwrap_or(self.asked + settings.budget.dispatch);
        let waiting = self.is_open() && self.may_race && self.first_token.is_none();
        waiting.then(|| from + tally.llm.patience(settings.budget.ttft))
    }

    fn timeout(&self, settings: &Settings) -> Option<Moment> {
        let mut patience = self.grace + settings.llm.timeout;
        if self.owes_more && !self.is_playing && self.race.next_challenger(&settings.llm).is_some() {
            patience = patience.min(longest_gap(settings.budget.ttft));
        }
        self.is_open().then(|| self.last_progress + patience)
    }

    fn fail(&mut self, lane: usize, step: &mut Step) {
        step.act(Action::StopWriter(self.attempt, lane));
        // Another model cannot finish a sentence that this one began.
        if self.first_token.is_some() {
            self.state = State::Failed;
            return;
        }
        match self.race.fail(lane) {
            Succession::Nothing => {}
            Succession::RaceAgain => self.may_race = true,
            Succession::TakeOver(next) => {
                self.ttft_action = Some(CeilingAction::FailedOver);
                (self.last_progress, self.owes_more) = (step.now, false);
                self.leave = if self.leave == Leave::Given { Leave::Given } else { Leave::NotAsked };
                self.ask(next, step);
            }
            Succession::Exhausted => self.state = State::Failed,
        }
    }

    fn ask(&self, lane: usize, step: &mut Step) {
        let (turn, attempt) = (self.question.turn, self.attempt);
        let (conversation, input) = (self.question.conversation.clone(), self.question.input.clone());
        step.act(Action::Ask { turn, attempt, lane, conversation, input });
    }

    pub(super) fn stream(&self, started: Moment) -> Interval {
        Interval::new(self.written.unwrap_or(started), self.last_progress)
    }

    pub(super) fn stages(&self, started: Moment, now: Moment) -> [StageTiming; 2] {
        let lane = self.lane();
        let dispatch = Some(Interval::new(started, self.written.or(self.first_token).unwrap_or(now)));
        // A reply that no model wrote went without nothing.
        let action = self.dispatch_action.filter(|_| self.written.is_some() || self.first_token.is_none());
        let ttft = self.written.map(|written| Interval::new(written, self.first_token.unwrap_or(now)));
        [
            StageTiming { interval: dispatch, action, lane },
            StageTiming { interval: ttft, action: self.ttft_action.filter(|_| ttft.is_some()), lane },
        ]
    }
}
