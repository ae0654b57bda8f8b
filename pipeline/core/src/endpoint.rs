//! One pause in the caller's turn: whether it is the end, and how the transcript of what came before it is doing.

use std::time::Duration;

use crate::hearing::Coverage;
use crate::race::Race;
use crate::step::{Step, Tally};
use crate::words::Reading;
use crate::{Action, Budget, CeilingAction, Interval, Moment, Settings, StageTiming};

const HOLD_FOR_WORDS: Duration = Duration::from_millis(1_200);
const HOLD_FOR_DIGITS: Duration = Duration::from_secs(2);
/// The wait is at least this much longer than the pauses that this caller has gone on from.
const OVER_HABIT: Duration = Duration::from_millis(50);
/// A voice that fell by less than this, in decibels, may well go on; one that fell by more has most likely finished.
const TRAILING_OFF: std::ops::Range<f32> = 3.0..8.0;
/// How much of the `vad` ceiling such a voice is spared.
const MOST_SAVED_PERCENT: f32 = 35.0;

/// The wait for a whole answer to the open step, or for no words at all.
pub(crate) fn short_wait(budget: &Budget) -> Duration {
    budget.pause.max(budget.vad * 7 / 10)
}

/// The wait after words that read as finished. Recognisers put a full stop at any pause, so it goes by how many
/// decibels the voice trailed off, if that is known, and by the longest pause that the caller has gone on from.
pub(crate) fn wait_when_finished(fade: Option<f32>, habit: Duration, budget: &Budget) -> Duration {
    let by_voice = fade.map_or(short_wait(budget), |fade| {
        let sureness = (fade - TRAILING_OFF.start) / (TRAILING_OFF.end - TRAILING_OFF.start);
        budget.vad - budget.vad * (MOST_SAVED_PERCENT * sureness.clamp(0.0, 1.0)) as u32 / 100
    });
    by_voice.max(budget.pause).max(habit + OVER_HABIT)
}

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    /// The last speech sample, key or message.
    pub(crate) last: Moment,
    /// When the pause was noticed.
    pub(crate) noticed: Moment,
    /// When the turn may be committed, by the evidence so far.
    due: Moment,
    pub(crate) committed: Option<Moment>,
    vad_action: Option<CeilingAction>,
    /// `None` when there was no speech to transcribe.
    pub(crate) finalizing: Option<Finalizing>,
    pub(crate) budget_checked: bool,
}

impl Endpoint {
    pub(crate) fn new(last: Moment, finalizing: Option<Finalizing>, step: &Step) -> Self {
        let due = last + step.settings.budget.vad;
        Self { last, noticed: step.now, due, committed: None, vad_action: None, finalizing, budget_checked: false }
    }

    /// Commits, or takes a commit back. With no `reading`, the caller has sent a message and nothing is waited for.
    pub(crate) fn weigh(&mut self, reading: Option<Reading>, when_finished: Duration, step: &Step) {
        let budget = &step.settings.budget;
        let wait = match reading {
            None => Duration::ZERO,
            Some(Reading::Finished) => when_finished.min(budget.vad),
            Some(Reading::Unsure) => budget.vad,
            Some(Reading::Unfinished) => HOLD_FOR_WORDS.max(budget.vad),
            Some(Reading::UnfinishedDigits) => HOLD_FOR_DIGITS.max(budget.vad),
        };
        self.due = self.last + wait;
        if wait > budget.vad && step.now < self.due {
            self.committed = None;
            self.vad_action = (step.now >= self.last + budget.vad).then_some(CeilingAction::Held);
        } else if step.now >= self.due && self.committed.is_none() {
            self.committed = Some(step.now);
            self.vad_action = self.vad_action.or((wait >= budget.vad).then_some(CeilingAction::Committed));
        }
    }

    /// Leaves an acknowledgement's own first packet the time that any other gets.
    pub(crate) fn last_moment_to_cover(&self, budget: &Budget) -> Moment {
        self.last + budget.turn.saturating_sub(budget.rtp)
    }

    pub(crate) fn is_held(&self) -> bool {
        self.vad_action == Some(CeilingAction::Held)
    }

    pub(crate) fn next_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        let ceiling = self.last + settings.budget.vad;
        let commit = self.committed.is_none().then(|| if self.is_held() { self.due } else { self.due.min(ceiling) });
        commit.into_iter().chain(self.finalizing.as_ref().and_then(|stt| stt.next_deadline(settings, tally))).min()
    }

    /// Its `vad` and `stt` stages. One that never ended is shown up to `now`.
    pub(crate) fn stages(&self, now: Moment) -> [StageTiming; 2] {
        let silence = Interval::new(self.last, self.committed.unwrap_or(now));
        let vad = StageTiming { interval: Some(silence), action: self.vad_action, lane: 0 };
        [vad, self.finalizing.as_ref().map(|stt| stt.stage(now)).unwrap_or_default()]
    }
}

/// The wait for a final transcript: the `stt` ceiling, the race and the hard timeout.
#[derive(Clone, Debug)]
pub(crate) struct Finalizing {
    asked: Moment,
    race: Race,
    may_race: bool,
    pub(crate) past_ceiling: bool,
    pub(crate) timed_out: bool,
    pub(crate) used_partial: bool,
    covered: Option<Moment>,
    finished: Option<Moment>,
    lane: usize,
}

impl Finalizing {
    pub(crate) fn start(step: &mut Step) -> Self {
        step.tally.stt.requests += 1;
        step.act(Action::Finalize);
        Self {
            asked: step.now,
            race: Race::start(&step.settings.stt, &step.tally.stt, 0),
            may_race: true,
            past_ceiling: false,
            timed_out: false,
            used_partial: false,
            covered: None,
            finished: None,
            lane: 0,
        }
    }

    pub(crate) fn advance(&mut self, coverage: Coverage, lane: usize, step: &mut Step) {
        if self.finished.is_some() {
            return;
        }
        self.lane = lane;
        if coverage >= Coverage::Partial {
            self.covered.get_or_insert(step.now);
        }
        if coverage == Coverage::Final {
            self.finished = Some(step.now);
            self.race.settle(lane, &mut step.tally.stt);
            return;
        }
        let [ceiling, race, timeout] = self.deadlines(step.settings, step.tally);
        self.past_ceiling |= step.is_due(ceiling);
        self.timed_out |= step.is_due(timeout);
        if step.is_due(race) {
            self.may_race = false;
            if let Some(standby) = self.race.challenge(&step.settings.stt) {
                step.act(Action::RaceRecogniser(standby));
            }
        }
    }

    fn deadlines(&self, settings: &Settings, tally: &Tally) -> [Option<Moment>; 3] {
        [
            (!self.past_ceiling).then(|| self.asked + settings.budget.stt),
            self.may_race.then(|| self.asked + tally.stt.patience(settings.budget.stt)),
            (!self.timed_out).then(|| self.asked + settings.stt.timeout),
        ]
    }

    fn next_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        self.deadlines(settings, tally).into_iter().flatten().min().filter(|_| self.finished.is_none())
    }

    fn stage(&self, now: Moment) -> StageTiming {
        // A reply that plays on a partial has waited for the final until then, unless it never needed to.
        let end = self.finished.or(self.covered.filter(|_| !self.past_ceiling)).unwrap_or(now);
        let action = match self.race.outcome() {
            _ if self.timed_out && self.covered.is_none() => Some(CeilingAction::Failed),
            Some(CeilingAction::StandbyWon) => Some(CeilingAction::StandbyWon),
            _ if self.used_partial && self.past_ceiling => Some(CeilingAction::UsedPartial),
            None if self.lane > 0 => Some(CeilingAction::FailedOver),
            outcome => outcome,
        };
        StageTiming { interval: Some(Interval::new(self.asked, end)), action, lane: self.lane }
    }
}
