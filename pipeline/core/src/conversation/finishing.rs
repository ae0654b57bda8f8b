//! How a reply ends: played out, stopped, or abandoned with the call.

use super::State;
use super::barge_in::Overlap;
use crate::reply::Reply;
use crate::step::Step;
use crate::{Action, HangUpCause, Loss, Notice, Sequel, Source, Speaker, TurnReport};

impl State {
    pub(super) fn advance_reply(&mut self, step: &mut Step) {
        self.reply.iter_mut().for_each(|reply| reply.advance(step));
        self.stop_listening_before_a_transfer(step);
        let Some(reply) = self.reply.take_if(|reply| reply.is_over()) else { return };
        // The last packet may have been on its way when playout was paused.
        if matches!(std::mem::take(&mut self.overlap), Overlap::Paused { .. }) {
            step.act(Action::Resume);
        }
        self.finish_reply(&reply, false, step);
        self.din.on_whole_reply(step);
        reply.keys().into_iter().for_each(|keys| step.act(Action::SendKeys(keys.clone())));
        match (reply.then_hang_up, reply.sequel()) {
            (Some(cause), _) => self.hang_up(cause, step),
            (_, Some(Sequel::HangUp)) => self.hang_up(HangUpCause::Finished, step),
            (_, Some(Sequel::Transfer(target))) => step.act(Action::Transfer(target.clone())),
            (None, None) => {
                step.act(Action::ReadAhead(self.history.followed_by("")));
                self.offer_the_keypad(step);
            }
        }
    }

    pub(super) fn finish_reply(&mut self, reply: &Reply, interrupted: bool, step: &mut Step) {
        if let Some(attempt) = reply.running_attempt() {
            step.act(Action::Drop(attempt));
        }
        self.history.add(Speaker::Caller, &reply.greeted_with);
        if let Some(turn) = &reply.turn {
            self.history.add(Speaker::Caller, &turn.message());
        }
        self.history.add(Speaker::Agent, &reply.heard());
        self.idle_since = step.now;
        step.notify(Notice::Finished(reply.report(interrupted, step)));
    }

    pub(super) fn stop_reply(&mut self, step: &mut Step) {
        step.act(Action::Clear);
        self.overlap = Overlap::None;
        if let Some(reply) = self.reply.take() {
            self.finish_reply(&reply, true, step);
        }
    }

    /// Stops the reply and the open turn, and reports what there was of each.
    pub(super) fn abandon_everything(&mut self, step: &mut Step) {
        self.stop_reply(step);
        let Some(mut turn) = self.turn.take() else { return };
        let mut timing = turn.timing(step.now, &step.settings.budget);
        let source = turn.attempt.as_ref().map_or(Source::Llm, |attempt| attempt.writing.source);
        turn.lose_attempt(Loss::CallEnded, step);
        if turn.is_empty() {
            return step.notify(Notice::Discarded(turn.id));
        }
        timing.lost = turn.lost;
        step.notify(Notice::Finished(Box::new(TurnReport {
            id: turn.id,
            caller_text: turn.text,
            keys: turn.keys,
            agent_text: turn.acknowledgement.map(|line| line.heard()).unwrap_or_default(),
            source,
            author: None,
            interrupted: true,
            cut_short: true,
            sequel: None,
            playout: None,
            barge_ins: Vec::new(),
            timing: Some(timing),
        })));
    }
}
