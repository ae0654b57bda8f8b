//! What the caller hears when a turn cannot be answered: an apology, and in the end a transfer or a goodbye.

use super::State;
use crate::reply::Reply;
use crate::step::Step;
use crate::turn::Turn;
use crate::{HangUpCause, Sequel, Stored};

/// The agent gives up on this many failed turns in a row.
const MOST_FAILURES: u32 = 3;

impl State {
    /// Answers a turn that has been closed with a stored line.
    pub(super) fn apologise(&mut self, turn: Turn, line: Stored, step: &mut Step) {
        self.failures_in_a_row += 1;
        self.closing = self.failures_in_a_row >= MOST_FAILURES;
        let rescue = self.rescue.take_if(|_| self.closing);
        let line = match () {
            () if rescue.is_some() => Stored::HandOver,
            () if self.closing => Stored::GiveUp,
            // Speaking more clearly would not help.
            () if step.tally.stt.standing.all_down => Stored::Apology,
            () => line,
        };
        let mut reply = Reply::fallback(turn, line, step);
        reply.then_hang_up = (line == Stored::GiveUp).then_some(HangUpCause::Failures);
        reply.then = rescue.map(Sequel::Transfer);
        self.reply = Some(reply);
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.failures_in_a_row >= MOST_FAILURES
    }
}
