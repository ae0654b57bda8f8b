//! Text that is known whole, and so is voiced a sentence at a time.

use crate::speech::{Diction, Phrase};

/// One phrase for each sentence of English, with no name respelled.
pub fn sentences(text: &str) -> Vec<Phrase> {
    Diction::default().sentences(text)
}
