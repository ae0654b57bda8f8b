//! Starts attempts while the endpoint is still being decided, and lets one through once the turn is committed.

use std::time::Duration;

use super::State;
use crate::attempt::{Attempt, Question};
use crate::hearing::Coverage;
use crate::playback::StoredPlayback;
use crate::reply::Reply;
use crate::step::Step;
use crate::turn::Turn;
use crate::words::{Reading, plain_words};
use crate::{Loss, Moment, Settings, Stage, Stored};

/// After this many lost attempts in a turn, the next waits for the commit and for words that can be played on.
const MOST_SPECULATIVE_ATTEMPTS: usize = 8;
/// Sound this long is taken for speech when no recogniser has said whether it is.
pub(super) const SURELY_SPEECH: Duration = Duration::from_millis(300);

impl State {
    pub(super) fn prepare_answer(&mut self, step: &mut Step) {
        let Some(mut turn) = self.turn.take() else { return };
        self.steer_attempt(&mut turn, step);
        let committed = turn.endpoint.as_ref().is_some_and(|endpoint| endpoint.committed.is_some());
        if !committed {
            turn.stop_acknowledgement(step);
        } else if let Some(attempt) = &mut turn.attempt {
            attempt.commit(step);
        }
        let open = committed && if step.settings.writes { turn.is_transcribed() } else { turn.is_accounted_for() };
        match &turn.attempt {
            Some(attempt) if open && attempt.failure().is_some() => self.fall_back(turn, Stored::Apology, step),
            Some(attempt) if open && (attempt.voicing.first_sound().is_some() || attempt.only_presses_keys()) => {
                self.failures_in_a_row = 0;
                self.close_turn(&turn, step);
                self.begin(Reply::answer(turn, step));
            }
            None if open && was_not_heard(&turn) => self.fall_back(turn, Stored::NotHeard, step),
            _ => {
                self.turn = Some(turn);
                self.acknowledge(step);
            }
        }
    }

    fn steer_attempt(&mut self, turn: &mut Turn, step: &mut Step) {
        let message = turn.message();
        if let Some(attempt) = &mut turn.attempt {
            if plain_words(&attempt.text) != plain_words(&message) || message.is_empty() {
                turn.lose_attempt(Loss::TranscriptChanged, step);
            } else {
                attempt.advance(step);
                if attempt.failure() == Some(Stage::Ttft)
                    && let Some(place) = attempt.writing.untried_place()
                {
                    turn.writer = place;
                    turn.lose_attempt(Loss::Failed, step);
                }
            }
        }
        if turn.attempt.is_none() && self.is_worth_an_attempt(turn, step.settings) {
            let question =
                Question { turn: turn.id, conversation: self.history.followed_by(&message), input: turn.input() };
            turn.attempt = Some(Attempt::start(question, message, turn.writer, step));
            let on_partial = turn.coverage() != Coverage::Final;
            if let Some(finalizing) = turn.endpoint.as_mut().and_then(|endpoint| endpoint.finalizing.as_mut()) {
                finalizing.used_partial = on_partial;
            }
        }
    }

    fn is_worth_an_attempt(&self, turn: &Turn, settings: &Settings) -> bool {
        let Some(endpoint) = turn.endpoint.as_ref().filter(|_| !turn.is_empty()) else { return false };
        let committed = endpoint.committed.is_some();
        if self.shed_speculation || turn.lost.len() >= MOST_SPECULATIVE_ATTEMPTS {
            return committed && turn.is_accounted_for();
        }
        // Unfinished words will most likely go on, and a held turn leaves time enough to start at the ceiling.
        let unfinished = matches!(turn.reading(), Some(Reading::Unfinished | Reading::UnfinishedDigits));
        if unfinished && !endpoint.is_held() && !committed {
            return false;
        }
        let would_slow_the_stt = settings.stt.is_embedded(0) && settings.llm.is_embedded(turn.writer);
        let stt_is_late = turn.finalizing().is_some_and(|stt| stt.past_ceiling);
        turn.is_accounted_for() || (!would_slow_the_stt && (stt_is_late || turn.is_stable_and_finished()))
    }

    fn fall_back(&mut self, turn: Turn, line: Stored, step: &mut Step) {
        self.close_turn(&turn, step);
        self.apologise(turn, line, step);
    }

    fn close_turn(&mut self, turn: &Turn, step: &mut Step) {
        turn.settle(step);
        self.replies += 1;
        self.idle_prompted = false;
        self.habit = self.habit * 3 / 4;
    }

    pub(super) fn acknowledgement_deadline(&self, settings: &Settings) -> Option<Moment> {
        let endpoint = self.turn.as_ref().filter(|_| self.reply.is_none())?.endpoint.as_ref()?;
        (!endpoint.budget_checked).then(|| endpoint.last_moment_to_cover(&settings.budget))
    }

    fn acknowledge(&mut self, step: &mut Step) {
        let holds = step.is_due(self.holding_deadline(step.settings));
        if !holds && !step.is_due(self.acknowledgement_deadline(step.settings)) {
            return;
        }
        let Some(turn) = &mut self.turn else { return };
        let said_something = !turn.is_empty() || (!turn.is_transcribed() && turn.spoken() >= SURELY_SPEECH);
        let Some(endpoint) = &mut turn.endpoint else { return };
        endpoint.budget_checked = true;
        // After the first, they may be in at most half of the turns, and never in two running.
        let sparing = self
            .last_acknowledged
            .is_none_or(|last| last + 1 < self.replies && (self.acknowledgements + 1) * 2 <= self.replies + 1);
        let choices = step.settings.lines.acknowledgements();
        if holds || (said_something && sparing && choices > 0 && endpoint.committed.is_some() && !endpoint.is_held()) {
            let line = Stored::Acknowledgement(self.acknowledgements as usize % choices);
            turn.acknowledgement = StoredPlayback::start(line, step);
            self.acknowledgements += 1;
            self.last_acknowledged = Some(self.replies);
        }
    }
}

/// The caller spoke, and no recogniser said what, or that it was nothing.
pub(super) fn was_not_heard(turn: &Turn) -> bool {
    turn.is_empty() && turn.is_transcribed() && turn.coverage() == Coverage::Behind && turn.spoken() >= SURELY_SPEECH
}
