//! The small model, and which turns it takes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_agent::SmallLlm;
use antiphon_providers::{ChatRequest, Llm, Role};
use parking_lot::Mutex;

/// Words that ask for reasoning, or say that the last answer would not do.
const DEMANDING: [&str; 12] = [
    "why",
    "explain",
    "compare",
    "difference",
    "recommend",
    "should i",
    "what if",
    "calculate",
    "instead",
    "unless",
    "wrong",
    "complaint",
];
/// How long the large model takes every turn after the small one has failed.
const REST: Duration = Duration::from_secs(30);

pub(crate) struct Small {
    pub llm: Arc<dyn Llm>,
    max_words: usize,
    not_for: Vec<String>,
    failed: Mutex<Option<Instant>>,
}

impl Small {
    pub fn new(config: &SmallLlm, llm: Arc<dyn Llm>) -> Self {
        let not_for = config.not_for.iter().map(String::as_str).chain(DEMANDING).map(word_starts).collect();
        Self { llm, max_words: config.max_words as usize, not_for, failed: Mutex::default() }
    }

    pub fn takes(&self, request: &ChatRequest) -> bool {
        let Some(said) = request.messages.last().filter(|message| message.role == Role::User) else { return false };
        let words = word_starts(&said.text);
        said.text.split_whitespace().count() <= self.max_words
            && said.text.matches('?').count() <= 1
            && !self.not_for.iter().any(|phrase| words.contains(phrase))
            && (request.tools.is_empty() || !self.llm.info().embedded)
            && self.failed.lock().is_none_or(|at| at.elapsed() > REST)
    }

    pub fn rest(&self) {
        *self.failed.lock() = Some(Instant::now());
    }
}

/// Each word in lower case after a space, so that "refund" is found in "Refunds?" and not in "nonrefundable".
fn word_starts(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.flat_map(|word| [" ", word]).collect::<String>().to_lowercase()
}
