//! What another budget would have changed.
//!
//! The inputs that follow a decision answered that decision, so a whole call cannot be run again with another. Instead
//! the engine is forked at the start of each of the caller's turns, as it really stood. The fork hears that turn's
//! speech at its own times, and gets each provider's answer as long after its request as it really came. It runs once
//! under each budget, so that the lateness of real timers is no part of a difference.

mod caller;
mod course;
mod differences;
mod fork;
mod providers;

use std::ops::Range;

use antiphon_core::{Budget, Conversation, Moment, TurnId};
use caller::Caller;
use course::Course;
pub use differences::{Decision, Difference};
use differences::{Next, differences};
use providers::Providers;

use crate::{Log, Step};

/// One of the caller's turns, under two budgets.
#[derive(Clone, Debug)]
pub struct TurnComparison {
    /// As in the call's record. A turn that proved to be a noise has an id too.
    pub turn: TurnId,
    /// It is the rest of that turn, after the caller had gone on over the start of its reply.
    pub went_on: bool,
    /// When it began, from the start of the call.
    pub began: Moment,
    /// What the caller said or typed.
    pub words: String,
    /// What they pressed.
    pub keys: String,
    /// Under its own budget the fork did what the call did. If not, the turn hung on a race, or on a stall.
    pub is_faithful: bool,
    /// Empty if nothing would change.
    pub differences: Vec<Difference>,
}

/// A step of the call, and the caller's turn that was open after it.
struct Lived {
    step: Step,
    turn: Option<TurnId>,
}

impl Log {
    /// Compares each of the caller's turns whose end is in the file. The call must [`reproduce`](Self::reproduce).
    pub fn what_if(&self, budget: Budget) -> Vec<TurnComparison> {
        let mut engine = self.header.start.engine();
        let lived: Vec<_> = (self.entries.iter())
            .map(|(_, entry)| {
                let step = Step::take(&mut engine, entry.at, entry.input.clone());
                Lived { step, turn: engine.caller_turn() }
            })
            .collect();
        let (mut engine, mut taken) = (self.header.start.engine(), 0);
        let (turns, mut rationed) = (turns_in(&lived), None);
        let mut comparisons = Vec::new();
        for (place, steps) in turns.iter().enumerate() {
            for Lived { step, .. } in &lived[std::mem::replace(&mut taken, steps.start)..steps.start] {
                Step::take(&mut engine, step.at, step.input.clone());
            }
            let next = turns.get(place + 1).map(|next| Next::of(&lived[next.clone()]));
            comparisons.push(compare(&engine, &lived[steps.start..], steps.len(), next, budget, &mut rationed));
        }
        comparisons
    }
}

/// The steps of each turn, from the one that opened it to the one that closed it.
fn turns_in(lived: &[Lived]) -> Vec<Range<usize>> {
    let (mut turns, mut began) = (Vec::new(), None);
    for (place, Lived { turn, .. }) in lived.iter().enumerate() {
        if turn.is_some() {
            began.get_or_insert(place);
        } else if let Some(began) = began.take() {
            turns.push(began..place + 1);
        }
    }
    turns
}

/// The caller's turn became part of the one before.
fn is_joined(turn: &[Lived]) -> bool {
    turn.iter().filter_map(|lived| lived.turn).any(|id| Some(id) != turn[0].turn)
}

/// The turn is the first `length` steps of `rest`. `rationed` is the latest fork, once acknowledgements have differed.
fn compare(
    engine: &Conversation,
    rest: &[Lived],
    length: usize,
    next: Option<Next>,
    budget: Budget,
    rationed: &mut Option<Conversation>,
) -> TurnComparison {
    let (own_budget, turn) = (engine.settings().budget, &rest[..length]);
    let mut real = Course::default();
    turn.iter().for_each(|lived| real.follow(&lived.step, lived.turn, engine.settings()));
    let providers = Providers::of(rest, length);
    let caller = Caller::of(rest, length, &providers);

    let before = fork::run(&mut engine.fork(own_budget), caller.inputs(), &providers);
    let mut other = engine.fork(budget);
    rationed.iter().for_each(|earlier| other.inherit_acknowledgements(earlier));
    let after = fork::run(&mut other, caller.inputs_with_pause(own_budget.pause, budget.pause), &providers);
    if rationed.is_some() || before.course.acknowledgements() != after.course.acknowledgements() {
        *rationed = Some(other);
    }
    TurnComparison {
        turn: real.turn.unwrap_or(TurnId(0)),
        went_on: is_joined(turn),
        began: turn[0].step.at,
        is_faithful: before.went_on.is_none() && before.course.is_like(&real),
        differences: differences(&before, &after, next),
        words: real.said.words,
        keys: real.said.keys,
    }
}
