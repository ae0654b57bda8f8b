//! The redactor, with a rule in the place of its model.

use std::sync::Arc;

use antiphon_providers::{Job, Message, ProviderError, Role};
use futures_util::FutureExt;

use crate::redaction::Redactor;
use crate::speech::NOW;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entity {
    None,
    Other,
    Person,
}

pub struct NameFinder;

impl NameFinder {
    pub async fn label(&self, sentences: Vec<Vec<String>>, _: Job) -> Result<Vec<Vec<Entity>>, ProviderError> {
        let label = |word: &String| [Entity::None, Entity::Person, Entity::Other][word.len() % 3];
        Ok(sentences.iter().map(|words| words.iter().map(label).collect()).collect())
    }
}

/// Hides a conversation of a message a line, and then restores the text as a reply, in the tokens between its `|`s.
pub(crate) fn redact(text: &str) {
    let redactor = Redactor::new(Arc::new(NameFinder), &["Maple Clinic 555 0100".into()]);
    let turns = text.lines().zip([Role::Assistant, Role::User].into_iter().cycle());
    let messages: Vec<_> = turns.map(|(line, role)| Message::new(role, line)).collect();
    let count = messages.len();
    assert_eq!(redactor.redact(messages, NOW).now_or_never().unwrap().unwrap().len(), count);
    let mut held = String::new();
    for token in text.split('|') {
        held += token;
        redactor.restore_speech(&mut held, false);
    }
    redactor.restore_speech(&mut held, true);
    assert_eq!(held, "");
}
