//! What is added to a call from outside it, for the LLM to know.

use std::sync::Arc;

use parking_lot::Mutex;

const MAX_BYTES: usize = 32_000;

/// Notes for the LLM. Its clones, and every state of the call, share them.
#[derive(Clone, Debug, Default)]
pub struct Context(Arc<Mutex<Vec<String>>>);

/// Why a note was not added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContextError {
    /// It has no text.
    #[error("the context is empty")]
    Empty,
    /// There is no room for it.
    #[error("a call's context may be 32,000 bytes in all")]
    Full,
}

impl Context {
    /// Adds a note, which every later request to the LLM holds.
    pub fn add(&self, text: &str) -> Result<(), ContextError> {
        let (text, mut notes) = (text.trim(), self.0.lock());
        if text.is_empty() {
            return Err(ContextError::Empty);
        }
        if notes.iter().map(String::len).sum::<usize>() + text.len() > MAX_BYTES {
            return Err(ContextError::Full);
        }
        notes.push(text.into());
        Ok(())
    }

    /// The notes, for the system prompt.
    pub(crate) fn summary(&self) -> Option<String> {
        let notes = self.0.lock();
        (!notes.is_empty()).then(|| format!("Notes added during this call, oldest first:\n{}", notes.join("\n")))
    }
}
