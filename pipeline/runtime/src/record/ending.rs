//! What a call came to.

use jiff::Timestamp;

use super::CallRecord;

/// A call that ends otherwise was broken off by the server or the network, which says nothing about its step.
const GIVING_UP: [&str; 5] = ["caller_hung_up", "idle", "too_long", "transferred", "agent_hung_up"];

impl CallRecord {
    /// Marks the call as over.
    pub fn end(&mut self, at: Timestamp, cause: &str) {
        (self.ended_at, self.end_cause) = (Some(at), Some(cause.to_owned()));
        self.gave_up_at = self.step_given_up();
    }

    /// Gives a record from before calls had outcomes what its turns say.
    pub fn complete_from_turns(&mut self) {
        let mut open: Option<String> = None;
        for turn in self.turns.iter_mut().filter(|turn| turn.source != "prompt") {
            turn.asked = std::mem::replace(&mut open, turn.step.clone());
            let step = turn.step.as_ref().or(turn.asked.as_ref());
            turn.flow = step.and_then(|step| step.split_once('.')).map(|(flow, _)| flow.to_owned());
        }
        self.outcome = self.turns.iter().rev().find_map(|turn| turn.outcome.clone());
        self.gave_up_at = self.step_given_up();
    }

    /// The question that was open at the end, or the one whose answer led out of the call with nothing done.
    fn step_given_up(&self) -> Option<String> {
        self.end_cause.as_deref().filter(|cause| GIVING_UP.contains(cause))?;
        let last = self.turns.iter().rfind(|turn| turn.source != "prompt" || turn.step.is_some())?;
        let was_unanswered = last.agent_text.is_empty() && last.step.is_none();
        match last.then.is_some() || was_unanswered {
            true if last.outcome.is_some() || last.tools.iter().any(|tool| tool.writes) => None,
            true => last.asked.clone(),
            false => last.step.clone(),
        }
    }
}
