//! One call's conversation. Each event changes the state, and then everything that the new state calls for is done.

mod agenda;
mod barge_in;
mod din;
mod failure;
mod gate;
mod idle;
mod pickup;
mod tools;

use std::time::Duration;

use agenda::Agenda;
use barge_in::Overlap;
use din::Din;
use pickup::Pickup;

use crate::attempt::Attempt;
use crate::history::History;
use crate::playback::Packet;
use crate::reply::Reply;
use crate::step::{Step, Tally};
use crate::turn::Turn;
use crate::{
    Action, AttemptId, Event, HangUpCause, Loss, Mark, Moment, Notice, Sequel, Settings, Source, Speaker, Stage,
    Standing, Stored, StoredLines, TurnReport,
};

const TIME_FOR_A_HASH: Duration = Duration::from_secs(3);
/// When every recogniser is known to be down, the apology waits only for one reconnect.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(1);

/// Decides who speaks when, and what is played.
#[derive(Debug)]
pub struct Conversation {
    settings: Settings,
    /// As the agent set it.
    stt_timeout: Duration,
    tally: Tally,
    state: State,
}

#[derive(Debug, Default)]
struct State {
    history: History,
    /// The caller's turn, until its reply passes the gate.
    turn: Option<Turn>,
    /// What the agent is saying.
    reply: Option<Reply>,
    /// What is being done about the caller's sound during the reply.
    overlap: Overlap,
    din: Din,
    agenda: Agenda,
    /// On a call out, until it is plain who has picked up.
    pickup: Option<Pickup>,
    /// The longest pause that this caller has lately gone on from.
    habit: Duration,
    shed_speculation: bool,
    replies: u32,
    acknowledgements: u32,
    /// The count of replies when the last acknowledgement was played.
    last_acknowledged: Option<u32>,
    failures_in_a_row: u32,
    /// Where the call goes when the agent gives up.
    rescue: Option<String>,
    idle_since: Moment,
    idle_prompted: bool,
    /// The caller has typed a message.
    types: bool,
    on_hold: bool,
    /// The caller has asked the agent to wait.
    waiting: bool,
    /// The agent has begun its last words, and no longer listens.
    closing: bool,
    ended: bool,
}

impl Conversation {
    /// Makes the conversation of a call that is about to be answered.
    pub fn new(settings: Settings) -> Self {
        Self { stt_timeout: settings.stt.timeout, settings, tally: Tally::default(), state: State::default() }
    }

    /// Has the call transferred to this target, not hung up, when the agent gives up after failures.
    pub fn rescued_by(mut self, target: Option<String>) -> Self {
        self.state.rescue = target;
        self
    }

    /// Has the opening asked for, as [`Unasked::Opening`](crate::Unasked), in place of the stored greeting.
    pub fn asking_for_its_opening(mut self, asks: bool) -> Self {
        self.state.agenda.asks_for_the_opening = asks;
        self
    }

    /// Makes it a call out: the agent listens before it speaks, and tells a machine nothing but its voicemail.
    pub fn calling_out(mut self, has_voicemail: bool) -> Self {
        self.state.pickup = Some(Pickup::new(has_voicemail));
        self
    }

    /// [`Event::Beep`] still matters.
    pub fn listens_for_a_beep(&self) -> bool {
        self.state.pickup.is_some()
    }

    /// [`Event::Say`] would be heeded: somebody is there, the call is not ending, and few remarks are waiting.
    pub fn takes_remarks(&self) -> bool {
        self.state.takes_remarks()
    }

    /// Replaces the stored lines, when the call has changed its language.
    pub fn set_lines(&mut self, lines: StoredLines) {
        self.settings.lines = lines;
    }

    /// Says how the providers of `Stt`, `Ttft` or `Tts` are doing. It holds for the requests that begin from now on.
    pub fn set_standing(&mut self, stage: Stage, standing: Standing) {
        match stage {
            Stage::Stt => {
                let longest = if standing.all_down { TIME_TO_RECONNECT } else { Duration::MAX };
                self.settings.stt.timeout = self.stt_timeout.min(longest);
                self.tally.stt.standing = standing;
            }
            Stage::Ttft => self.tally.llm.standing = standing,
            Stage::Tts => self.tally.tts.standing = standing,
            Stage::Vad | Stage::Dispatch | Stage::Rtp => {}
        }
    }

    /// Everything that can happen to a call comes through here. `now` never goes back.
    pub fn handle(&mut self, now: Moment, event: Event, out: &mut Vec<Action>) {
        let step = &mut Step { now, settings: &self.settings, tally: &mut self.tally, out };
        if !self.state.ended {
            self.state.apply(event, step);
        }
        if !self.state.ended {
            self.state.advance(step);
        }
    }

    /// When to send [`Event::Deadline`], if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Moment> {
        let (state, settings, tally) = (&self.state, &self.settings, &self.tally);
        let turn = state.turn.as_ref();
        let always = [
            turn.and_then(|turn| turn.endpoint.as_ref()?.next_deadline(settings, tally)),
            state.reply.as_ref().and_then(|reply| reply.next_deadline(settings, tally)),
            state.turn_length_deadline(),
            state.pickup_deadline(),
            state.call_length_deadline(settings),
        ];
        let in_a_conversation = [
            turn.and_then(|turn| turn.attempt.as_ref()?.next_deadline(settings, tally)),
            state.acknowledgement_deadline(settings),
            state.holding_deadline(settings),
            state.write_deadline(),
            state.overlap_deadline(),
            state.discard_deadline(settings),
            state.idle_deadline(settings),
        ];
        let deadlines = always.into_iter().chain(in_a_conversation.into_iter().filter(|_| !state.is_screening()));
        deadlines.flatten().min().filter(|_| !state.ended)
    }
}

impl State {
    fn apply(&mut self, event: Event, step: &mut Step) {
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

    fn advance(&mut self, step: &mut Step) {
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

    fn advance_reply(&mut self, step: &mut Step) {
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

    fn finish_reply(&mut self, reply: &Reply, interrupted: bool, step: &mut Step) {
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

    fn stop_reply(&mut self, step: &mut Step) {
        step.act(Action::Clear);
        self.overlap = Overlap::None;
        if let Some(reply) = self.reply.take() {
            self.finish_reply(&reply, true, step);
        }
    }

    /// Stops the reply and the open turn, and reports what there was of each.
    fn abandon_everything(&mut self, step: &mut Step) {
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
