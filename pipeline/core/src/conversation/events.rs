//! Each event changes the state, and then everything that the new state calls for is done.

use std::time::Duration;

use super::State;
use crate::attempt::Attempt;
use crate::playback::Packet;
use crate::step::Step;
use crate::turn::Turn;
use crate::{Action, AttemptId, Event, HangUpCause, Mark, Moment, Stored};

const TIME_FOR_A_HASH: Duration = Duration::from_secs(3);

impl State {
    pub(super) fn apply(&mut self, event: Event, step: &mut Step) {
        match event {
            Event::Answered => match &mut self.pickup {
                Some(pickup) => pickup.on_answered(step.now),
                None => self.agenda.open(),
            },
            Event::Beep => self.on_beep(step),
            Event::Say(remark) if self.takes_remarks() => self.agenda.add(remark),
            Event::Say(_) => {}
            Event::Deadline => {}
            Event::SpeechBegan(_) | Event::Key(_) | Event::Typed(_) if self.closing => {}
            Event::SpeechBegan(mark) => self.on_speech(mark, step),
            Event::SpeechPaused(mark) => self.turn.iter_mut().for_each(|turn| turn.on_pause(mark, step)),
            Event::Faded(decibels) => self.turn.iter_mut().for_each(|turn| turn.fade = Some(decibels)),
            Event::Key('#') if self.has_just_answered_keys(step.now) => {}
            Event::Key(key) => self.open_turn(step.now, step).on_key(key, step),
            Event::Typed(message) if message.trim().is_empty() => {}
            Event::Typed(message) => {
                self.types = true;
                self.open_turn(step.now, step).on_message(&message, step);
            }
            Event::Fit(fit) => self.turn.iter_mut().for_each(|turn| turn.on_fit(fit)),
            Event::TransferFailed if self.has_given_up() && self.reply.is_none() => {
                self.say_goodbye(Stored::GiveUp, HangUpCause::Failures, step);
            }
            Event::TransferFailed if self.closing && self.reply.is_none() => {
                self.closing = false;
                self.open_turn(step.now, step).on_failed_transfer(step);
            }
            Event::TransferFailed => {}
            // Words with no speech behind them were made up.
            Event::Transcript(lane, segment) => {
                let Some(turn) = &mut self.turn else { return };
                let before = turn.text.clone();
                turn.on_transcript(lane, segment, step);
                if turn.text != before && turn.endpoint.is_none() && self.reply.is_none() {
                    step.act(Action::ReadAhead(self.history.followed_by(&turn.message())));
                }
            }
            Event::Writer(id, lane, event) => {
                if let Some(attempt) = self.attempt(id) {
                    attempt.on_writer(lane, event, step);
                }
            }
            Event::Voice(id, lane, event) => {
                if let Some(attempt) = self.attempt(id) {
                    attempt.on_voice(lane, event, step);
                }
            }
            Event::Played { clip, at, played, finished } => {
                let packet = Packet { clip, at, played, finished };
                if let Some(line) = self.turn.as_mut().and_then(|turn| turn.acknowledgement.as_mut()) {
                    line.playback.on_packet(packet);
                }
                self.reply.iter_mut().for_each(|reply| reply.on_packet(packet, step));
            }
            Event::Hold(on_hold) => (self.on_hold, self.idle_since) = (on_hold, step.now),
            Event::Waiting(waiting) => self.waiting = waiting,
            Event::MaySpeculate(may) => self.shed_speculation = !may,
            Event::Ended => {
                self.abandon_everything(step);
                self.ended = true;
            }
        }
    }

    pub(super) fn advance(&mut self, step: &mut Step) {
        self.advance_reply(step);
        self.turn.iter_mut().for_each(|turn| turn.advance_endpoint(self.habit, step));
        self.screen(step);
        if self.is_screening() {
            self.end_an_endless_turn(step);
        } else {
            self.converse(step);
        }
        self.watch_the_clock(step);
    }

    fn converse(&mut self, step: &mut Step) {
        self.judge_overlap(step);
        if self.is_screening() {
            return;
        }
        self.discard_noise(step);
        self.end_an_endless_turn(step);
        self.take_up_the_agenda(step);
        if self.reply.is_none() {
            self.prepare_answer(step);
            self.advance_reply(step);
        }
        self.let_write(step);
    }

    fn on_speech(&mut self, mark: Mark, step: &mut Step) {
        if let Some(turn) = self.turn.as_ref().filter(|turn| !turn.is_empty())
            && let Some(endpoint) = turn.endpoint.as_ref().filter(|endpoint| !endpoint.is_held())
        {
            self.habit = self.habit.max(mark.at - endpoint.last);
        }
        self.open_turn(mark.at, step).on_speech(mark, step);
        self.pickup.iter_mut().for_each(|pickup| pickup.on_speech(mark.at));
        self.notice_overlap(mark.at, step);
    }

    /// The last expected digit ends an entry, but callers press the hash all the same.
    fn has_just_answered_keys(&self, now: Moment) -> bool {
        let answered = self.reply.as_ref().and_then(|reply| reply.turn.as_ref()).filter(|_| self.turn.is_none());
        let entry = answered.filter(|turn| turn.keys.ends_with(|key: char| key.is_ascii_digit()));
        entry.and_then(|turn| turn.endpoint.as_ref()).is_some_and(|endpoint| now - endpoint.last < TIME_FOR_A_HASH)
    }

    fn open_turn(&mut self, at: Moment, step: &mut Step) -> &mut Turn {
        self.turn.get_or_insert_with(|| Turn::open(at, step))
    }

    fn attempt(&mut self, id: AttemptId) -> Option<&mut Attempt> {
        let playing = self.reply.as_mut().filter(|reply| reply.running_attempt() == Some(id));
        let turns = self.turn.iter_mut().chain(playing.and_then(|reply| reply.turn.as_mut()));
        turns.filter_map(|turn| turn.attempt.as_mut()).find(|attempt| attempt.id == id)
    }
}
