//! Partials that were embedded while the caller was still speaking.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::Meaning;

/// A few for each call that is speaking. When it is full, the oldest goes.
const KEPT: usize = 512;

/// An agent's latest partials. A final transcript is most often its last partial, with a full stop.
#[derive(Default)]
pub(crate) struct Foreseen(Mutex<VecDeque<(String, Meaning)>>);

impl Foreseen {
    pub fn get(&self, said: &str) -> Option<Meaning> {
        let key = key(said);
        let found = self.0.lock().iter().rfind(|(earlier, _)| *earlier == key)?.1.clone();
        Some(found.written_as(said))
    }

    pub fn keep(&self, said: &str, meaning: Meaning) {
        let mut kept = self.0.lock();
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back((key(said), meaning));
    }
}

/// What the embedder sees, which is no case.
fn key(said: &str) -> String {
    super::meaning::bare(said).to_lowercase()
}
