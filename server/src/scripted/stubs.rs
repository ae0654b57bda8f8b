//! Answers in place of tools: those that the script stubs, and those that would write to something real.

use std::collections::BTreeMap;
use std::time::Duration;

use antiphon_tools::{Action, Branch, Outcome, Row, StandIn, Stub, Tool};
use parking_lot::Mutex;

pub struct Stubs {
    /// The answers left for each tool. The last is never used up.
    answers: Mutex<BTreeMap<String, Vec<Stub>>>,
    live: bool,
    database_is_scratch: bool,
    refused: Mutex<Vec<String>>,
}

impl Stubs {
    pub fn new(answers: BTreeMap<String, Vec<Stub>>, live: bool, database_is_scratch: bool) -> Self {
        Self { answers: Mutex::new(answers), live, database_is_scratch, refused: Mutex::default() }
    }

    /// The tools that were kept from writing since this was last asked.
    pub fn take_refused(&self) -> Vec<String> {
        std::mem::take(&mut self.refused.lock())
    }
}

impl StandIn for Stubs {
    fn covers(&self, tool: &Tool) -> bool {
        let is_scratch = self.database_is_scratch && matches!(tool.action, Action::Sql(_));
        self.answers.lock().contains_key(&tool.name) || (tool.writes && !is_scratch && !self.live)
    }

    fn answer(&self, tool: &Tool, _: &Row) -> Stub {
        match self.answers.lock().get_mut(&tool.name) {
            Some(answers) if answers.len() > 1 => answers.remove(0),
            Some(answers) => answers[0].clone(),
            None => {
                self.refused.lock().push(tool.name.clone());
                Stub { delay: Duration::ZERO, outcome: Outcome::failed(Branch::Error, "it needs a stub or --live") }
            }
        }
    }
}
