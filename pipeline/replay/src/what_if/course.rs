//! The decisions in one of the caller's turns that a budget has a say in.

use std::collections::BTreeMap;

use antiphon_core::{Action, AttemptId, Event, Input, Moment, Notice, Settings, Stored, TurnId};

use super::Decision;
use super::caller::input_began;
use crate::Step;

#[derive(Debug, Default)]
pub(super) struct Course {
    pub(super) turn: Option<TurnId>,
    pub(super) said: Input,
    /// The caller's latest speech sample, key or message.
    pub(super) last_sound: Moment,
    /// What has been decided since then, and when.
    pub(super) decided: BTreeMap<Decision, Moment>,
    /// What was decided in the pauses that the caller went on from.
    pub(super) overtaken: Vec<Decision>,
    pub(super) attempts: Vec<AttemptId>,
    /// The latest attempt's first phrase, and the lane that was first given it.
    pub(super) first_phrase: Option<(String, usize)>,
    acknowledgement_ends: Moment,
    pub(super) is_over: bool,
}

impl Course {
    /// `open` is the caller's turn after the step.
    pub(super) fn follow(&mut self, step: &Step, open: Option<TurnId>, settings: &Settings) {
        (self.turn, self.is_over) = (open.or(self.turn), open.is_none());
        if let Some(began) = input_began(step.at, &step.input) {
            self.overtaken.extend(std::mem::take(&mut self.decided).into_keys());
            self.last_sound = began;
        } else if let Some(Event::SpeechPaused(mark)) = step.input.event() {
            self.last_sound = mark.at;
        }
        step.actions.iter().for_each(|action| self.on_action(step.at, action, settings));
        if self.is_over
            && let Some(ending) = self.ending(&step.actions)
        {
            // A reply waits its turn behind an acknowledgement.
            let waits = ending != Decision::Resume && self.decided.contains_key(&Decision::Acknowledgement);
            self.decided.insert(ending, if waits { step.at.max(self.acknowledgement_ends) } else { step.at });
        }
    }

    fn on_action(&mut self, now: Moment, action: &Action, settings: &Settings) {
        let is_ours = |attempt: &AttemptId| self.attempts.last() == Some(attempt);
        let decision = match action {
            Action::Weigh(input) => return self.said = input.clone(),
            Action::Ask { attempt, .. } if is_ours(attempt) => Decision::LlmStandby,
            Action::Ask { turn, attempt, .. } if Some(*turn) == self.turn => {
                self.attempts.push(*attempt);
                self.first_phrase = None;
                self.decided.remove(&Decision::Request);
                Decision::Request
            }
            Action::Speak(attempt, lane, text) if is_ours(attempt) => {
                if self.first_phrase.get_or_insert_with(|| (text.clone(), *lane)).1 == *lane {
                    return;
                }
                Decision::TtsStandby
            }
            Action::RaceRecogniser(_) => Decision::SttStandby,
            Action::SkipOptional(attempt) if is_ours(attempt) => Decision::SkipOptional,
            Action::Commit(attempt) if is_ours(attempt) => Decision::Commit,
            Action::MayWrite(attempt, _) if is_ours(attempt) => Decision::Write,
            Action::PlayStored(_, line @ Stored::Acknowledgement(_)) => {
                self.acknowledgement_ends = now + settings.lines.get(*line).unwrap_or_default().1;
                Decision::Acknowledgement
            }
            _ => return,
        };
        self.decided.entry(decision).or_insert(now);
    }

    /// What the caller hears as the turn closes. `None` if it was dropped, or the call ended.
    fn ending(&self, actions: &[Action]) -> Option<Decision> {
        let has = |wanted: &dyn Fn(&Action) -> bool| actions.iter().any(wanted);
        let apologies = [Stored::Apology, Stored::NotHeard, Stored::GiveUp, Stored::HandOver];
        if has(&|action| matches!(action, Action::Notify(Notice::Discarded(turn)) if Some(*turn) == self.turn)) {
            has(&|action| *action == Action::Resume).then_some(Decision::Resume)
        } else if has(&|action| matches!(action, Action::Play(..) | Action::EndClip(_))) {
            Some(Decision::Reply)
        } else {
            has(&|action| matches!(action, Action::PlayStored(_, line) if apologies.contains(line)))
                .then_some(Decision::Apology)
        }
    }

    /// When the reply, or the apology in its place, is handed to the line.
    pub(super) fn answered(&self) -> Option<Moment> {
        self.decided.get(&Decision::Reply).or(self.decided.get(&Decision::Apology)).copied()
    }

    pub(super) fn times_overtaken(&self, decision: Decision) -> usize {
        self.overtaken.iter().filter(|&&overtaken| overtaken == decision).count()
    }

    pub(super) fn acknowledgements(&self) -> usize {
        let is_played = self.decided.contains_key(&Decision::Acknowledgement);
        self.times_overtaken(Decision::Acknowledgement) + usize::from(is_played)
    }

    /// The same decisions were made, whenever they were.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.decided.keys().eq(other.decided.keys()) && self.said == other.said
    }
}
