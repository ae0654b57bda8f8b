//! A line with a crying child or a television on it: replies must still finish, and turns must still end.

use std::time::Duration;

use super::State;
use crate::reply::Reply;
use crate::step::Step;
use crate::turn::Turn;
use crate::{Action, Moment, Source, Stored};

const MOST_FALSE_STOPS: u32 = 3;
/// A turn that is joined this often is going on at the sound of the reply, as an echo does.
const MOST_JOINS: usize = 5;
/// After this many replies in a row with no sound over them, the line is quiet again.
const CALM_REPLIES: u32 = 3;
/// A turn is ended when the recogniser has found no new word in this much of it.
const LONGEST_WORDLESS: Duration = Duration::from_secs(4);
const LONGEST_TURN: Duration = Duration::from_secs(45);
const LONGEST_TURN_IN_A_DIN: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub(super) struct Din {
    /// Sound no longer pauses a reply, and only a plain "wait" or a key stops it.
    pub(super) tight: bool,
    false_stops: u32,
    /// The replies in a row that were cut short, and that no flow, rule or stored answer made.
    cuts: u32,
    calm_replies: u32,
    keypad_offered: bool,
}

impl Din {
    pub(super) fn on_false_stop(&mut self, step: &mut Step) {
        self.false_stops += 1;
        if self.false_stops >= MOST_FALSE_STOPS {
            self.tighten(true, step);
        }
    }

    /// A television has words too. What gives it away is that it cuts reply after reply, and means nothing to a flow.
    pub(super) fn on_cut(&mut self, source: Source, step: &mut Step) {
        self.cuts = if matches!(source, Source::Llm | Source::Fallback) { self.cuts + 1 } else { 0 };
        if self.cuts >= MOST_FALSE_STOPS {
            self.false_stops = MOST_FALSE_STOPS;
            self.tighten(true, step);
        }
    }

    pub(super) fn on_join(&mut self, joins_in_the_turn: usize, step: &mut Step) {
        if joins_in_the_turn >= MOST_JOINS {
            self.tighten(true, step);
        }
    }

    pub(super) fn on_sound_over_a_reply(&mut self) {
        self.calm_replies = 0;
    }

    pub(super) fn on_whole_reply(&mut self, step: &mut Step) {
        (self.cuts, self.calm_replies) = (0, self.calm_replies + 1);
        if self.calm_replies > CALM_REPLIES {
            self.false_stops = 0;
            self.tighten(false, step);
        }
    }

    fn tighten(&mut self, tight: bool, step: &mut Step) {
        if std::mem::replace(&mut self.tight, tight) != tight {
            self.calm_replies = 0;
            step.act(Action::Tighten(tight));
        }
    }
}

impl State {
    pub(super) fn offer_the_keypad(&mut self, step: &mut Step) {
        if self.din.false_stops >= MOST_FALSE_STOPS && !std::mem::replace(&mut self.din.keypad_offered, true) {
            self.reply = Reply::prompt(Stored::Noisy, step);
        }
    }

    pub(super) fn turn_length_deadline(&self) -> Option<Moment> {
        let longest = if self.din.tight { LONGEST_TURN_IN_A_DIN } else { LONGEST_TURN };
        self.endless_turn().map(|turn| turn.began.max(self.idle_since) + longest)
    }

    pub(super) fn end_an_endless_turn(&mut self, step: &mut Step) {
        let wordless = self.endless_turn().is_some_and(|turn| turn.wordless() >= LONGEST_WORDLESS);
        if (wordless || step.is_due(self.turn_length_deadline()))
            && let Some(turn) = &mut self.turn
        {
            turn.was_ended = true;
            step.act(Action::EndTurn);
            self.din.tighten(true, step);
        }
    }

    fn endless_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| self.reply.is_none() && turn.endpoint.is_none() && !turn.was_ended)
    }
}
