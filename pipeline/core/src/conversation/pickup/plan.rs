//! What to make of the words, the pauses and the beep that have been heard so far.

use std::time::Duration;

use super::Pickup;
use super::cues::Cue;
use crate::conversation::gate::was_not_heard;
use crate::turn::Turn;
use crate::words::Reading;
use crate::{AnsweredBy, Moment};

/// The agent speaks first if nobody else has by now.
const TIME_FOR_HELLO: Duration = Duration::from_secs(3);
/// People answer in fewer words than machines do.
const SHORT_GREETING: Duration = Duration::from_secs(2);
const AFTER_HELLO: Duration = Duration::from_millis(600);
/// After words or sounds that could be anybody's, a beep has this long to come.
const AFTER_DOUBT: Duration = Duration::from_secs(2);
/// A machine that has been silent for this long has no beep.
pub(super) const AFTER_GREETING: Duration = Duration::from_millis(3_500);
pub(super) const AFTER_BEEP: Duration = Duration::from_millis(400);
/// A tone with no greeting before it may only say that the line is connected.
const AFTER_LONE_BEEP: Duration = Duration::from_millis(1_500);
/// The beep itself passes for speech, which may outlast it by this much.
const RINGING_ON: Duration = Duration::from_millis(300);
/// A menu that goes round and round is given up.
const LONGEST_SCREENING: Duration = Duration::from_secs(90);

#[derive(Clone, Copy)]
pub(super) enum Plan {
    /// With no verdict, nobody has said a word.
    Talk(Option<AnsweredBy>),
    Leave {
        after_a_beep: bool,
    },
    GiveUp,
}

impl Pickup {
    /// What to do and when, if nothing more is heard.
    pub(super) fn plan(&self, turn: Option<&Turn>) -> (Moment, Plan) {
        let give_up = (self.answered + LONGEST_SCREENING, Plan::GiveUp);
        let planned = self.after_a_beep(turn).or_else(|| self.after_words(turn));
        planned.filter(|(at, _)| *at < give_up.0).unwrap_or(give_up)
    }

    fn after_a_beep(&self, turn: Option<&Turn>) -> Option<(Moment, Plan)> {
        let (beep, cue) = (self.beep?, self.cue(turn));
        let is_known = matches!(cue, Cue::Voicemail | Cue::Absence);
        // Sound that goes on through it is speech, unless the words have shown a machine already.
        let is_last = |turn: &Turn| turn.endpoint.as_ref().is_some_and(|it| it.last <= beep + RINGING_ON);
        let follows_a_greeting = is_known || turn.is_some_and(|turn| turn.spoken() > SHORT_GREETING);
        let wait = match turn.is_none_or(is_last) {
            _ if cue == Cue::NoMailbox => return None,
            true if follows_a_greeting => AFTER_BEEP,
            false if !is_known => return None,
            _ => AFTER_LONE_BEEP,
        };
        Some((beep + wait, Plan::Leave { after_a_beep: true }))
    }

    fn after_words(&self, turn: Option<&Turn>) -> Option<(Moment, Plan)> {
        let Some(turn) = turn else { return Some((self.answered + TIME_FOR_HELLO, Plan::Talk(None))) };
        let quiet_since = turn.endpoint.as_ref().filter(|_| turn.is_transcribed())?.last;
        let (person, machine) = (Plan::Talk(Some(AnsweredBy::Person)), Plan::Leave { after_a_beep: false });
        let is_short = turn.spoken() <= SHORT_GREETING;
        let (wait, plan) = match self.cue(Some(turn)) {
            Cue::NoMailbox => (Duration::ZERO, Plan::GiveUp),
            Cue::Voicemail | Cue::Absence => (AFTER_GREETING, machine),
            Cue::Listener => (AFTER_HELLO, person),
            // With no recogniser, only the length is left to go by.
            Cue::None if was_not_heard(turn) && !is_short => (AFTER_GREETING, machine),
            Cue::None if turn.is_empty() && !was_not_heard(turn) => (AFTER_DOUBT, Plan::Talk(None)),
            Cue::None if is_short && turn.reading() != Some(Reading::Unfinished) => (AFTER_HELLO, person),
            Cue::None => (AFTER_DOUBT, person),
        };
        Some((quiet_since + if turn.is_deliberate() { Duration::ZERO } else { wait }, plan))
    }

    fn cue(&self, turn: Option<&Turn>) -> Cue {
        match turn.map_or(Cue::None, |turn| Cue::in_words(&turn.text)) {
            Cue::None if self.verdict == Some(AnsweredBy::Machine) => Cue::Absence,
            cue => cue,
        }
    }
}
