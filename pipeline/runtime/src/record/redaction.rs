//! Takes a caller's details out of every field of a record that they can reach.

use antiphon_gateway::Redactor;
use antiphon_providers::{ChatRequest, Message, Role, ToolCall, ToolRound};
use jiff::civil::DateTime;
use serde_json::{Map, Value};

use super::CallRecord;

/// What is stored for something that could not be redacted.
const WITHHELD: &str = "[WITHHELD]";
/// Fewer keys are a choice from a menu.
const FEWEST_SECRET_KEYS: usize = 3;

impl CallRecord {
    /// If the model of names fails, no words and no values are kept.
    pub(crate) async fn redact(&mut self, redactor: &Redactor, now: DateTime) {
        self.redacted = true;
        self.withhold_the_unreadable();
        let messages = self.words().map(|(role, text)| Message::new(role, std::mem::take(text))).collect();
        let call = |(name, value): (String, &mut Value)| {
            let arguments = Map::from_iter([(name, value.take())]);
            (ToolCall { id: String::new(), name: String::new(), arguments, echo: None }, String::new())
        };
        let rounds = vec![ToolRound { said: String::new(), calls: self.data().map(call).collect() }];
        let redacted = redactor.redact_whole(ChatRequest { messages, rounds, ..ChatRequest::default() }, now).await;
        let redacted = redacted.inspect_err(|error| tracing::warn!("a transcript is withheld from the store: {error}"));
        let ChatRequest { messages, rounds, .. } = redacted.unwrap_or_default();

        let mut texts = messages.into_iter().map(|message| message.text);
        self.words().for_each(|(_, text)| *text = texts.next().unwrap_or_else(|| WITHHELD.into()));
        let calls = rounds.into_iter().flat_map(|round| round.calls);
        let mut values = calls.flat_map(|(call, _)| call.arguments.into_iter().map(|(_, value)| value));
        self.data().for_each(|(_, value)| *value = values.next().unwrap_or_else(|| WITHHELD.into()));
    }

    /// These have no sentence or known field around them, by which a secret could be told.
    fn withhold_the_unreadable(&mut self) {
        self.variables.values_mut().for_each(|value| *value = WITHHELD.into());
        for turn in &mut self.turns {
            turn.llm_requests.fill(WITHHELD.into());
            let details = turn.tools.iter_mut().filter_map(|tool| tool.detail.as_mut());
            details.chain(&mut turn.keys_sent).for_each(|text| *text = WITHHELD.into());
            if turn.keys.len() >= FEWEST_SECRET_KEYS {
                (turn.keys, turn.understood) = ("[KEYS]".into(), None);
            }
        }
        // What was keyed in was never said, so the transcript gives no sign that it is a secret.
        if self.turns.iter().any(|turn| turn.keys == "[KEYS]") {
            self.data().for_each(|(_, value)| hide_digits(value));
        }
    }

    fn words(&mut self) -> impl Iterator<Item = (Role, &mut String)> {
        let turns = self.turns.iter_mut();
        turns.flat_map(|turn| [(Role::User, &mut turn.caller_text), (Role::Assistant, &mut turn.agent_text)])
    }

    /// Each with a name that says what it is.
    fn data(&mut self) -> impl Iterator<Item = (String, &mut Value)> {
        let of_turns = self.turns.iter_mut().flat_map(|turn| {
            let answer = turn.understood.as_mut().map(|value| (turn.asked.clone().unwrap_or_default(), value));
            let of_tools = turn.tools.iter_mut().flat_map(|tool| tool.rows.iter_mut().chain([&mut tool.arguments]));
            answer.into_iter().chain(of_tools.map(|value| (String::new(), value)))
        });
        self.values.iter_mut().map(|(name, value)| (name.clone(), value)).chain(of_turns)
    }
}

/// Flows collect keys as text.
fn hide_digits(value: &mut Value) {
    match value {
        Value::String(text) if text.len() >= FEWEST_SECRET_KEYS && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            *text = "[KEYS]".into();
        }
        Value::Array(items) => items.iter_mut().for_each(hide_digits),
        Value::Object(fields) => fields.values_mut().for_each(hide_digits),
        _ => {}
    }
}
