//! Ends calls that nobody is on, or that have gone on too long.

use std::time::Duration;

use super::State;
use super::barge_in::Overlap;
use crate::reply::Reply;
use crate::step::Step;
use crate::{Action, HangUpCause, Moment, Settings, Stored};

/// Sound that has just begun puts the idle prompt off until its words have had this long to come.
const TIME_FOR_WORDS: Duration = Duration::from_secs(4);
const TIME_TO_TYPE: Duration = Duration::from_secs(60);
/// For "hold on, let me find the card".
const TIME_TO_FETCH: Duration = Duration::from_secs(90);

impl State {
    /// Only words count as the caller being there: noise does not restart the wait.
    pub(super) fn idle_deadline(&self, settings: &Settings) -> Option<Moment> {
        if self.reply.is_some() || self.on_hold || self.closing || self.is_screening() {
            return None;
        }
        let fetches = self.waiting && !self.idle_prompted;
        let patience = [(fetches, TIME_TO_FETCH), (self.types, TIME_TO_TYPE)].into_iter().find(|(needed, _)| *needed);
        let deadline = self.idle_since + settings.idle_after?.max(patience.map_or(Duration::ZERO, |(_, time)| time));
        match &self.turn {
            None => Some(deadline),
            Some(turn) => turn.is_empty().then(|| deadline.max(turn.began.min(deadline) + TIME_FOR_WORDS)),
        }
    }

    pub(super) fn call_length_deadline(&self, settings: &Settings) -> Option<Moment> {
        (!self.closing).then_some(Moment(settings.max_call_length))
    }

    pub(super) fn watch_the_clock(&mut self, step: &mut Step) {
        if step.is_due(self.call_length_deadline(step.settings)) {
            self.abandon_everything(step);
            self.closing = true;
            self.say_goodbye(Stored::Goodbye, HangUpCause::TooLong, step);
        } else if step.is_due(self.idle_deadline(step.settings)) {
            self.idle_since = step.now;
            self.turn.iter_mut().for_each(|turn| turn.stop_acknowledgement(step));
            if std::mem::replace(&mut self.idle_prompted, true) {
                self.say_goodbye(Stored::Goodbye, HangUpCause::Idle, step);
            } else {
                self.reply = Reply::prompt(Stored::IdlePrompt, step);
            }
            if self.reply.is_some() && self.turn.is_some() {
                self.overlap = Overlap::Disregarded;
            }
        }
    }

    pub(super) fn say_goodbye(&mut self, line: Stored, cause: HangUpCause, step: &mut Step) {
        self.reply = Reply::prompt(line, step);
        match &mut self.reply {
            Some(reply) => reply.then_hang_up = Some(cause),
            None => self.hang_up(cause, step),
        }
    }

    pub(super) fn hang_up(&mut self, cause: HangUpCause, step: &mut Step) {
        self.abandon_everything(step);
        self.closing = true;
        step.act(Action::HangUp(cause));
    }
}
