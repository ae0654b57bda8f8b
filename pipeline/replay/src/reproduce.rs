//! Gives a fresh engine a call's inputs, and checks that it decides as the call's engine did.

use antiphon_core::{Action, Moment, Notice};
use serde_json::Value;

use crate::decisions::Decisions;
use crate::{Input, Log, Step};

/// How much was found to be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reproduced {
    /// The inputs that the engine was given.
    pub inputs: usize,
    /// Its actions, and the changes of its timer.
    pub decisions: usize,
    /// The turns that were finished, the agent's own included.
    pub turns: usize,
}

/// The first decision that is not the one in the file.
#[derive(Clone, Debug)]
pub struct Divergence {
    /// The file's line, counted from 1.
    pub line: usize,
    /// The time in the call.
    pub at: Moment,
    /// What the engine was told.
    pub input: Input,
    /// What the call's engine decided. `None` if it decided nothing more.
    pub recorded: Option<Value>,
    /// What this one decided.
    pub replayed: Option<Value>,
    /// What came before it.
    pub before: Reproduced,
}

impl Log {
    /// Checks every decision, in order, to the nanosecond.
    pub fn reproduce(&self) -> Result<Reproduced, Box<Divergence>> {
        let (mut engine, mut decisions) = (self.header.start.engine(), Decisions::default());
        let mut same = Reproduced::default();
        for (line, entry) in &self.entries {
            let Step { at, input, actions, deadline } = Step::take(&mut engine, entry.at, entry.input.clone());
            let turns = actions.iter().filter(|action| matches!(action, Action::Notify(Notice::Finished(_)))).count();
            let replayed = decisions.of(actions, deadline);
            let agreed = replayed.iter().zip(&entry.decisions).take_while(|(ours, theirs)| ours == theirs).count();
            same.decisions += agreed;
            let [recorded, replayed] = [&entry.decisions, &replayed].map(|all| all.get(agreed).cloned());
            if recorded.is_some() || replayed.is_some() {
                return Err(Box::new(Divergence { line: *line, at, input, recorded, replayed, before: same }));
            }
            (same.inputs, same.turns) = (same.inputs + 1, same.turns + turns);
        }
        Ok(same)
    }
}
