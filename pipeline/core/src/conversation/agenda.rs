//! What the agent says unasked: the recording notice, the opening, and the remarks of whoever controls the call.

use std::collections::VecDeque;

use super::State;
use super::barge_in::Overlap;
use crate::reply::Reply;
use crate::step::Step;
use crate::turn::Turn;
use crate::words::is_clear_interruption;
use crate::{Action, HangUpCause, Loss, Remark, Sequel, Stored, Unasked};

/// Further remarks are refused.
const MOST_WAITING: usize = 16;

#[derive(Clone, Debug)]
enum Item {
    RecordingNotice,
    Opening,
    Remark(Remark),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Agenda {
    pub(super) asks_for_the_opening: bool,
    items: VecDeque<Item>,
    has_opened: bool,
    /// What was said by whoever picked up, until a reply takes it to the record.
    pub(super) greeted_with: String,
}

impl Agenda {
    pub(super) fn open(&mut self) {
        let is_first = !std::mem::replace(&mut self.has_opened, true);
        self.items.push_front(Item::Opening);
        if is_first {
            self.items.push_front(Item::RecordingNotice);
        }
    }

    /// Whoever picks up next has heard nothing.
    pub(super) fn start_over(&mut self) {
        self.has_opened = false;
        self.items.clear();
    }

    /// A remark that interrupts goes ahead of those that wait.
    pub(super) fn add(&mut self, remark: Remark) {
        let waits = |item: &Item| matches!(item, Item::Remark(other) if remark.interrupts && !other.interrupts);
        let place = self.items.iter().position(waits).unwrap_or(self.items.len());
        self.items.insert(place, Item::Remark(remark));
    }

    fn has_an_ending(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Remark(remark) if remark.then.is_some()))
    }
}

impl State {
    pub(super) fn takes_remarks(&self) -> bool {
        let has_room = self.agenda.items.len() < MOST_WAITING && !self.agenda.has_an_ending();
        has_room && !self.closing && !self.ended && !self.is_screening()
    }

    pub(super) fn take_up_the_agenda(&mut self, step: &mut Step) {
        while self.agenda.items.front().is_some_and(|item| self.is_time_for(item)) {
            match self.agenda.items.pop_front() {
                Some(Item::RecordingNotice) => {
                    let notice = Reply::prompt(Stored::RecordingNotice, step);
                    notice.into_iter().for_each(|notice| self.begin(notice.played_in_full()));
                }
                Some(Item::Opening) => self.open(step),
                Some(Item::Remark(remark)) => self.remark(remark, step),
                None => {}
            }
            self.advance_reply(step);
        }
    }

    fn is_time_for(&self, item: &Item) -> bool {
        let turn = self.turn.as_ref();
        match item {
            _ if self.closing => false,
            Item::RecordingNotice => self.reply.is_none(),
            // What was said over the notice decides whether the greeting is still wanted.
            Item::Opening => self.reply.is_none() && turn.is_none_or(Turn::is_accounted_for),
            // The caller must hear what came of a write.
            Item::Remark(remark) if remark.interrupts => {
                !self.reply.as_ref().is_some_and(Reply::is_unstoppable) && !turn.is_some_and(Turn::has_written)
            }
            Item::Remark(_) => self.reply.is_none() && turn.is_none(),
        }
    }

    fn open(&mut self, step: &mut Step) {
        let asks = |turn: &Turn| turn.is_deliberate() || is_clear_interruption(&turn.text);
        // Somebody whom we have rung does not know yet what the call is about.
        if self.pickup.is_none() && self.turn.as_ref().is_some_and(asks) {
            return;
        }
        self.discard_turn(step);
        let opening = if self.agenda.asks_for_the_opening {
            Some(Reply::unasked(Unasked::Opening, self.history.followed_by(&self.agenda.greeted_with), step))
        } else {
            Reply::prompt(Stored::Greeting, step)
        };
        if let Some(mut opening) = opening {
            opening.opens = true;
            self.begin(opening);
        }
    }

    fn remark(&mut self, Remark { text, diction, interrupts, then }: Remark, step: &mut Step) {
        if interrupts {
            self.fall_silent(step);
        }
        if then.is_some() {
            self.closing = true;
            self.discard_turn(step);
        }
        let phrases = diction.sentences(&text);
        if phrases.is_empty() {
            return match then {
                Some(Sequel::HangUp) => self.hang_up(HangUpCause::Finished, step),
                Some(Sequel::Transfer(target)) => step.act(Action::Transfer(target)),
                None => {}
            };
        }
        let mut reply = Reply::remark(phrases, step);
        (reply.in_full, reply.then) = (interrupts || then.is_some(), then);
        self.begin(reply);
    }

    /// Stops what the agent is saying or is about to say. The caller's turn stays open.
    pub(super) fn fall_silent(&mut self, step: &mut Step) {
        self.stop_reply(step);
        if let Some(turn) = &mut self.turn {
            turn.acknowledgement = None;
            turn.lose_attempt(Loss::TranscriptChanged, step);
        }
    }

    pub(super) fn begin(&mut self, mut reply: Reply) {
        reply.greeted_with = std::mem::take(&mut self.agenda.greeted_with);
        if self.turn.is_some() {
            self.overlap = Overlap::Disregarded;
        }
        self.reply = Some(reply);
    }
}
