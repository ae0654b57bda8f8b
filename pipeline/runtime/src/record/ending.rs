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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::TurnRecord;

    /// The caller is asked for a day, and then comes `last`.
    fn gave_up(last: TurnRecord, cause: &str) -> bool {
        let asking = TurnRecord { source: "flow".into(), step: Some("book.day".into()), ..TurnRecord::default() };
        let call = json!({"id": "1", "agent": "x", "tenant": "t", "transport": "sip", "direction": "in", "from": "",
                          "to": "", "started_at": "2026-01-05T08:10:00Z", "recorded": false, "turns": [asking, last]});
        let mut call: CallRecord = serde_json::from_value(call).unwrap();
        call.end(Timestamp::UNIX_EPOCH, cause);
        call.gave_up_at.inspect(|step| assert_eq!(step, "book.day")).is_some()
    }

    #[test]
    fn a_caller_gives_up_by_leaving_a_question_with_nothing_done() {
        let (source, asked) = ("flow".to_owned(), Some("book.day".to_owned()));
        let reply = TurnRecord { source, asked, agent_text: "Very well.".into(), ..TurnRecord::default() };
        let idle_prompt = TurnRecord { source: "prompt".into(), ..TurnRecord::default() };
        let transfer = TurnRecord { then: Some("transfer".into()), ..reply.clone() };
        assert!(gave_up(idle_prompt.clone(), "idle"));
        assert!(!gave_up(idle_prompt, "server_lost"));
        assert!(gave_up(TurnRecord { agent_text: String::new(), ..reply.clone() }, "caller_hung_up"));
        assert!(!gave_up(reply, "caller_hung_up"));
        assert!(gave_up(transfer.clone(), "transferred"));
        assert!(!gave_up(TurnRecord { outcome: Some("emergency".into()), ..transfer }, "transferred"));
    }
}
