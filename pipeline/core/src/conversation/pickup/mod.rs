//! The start of a call out: waits for "hello", tells a person from a machine, and leaves a machine its message.
//!
//! Until it has decided, the far end's words gather in one turn that nothing answers. Taking a person for a machine
//! hangs up on them, so a doubt goes the person's way, and the verdict stays open for their first turns.

mod cues;
mod plan;

use std::time::Duration;

use cues::Cue;
use plan::{AFTER_BEEP, AFTER_GREETING, Plan};

use super::State;
use crate::reply::Reply;
use crate::step::Step;
use crate::turn::join;
use crate::words::is_clear_interruption;
use crate::{Action, AnsweredBy, HangUpCause, Moment, Unasked};

/// A machine can give itself away for this long, and this many replies, after it has passed for a person.
const PROBATION: (Duration, u32) = (Duration::from_secs(30), 3);
/// Somebody who cuts the opening shorter than this has not heard who is calling.
const INTRODUCTION: Duration = Duration::from_millis(2_500);
/// The message or the opening is begun again when it proves to have come too early.
const MOST_FALSE_STARTS: u32 = 2;

#[derive(Clone, Debug)]
pub(super) struct Pickup {
    has_voicemail: bool,
    answered: Moment,
    phase: Phase,
    /// When the latest tone ended, unless speech has begun since.
    beep: Option<Moment>,
    /// When whoever is taken for a person last spoke.
    last_words: Option<Moment>,
    verdict: Option<AnsweredBy>,
    false_starts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Listening,
    /// With somebody who is taken for a person, from this moment and this count of replies.
    Talking(Moment, u32),
    Leaving {
        after_a_beep: bool,
    },
}

impl Pickup {
    pub(super) fn new(has_voicemail: bool) -> Self {
        Self {
            has_voicemail,
            answered: Moment::default(),
            phase: Phase::Listening,
            beep: None,
            last_words: None,
            verdict: None,
            false_starts: 0,
        }
    }

    pub(super) fn on_answered(&mut self, now: Moment) {
        self.answered = now;
    }

    pub(super) fn on_speech(&mut self, at: Moment) {
        self.beep.take_if(|beep| *beep < at);
    }

    fn conclude(&mut self, verdict: AnsweredBy, step: &mut Step) {
        if self.verdict.replace(verdict) != Some(verdict) {
            step.act(Action::Recognised(verdict));
        }
    }
}

impl State {
    /// Nobody is known to be there, so nothing is answered.
    pub(super) fn is_screening(&self) -> bool {
        self.pickup.as_ref().is_some_and(|pickup| !matches!(pickup.phase, Phase::Talking(..)))
    }

    /// They said hello again just as the agent began, which is no reason to stop telling them who is calling.
    pub(super) fn is_another_hello(&self) -> bool {
        let is_first =
            matches!(self.pickup, Some(Pickup { phase: Phase::Talking(_, replies), .. }) if replies == self.replies);
        is_first && self.turn.as_ref().is_some_and(|turn| cues::is_only_hello(&turn.text))
    }

    pub(super) fn pickup_deadline(&self) -> Option<Moment> {
        let pickup = self.pickup.as_ref().filter(|_| !self.closing)?;
        match pickup.phase {
            Phase::Listening => Some(pickup.plan(self.turn.as_ref()).0),
            Phase::Talking(..) => pickup.beep.map(|beep| beep + AFTER_BEEP),
            Phase::Leaving { .. } => None,
        }
    }

    pub(super) fn on_beep(&mut self, step: &mut Step) {
        let Some(pickup) = self.pickup.as_mut().filter(|_| !self.closing) else { return };
        pickup.beep = Some(step.now);
        match pickup.phase {
            // A kitchen beeps too, but not just as its owner stops talking.
            Phase::Talking(..) if pickup.last_words.is_some_and(|last| step.now - last > AFTER_GREETING) => {
                pickup.beep = None;
            }
            Phase::Leaving { after_a_beep: false } => self.take_back_the_message(step),
            _ => {}
        }
    }

    pub(super) fn screen(&mut self, step: &mut Step) {
        let Some(pickup) = self.pickup.as_mut().filter(|_| !self.closing) else { return };
        let words = self.turn.as_ref().map_or("", |turn| &turn.text);
        match pickup.phase {
            Phase::Talking(since, replies)
                if step.now - since > PROBATION.0 || self.replies >= replies + PROBATION.1 =>
            {
                self.pickup = None;
            }
            Phase::Talking(..) if matches!(Cue::in_words(words), Cue::Voicemail | Cue::NoMailbox) => {
                self.listen_again(step);
            }
            Phase::Talking(..) if step.is_due(pickup.beep.map(|beep| beep + AFTER_BEEP)) => match &self.turn {
                Some(turn) if turn.endpoint.is_none() => pickup.beep = None,
                _ => self.listen_again(step),
            },
            Phase::Talking(..) if !words.is_empty() => {
                pickup.last_words = Some(step.now);
                pickup.conclude(AnsweredBy::Person, step);
            }
            Phase::Leaving { after_a_beep: false } if is_clear_interruption(words) => self.take_back_the_message(step),
            Phase::Listening if matches!(Cue::in_words(words), Cue::Voicemail | Cue::NoMailbox) => {
                pickup.conclude(AnsweredBy::Machine, step);
            }
            _ => {}
        }
        if step.is_due(self.pickup_deadline()) {
            self.follow_the_plan(step);
        }
    }

    /// They had not finished their greeting, so the agent listens again, and then begins afresh.
    pub(super) fn takes_back_the_opening(&mut self, step: &mut Step) -> bool {
        let (Some(pickup), Some(reply), Some(turn)) = (&mut self.pickup, &mut self.reply, &self.turn) else {
            return false;
        };
        let is_unheard = reply.opens && reply.played() < INTRODUCTION && !reply.is_ending_a_question();
        let takes_back = is_unheard && !turn.is_deliberate() && pickup.false_starts < MOST_FALSE_STARTS;
        if takes_back {
            (pickup.phase, reply.taken_back) = (Phase::Listening, true);
            pickup.false_starts += 1;
            self.fall_silent(step);
        }
        takes_back
    }

    fn take_back_the_message(&mut self, step: &mut Step) {
        if let Some(pickup) = self.pickup.as_mut().filter(|pickup| pickup.false_starts < MOST_FALSE_STARTS) {
            pickup.false_starts += 1;
            self.listen_again(step);
        }
    }

    fn listen_again(&mut self, step: &mut Step) {
        if let Some(pickup) = &mut self.pickup {
            pickup.phase = Phase::Listening;
            pickup.conclude(AnsweredBy::Machine, step);
        }
        self.agenda.start_over();
        self.fall_silent(step);
    }

    fn follow_the_plan(&mut self, step: &mut Step) {
        let Some(pickup) = &mut self.pickup else { return };
        match pickup.plan(self.turn.as_ref()).1 {
            Plan::Talk(verdict) => {
                (pickup.phase, pickup.beep) = (Phase::Talking(step.now, self.replies), None);
                verdict.into_iter().for_each(|verdict| pickup.conclude(verdict, step));
                pickup.last_words = verdict.map(|_| step.now);
                self.agenda.open();
            }
            Plan::Leave { after_a_beep } if pickup.has_voicemail => {
                (pickup.phase, pickup.beep) = (Phase::Leaving { after_a_beep }, None);
                pickup.conclude(AnsweredBy::Machine, step);
            }
            Plan::Leave { .. } | Plan::GiveUp => {
                pickup.conclude(AnsweredBy::Machine, step);
                return self.hang_up(HangUpCause::Machine, step);
            }
        }
        let words = self.turn.as_ref().map_or("", |turn| &turn.text);
        (self.agenda.greeted_with, self.idle_since) = (join(&self.agenda.greeted_with, words), step.now);
        self.discard_turn(step);
        if self.is_screening() {
            let mut reply = Reply::unasked(Unasked::Voicemail, Vec::new(), step).played_in_full();
            reply.then_hang_up = Some(HangUpCause::VoicemailLeft);
            self.begin(reply);
        }
    }
}
