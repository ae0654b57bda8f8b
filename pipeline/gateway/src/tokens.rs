//! Estimates tokens with no tokenizer, since each vendor has its own.

use antiphon_providers::{ChatRequest, Message, ToolCall, ToolRound};
use serde_json::{Map, Value};

/// What a chat template puts around a message.
const FRAMING: u32 = 4;

/// The tokens of each part of a request.
pub(crate) struct Estimate {
    /// The system prompt and the tools, which are never cut.
    pub fixed: u32,
    pub messages: Vec<u32>,
    pub rounds: u32,
}

impl Estimate {
    pub fn of(request: &ChatRequest, fixed: u32) -> Self {
        let tools =
            request.tools.iter().map(|tool| text(&tool.name) + text(&tool.description) + value(&tool.parameters));
        Self {
            fixed: fixed + tools.sum::<u32>(),
            messages: request.messages.iter().map(|Message { text: said, .. }| FRAMING + text(said)).collect(),
            rounds: rounds(&request.rounds),
        }
    }

    pub fn total(&self) -> u32 {
        self.fixed + self.messages.iter().sum::<u32>() + self.rounds
    }
}

/// A token holds a word of up to eight letters or up to three digits. Any other character but a space is one.
pub(crate) fn text(text: &str) -> u32 {
    let (mut tokens, mut letters, mut digits) = (0, 0_u32, 0_u32);
    for byte in text.bytes() {
        letters = if byte.is_ascii_alphabetic() { letters + 1 } else { 0 };
        digits = if byte.is_ascii_digit() { digits + 1 } else { 0 };
        let begins_a_character = byte >= 0xc0;
        tokens += u32::from(letters % 8 == 1 || digits % 3 == 1 || byte.is_ascii_punctuation() || begins_a_character);
    }
    tokens
}

pub(crate) fn rounds(rounds: &[ToolRound]) -> u32 {
    let call =
        |(call, result): &(ToolCall, String)| 2 * FRAMING + text(&call.name) + object(&call.arguments) + text(result);
    rounds.iter().map(|round| text(&round.said) + round.calls.iter().map(call).sum::<u32>()).sum()
}

fn object(fields: &Map<String, Value>) -> u32 {
    fields.iter().map(|(key, field)| 2 + text(key) + value(field)).sum()
}

fn value(json: &Value) -> u32 {
    match json {
        Value::String(string) => text(string),
        Value::Array(items) => items.iter().map(|item| 1 + value(item)).sum(),
        Value::Object(fields) => object(fields),
        _ => 1,
    }
}
