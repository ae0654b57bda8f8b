//! What tools ask of a conversation: leave to write, a holding phrase, and quiet for a transfer.

use std::time::Duration;

use super::State;
use crate::step::Step;
use crate::turn::Turn;
use crate::{Moment, Sequel, Settings};

/// A tool that is done sooner than this needs no holding phrase.
const QUICK_TOOL: Duration = Duration::from_millis(200);

impl State {
    /// Any sound over a reply that has begun holds its write up, until the sound proves to be nothing.
    pub(super) fn write_deadline(&self) -> Option<Moment> {
        match (&self.reply, &self.turn) {
            (Some(reply), _) if reply.unasked.is_some() => reply.unasked_write(),
            (Some(reply), None) => reply.turn.as_ref()?.write_deadline(),
            (None, Some(turn)) => turn.write_deadline(),
            _ => None,
        }
    }

    pub(super) fn let_write(&mut self, step: &mut Step) {
        if step.is_due(self.write_deadline()) {
            let turn = self.reply.as_mut().map_or(self.turn.as_mut(), |reply| reply.turn.as_mut());
            turn.and_then(|turn| turn.attempt.as_mut())
                .into_iter()
                .for_each(|attempt| attempt.writing.give_leave(step));
        }
    }

    /// A wait for a tool is always covered, however many turns have been.
    pub(super) fn holding_deadline(&self, settings: &Settings) -> Option<Moment> {
        let is_silent = |turn: &&Turn| self.reply.is_none() && turn.acknowledgement.is_none();
        let turn = self.turn.as_ref().filter(is_silent).filter(|_| settings.lines.acknowledgements() > 0)?;
        let (endpoint, writing) = (turn.endpoint.as_ref()?, &turn.attempt.as_ref()?.writing);
        let since = writing.working_since.filter(|_| writing.first_token.is_none() && endpoint.committed.is_some())?;
        Some(endpoint.last_moment_to_cover(&settings.budget).max(since + QUICK_TOOL))
    }

    /// A caller who is being put through often talks on, and must still hear why and get there.
    pub(super) fn stop_listening_before_a_transfer(&mut self, step: &mut Step) {
        let sequel = self.reply.as_ref().and_then(|reply| reply.sequel());
        if !self.closing && matches!(sequel, Some(Sequel::Transfer(_))) {
            self.closing = true;
            self.discard_turn(step);
        }
    }
}
