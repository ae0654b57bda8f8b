//! Sound over the agent pauses it quickly. Then the words decide whether it goes on.

use std::time::Duration;

use super::State;
use super::gate::was_not_heard;
use crate::endpoint::short_wait;
use crate::reply::Reply;
use crate::step::Step;
use crate::turn::Turn;
use crate::words::{Reading, is_a_call_to_stop, is_backchannel, is_clear_interruption};
use crate::{Action, BargeIn, Interval, Loss, Moment, Notice, Settings};

/// Sound that is over sooner than this does not pause the agent.
const LONG_ENOUGH_TO_PAUSE: Duration = Duration::from_millis(120);
/// Sound that has made no words in this long is noise, and the reply goes on over it.
const LONGEST_WORDLESS_PAUSE: Duration = Duration::from_secs(2);
/// Nobody reacts sooner than this, so speech that begins within it is the caller going on with their turn.
const REACTION_TIME: Duration = Duration::from_millis(250);
/// The same, after words that did not read as finished.
const GOING_ON_WHEN_UNFINISHED: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(super) enum Overlap {
    #[default]
    None,
    /// Sound began at this moment.
    Noticed(Moment),
    Paused {
        at: Moment,
    },
    /// Only words will stop the reply now.
    Disregarded,
}

impl State {
    pub(super) fn notice_overlap(&mut self, at: Moment, step: &mut Step) {
        let (Some(reply), Overlap::None) = (&self.reply, &self.overlap) else { return };
        self.din.on_sound_over_a_reply();
        if self.din.tight || reply.is_unstoppable() {
            self.overlap = Overlap::Disregarded;
        } else if reply.answers().is_some() && is_unprompted(reply, at) {
            self.pause(step);
        } else {
            self.overlap = Overlap::Noticed(at);
        }
    }

    pub(super) fn overlap_deadline(&self) -> Option<Moment> {
        match self.overlap {
            Overlap::Noticed(at) => Some(at + LONG_ENOUGH_TO_PAUSE),
            // Once the sound has stopped, the recogniser's own timeout bounds the wait.
            Overlap::Paused { at } => self.turn.as_ref()?.endpoint.is_none().then(|| at + LONGEST_WORDLESS_PAUSE),
            Overlap::None | Overlap::Disregarded => None,
        }
    }

    pub(super) fn judge_overlap(&mut self, step: &mut Step) {
        let (Some(reply), Some(turn)) = (&self.reply, &self.turn) else { return };
        let insists = turn.is_deliberate() || is_a_call_to_stop(&turn.text);
        if !reply.is_unstoppable()
            && (insists || (!self.din.tight && !self.is_another_hello() && interrupts(turn, reply)))
        {
            return if self.takes_back_the_opening(step) { self.screen(step) } else { self.cut_reply(step) };
        }
        let due = step.is_due(self.overlap_deadline());
        match self.overlap {
            Overlap::Noticed(_) if turn.endpoint.is_some() => self.overlap = Overlap::None,
            Overlap::Noticed(_) if due => self.pause(step),
            Overlap::Paused { .. } if due => {
                self.resume(step);
                self.overlap = Overlap::Disregarded;
            }
            _ => {}
        }
    }

    /// A turn is dropped once it has proved to be a noise, or a murmur over the agent, and has not gone on.
    pub(super) fn discard_deadline(&self, settings: &Settings) -> Option<Moment> {
        let turn = self.turn.as_ref().filter(|turn| turn.is_transcribed())?;
        // Words that were not let stop the reply may still be the caller's, and are answered after it.
        let unstoppable = self.din.tight || self.reply.as_ref().is_some_and(Reply::is_unstoppable);
        let waits = unstoppable && (turn.is_deliberate() || !(is_backchannel(&turn.text) || self.is_another_hello()));
        let worthless = (self.reply.is_some() && !waits) || (turn.is_empty() && !was_not_heard(turn));
        turn.endpoint.as_ref().filter(|_| worthless).map(|endpoint| endpoint.last + short_wait(&settings.budget))
    }

    pub(super) fn discard_noise(&mut self, step: &mut Step) {
        if step.is_due(self.discard_deadline(step.settings)) {
            self.discard_turn(step);
        }
    }

    pub(super) fn discard_turn(&mut self, step: &mut Step) {
        self.resume(step);
        let Some(mut turn) = self.turn.take() else { return };
        turn.lose_attempt(Loss::TranscriptChanged, step);
        turn.stop_acknowledgement(step);
        turn.settle(step);
        step.notify(Notice::Discarded(turn.id));
    }

    fn pause(&mut self, step: &mut Step) {
        self.overlap = Overlap::Paused { at: step.now };
        step.act(Action::Pause);
    }

    fn resume(&mut self, step: &mut Step) {
        if let Overlap::Paused { at } = std::mem::take(&mut self.overlap) {
            self.record_barge_in(at, true, step.now);
            step.act(Action::Resume);
            if self.turn.as_ref().is_some_and(Turn::is_empty) {
                self.din.on_false_stop(step);
            }
        }
    }

    fn record_barge_in(&mut self, stopped: Moment, resumed: bool, now: Moment) {
        if let (Some(reply), Some(turn)) = (&mut self.reply, &self.turn) {
            reply.barge_ins.push(BargeIn { interval: Interval::new(turn.began, now), stopped, resumed });
        }
    }

    fn cut_reply(&mut self, step: &mut Step) {
        let stopped = if let Overlap::Paused { at } = std::mem::take(&mut self.overlap) { at } else { step.now };
        self.record_barge_in(stopped, false, step.now);
        step.act(Action::Clear);
        let (Some(mut reply), Some(turn)) = (self.reply.take(), &mut self.turn) else { return };
        let goes_on = !turn.is_deliberate() && was_going_on(&reply, turn.began);
        let Some(mut first) = reply.turn.take_if(|_| goes_on) else {
            if !turn.is_deliberate() {
                self.din.on_cut(reply.source(), step);
            }
            return self.finish_reply(&reply, true, step);
        };
        first.lose_attempt(Loss::Joined, step);
        self.din.on_join(first.lost.iter().filter(|lost| lost.loss == Loss::Joined).count(), step);
        self.habit = first.endpoint.as_ref().map_or(self.habit, |endpoint| self.habit.max(turn.began - endpoint.last));
        self.replies = self.replies.saturating_sub(1);
        turn.join_after(first, step);
        turn.advance_endpoint(self.habit, step);
    }
}

fn interrupts(turn: &Turn, reply: &Reply) -> bool {
    let is_an_answer = || !turn.is_empty() && reply.is_ending_a_question();
    is_clear_interruption(&turn.text) || (turn.is_transcribed() && (!is_backchannel(&turn.text) || is_an_answer()))
}

/// Speech that began at `at` cannot have been a reaction to the reply.
fn is_unprompted(reply: &Reply, at: Moment) -> bool {
    reply.began().is_none_or(|began| at - began < REACTION_TIME)
}

fn was_going_on(reply: &Reply, at: Moment) -> bool {
    let Some(first) = reply.answers().filter(|first| !first.has_written()) else { return false };
    let unfinished = first.reading().is_some_and(|reading| reading != Reading::Finished);
    let soon = reply.began().is_none_or(|began| at - began < GOING_ON_WHEN_UNFINISHED);
    is_unprompted(reply, at) || (unfinished && soon)
}
