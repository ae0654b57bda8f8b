//! The LLM's part of an attempt: the `dispatch` and `ttft` ceilings, the race and the hard timeout.

use crate::race::{Race, Succession};
use crate::step::{Step, Tally};
use crate::{Action, AttemptId, CeilingAction, Interval, Moment, Said, Settings, StageTiming, TurnId, WriterEvent};

#[derive(Debug, PartialEq)]
enum State {
    Open,
    Whole,
    Failed,
}

#[derive(Debug)]
pub(crate) struct Writing {
    turn: TurnId,
    attempt: AttemptId,
    conversation: Vec<Said>,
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
    pub(crate) first_token: Option<Moment>,
    pub(crate) tokens: u32,
}

impl Writing {
    pub(super) fn start(
        turn: TurnId,
        attempt: AttemptId,
        conversation: Vec<Said>,
        lane: usize,
        step: &mut Step,
    ) -> Self {
        step.tally.llm.requests += 1;
        let writing = Self {
            turn,
            attempt,
            conversation,
            race: Race::new(lane),
            state: State::Open,
            asked: step.now,
            preparing: true,
            written: None,
            may_race: true,
            last_progress: step.now,
            dispatch_action: None,
            ttft_action: (lane > 0).then_some(CeilingAction::FailedOver),
            first_token: None,
            tokens: 0,
        };
        writing.ask(lane, step);
        writing
    }

    pub(super) fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(super) fn is_whole(&self) -> bool {
        self.state == State::Whole
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state == State::Failed
    }

    pub(super) fn lane(&self) -> usize {
        self.race.lane()
    }

    /// The lane on which a fresh attempt could be made, after this one broke off.
    pub(crate) fn untried_lane(&self, settings: &Settings) -> Option<usize> {
        self.race.untried(&settings.llm).next()
    }

    /// Returns the event's token, if it is part of the reply.
    pub(super) fn on_event(&mut self, lane: usize, event: WriterEvent, step: &mut Step) -> Option<String> {
        if !self.is_open() || !self.race.running().contains(&lane) {
            return None;
        }
        match event {
            WriterEvent::Prepared => self.preparing = false,
            WriterEvent::RequestWritten(at) => _ = self.written.get_or_insert(at.clamp(self.asked, step.now)),
            WriterEvent::Text(token) => {
                if self.first_token.is_none() {
                    self.first_token = Some(step.now);
                    self.written.get_or_insert(step.now);
                    for loser in self.race.settle(lane, &mut step.tally.llm) {
                        step.act(Action::StopWriter(self.attempt, loser));
                    }
                    self.ttft_action = self.race.outcome().or(self.ttft_action);
                }
                self.tokens += 1;
                self.last_progress = step.now;
                return Some(token);
            }
            WriterEvent::Finished if self.first_token.is_some() => self.state = State::Whole,
            WriterEvent::Finished | WriterEvent::Failed => self.fail(lane, step),
        }
        None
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
        self.is_open().then(|| self.last_progress + settings.llm.timeout)
    }

    fn fail(&mut self, lane: usize, step: &mut Step) {
        step.act(Action::StopWriter(self.attempt, lane));
        // Another model cannot finish a sentence that this one began.
        if self.first_token.is_some() {
            self.state = State::Failed;
            return;
        }
        match self.race.fail(lane, &step.settings.llm) {
            Succession::Nothing => {}
            Succession::TakeOver(next) => {
                self.ttft_action = Some(CeilingAction::FailedOver);
                self.last_progress = step.now;
                self.ask(next, step);
            }
            Succession::Exhausted => self.state = State::Failed,
        }
    }

    fn ask(&self, lane: usize, step: &mut Step) {
        step.act(Action::Ask { turn: self.turn, attempt: self.attempt, lane, conversation: self.conversation.clone() });
    }

    pub(super) fn stream(&self, started: Moment) -> Interval {
        Interval::new(self.written.unwrap_or(started), self.last_progress)
    }

    pub(super) fn stages(&self, started: Moment, now: Moment) -> [StageTiming; 2] {
        let lane = self.lane();
        let dispatch = Some(Interval::new(started, self.written.unwrap_or(now)));
        let ttft = self.written.map(|written| Interval::new(written, self.first_token.unwrap_or(now)));
        [
            StageTiming { interval: dispatch, action: self.dispatch_action, lane },
            StageTiming { interval: ttft, action: self.ttft_action, lane },
        ]
    }
}
