//! One call's conversation: its state, and the face that the runtime sees.

mod agenda;
mod barge_in;
mod din;
mod events;
mod failure;
mod finishing;
mod gate;
mod idle;
mod pickup;
mod tools;

use std::time::Duration;

use agenda::Agenda;
use barge_in::Overlap;
use din::Din;
use pickup::Pickup;

use crate::history::History;
use crate::reply::Reply;
use crate::step::{Step, Tally};
use crate::turn::Turn;
use crate::{Action, Budget, Event, Moment, Settings, Stage, Standing, StoredLines, TurnId};

/// When every recogniser is known to be down, the apology waits only for one reconnect.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(1);

/// Decides who speaks when, and what is played.
#[derive(Clone, Debug)]
pub struct Conversation {
    settings: Settings,
    /// As the agent set it.
    stt_timeout: Duration,
    tally: Tally,
    state: State,
}

#[derive(Clone, Debug, Default)]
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

    /// The caller's turn, until its reply passes the gate or it is dropped.
    pub fn caller_turn(&self) -> Option<TurnId> {
        self.state.turn.as_ref().map(|turn| turn.id)
    }

    /// How the call is being conducted.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A copy that goes on from here under another budget.
    pub fn fork(&self, budget: Budget) -> Self {
        let mut fork = self.clone();
        fork.settings.budget = budget;
        fork
    }

    /// Counts the acknowledgements that an earlier fork played in place of its own, since they are rationed by the call.
    pub fn inherit_acknowledgements(&mut self, earlier: &Self) {
        self.state.acknowledgements = earlier.state.acknowledgements;
        self.state.last_acknowledged = earlier.state.last_acknowledged;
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
