//! What each side has heard of the other.

use crate::{Said, Speaker};

/// Older entries are forgotten.
const MOST_ENTRIES: usize = 400;
/// Many go at once, since each loss changes the prefix that a model has cached.
const FORGOTTEN_AT_ONCE: usize = 100;

#[derive(Clone, Debug, Default)]
pub(crate) struct History(Vec<Said>);

impl History {
    /// Words from the speaker who spoke last join that entry, since some models insist that speakers alternate.
    pub(crate) fn add(&mut self, speaker: Speaker, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.speaker == speaker => last.text = format!("{} {text}", last.text),
            _ => self.0.push(Said { speaker, text: text.to_owned() }),
        }
        if self.0.len() > MOST_ENTRIES {
            self.0.drain(..FORGOTTEN_AT_ONCE);
        }
    }

    /// A copy that ends with the caller's new words.
    pub(crate) fn followed_by(&self, text: &str) -> Vec<Said> {
        let mut copy = self.clone();
        copy.add(Speaker::Caller, text);
        copy.0
    }
}
