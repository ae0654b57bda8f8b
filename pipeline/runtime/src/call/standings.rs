//! Tells the agent's breakers how this call's requests went, and the call what the breakers have decided.

use antiphon_core::{Action, AttemptId, Event, Moment, Outcome, Stage, Stopwatch, Trial, WriterEvent};

use super::Running;
use crate::Agent;
use crate::health::PROVIDED;

pub(super) struct Standings {
    stopwatch: Stopwatch,
    /// The version of the agent's health, and the recogniser that was live, when the engine was last told.
    told: Option<(u64, usize)>,
    preferred_recogniser: usize,
    /// The latest attempt that opened with a sentence which needed no voicing.
    prevoiced: Option<AttemptId>,
    /// The engine is acting on a timer, so a provider that fails now has no error of its own to log.
    at_a_deadline: bool,
}

impl Standings {
    pub(super) fn new(agent: &Agent) -> Self {
        Self {
            stopwatch: Stopwatch::new(agent.file.stt.timeout),
            told: None,
            preferred_recogniser: 0,
            prevoiced: None,
            at_a_deadline: false,
        }
    }
}

impl Running {
    pub(super) fn follow_the_breakers(&mut self) {
        let health = self.agent.health();
        let state = Some((health.version(), self.ears.live_lane()));
        if std::mem::replace(&mut self.standings.told, state) == state {
            return;
        }
        for stage in PROVIDED {
            let mut standing = health.standing(stage);
            if let (Stage::Stt, Some(&best)) = (stage, standing.lineup.first()) {
                if std::mem::replace(&mut self.standings.preferred_recogniser, best) != best {
                    self.ears.prefer(best);
                }
                // Only the lane that has the audio can be asked first.
                standing.lineup.sort_by_key(|&lane| lane != self.ears.live_lane());
            }
            self.conversation.set_standing(stage, standing);
        }
    }

    pub(super) fn time_event(&mut self, now: Moment, event: &Event) {
        match *event {
            Event::Writer(attempt, lane, WriterEvent::RequestWritten(_)) => {
                self.journal.accounts.on_request(attempt, lane)
            }
            Event::Writer(attempt, lane, WriterEvent::Text(_)) => self.journal.accounts.on_token(attempt, lane),
            _ => {}
        }
        self.standings.at_a_deadline = matches!(event, Event::Deadline);
        self.standings.stopwatch.on_event(now, event);
        self.report_trials();
    }

    pub(super) fn time_action(&mut self, now: Moment, action: &Action) {
        if let Action::Speak(attempt, lane, text) = action {
            if *lane == 0 && self.voices.phrase_book().is_some_and(|book| book.has(text)) {
                self.standings.prevoiced = Some(*attempt);
                return;
            }
            self.journal.accounts.on_phrase(*attempt, *lane, text);
        }
        self.standings.stopwatch.on_action(now, action, self.ears.live_lane());
        self.report_trials();
    }

    pub(super) fn is_prevoiced(&self, attempt: AttemptId) -> bool {
        self.standings.prevoiced == Some(attempt)
    }

    pub(super) fn on_recogniser_failed(&mut self, lane: usize) {
        self.standings.stopwatch.on_recogniser_failed(lane);
        self.report_trials();
    }

    fn report_trials(&mut self) {
        for trial in self.standings.stopwatch.trials() {
            let Trial { stage, attempt, lane, outcome } = trial;
            let stamps = attempt.filter(|_| stage == Stage::Ttft).and_then(|it| self.journal.accounts.stamps(it, lane));
            let is_prevoiced = (stage, attempt) == (Stage::Tts, self.standings.prevoiced);
            if stamps.is_some_and(|it| it.withheld()) || (is_prevoiced && matches!(outcome, Outcome::FirstByte(_))) {
                continue;
            }
            let went_silent = self.standings.at_a_deadline && outcome == Outcome::Failed && stage != Stage::Stt;
            if let Some(provider) = self.agent.provider(stage, lane).filter(|_| went_silent) {
                tracing::warn!("{}: it went silent, and its request was given up", provider.name);
            }
            if stamps.is_none_or(|stamps| stamps.small_model().is_none()) {
                self.agent.health().record(trial);
            }
            self.journal.accounts.on_trial(trial);
        }
    }
}
