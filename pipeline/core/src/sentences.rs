//! Text that is known whole, and so is voiced a sentence at a time.

use crate::speech::{Phrase, Phraser};

/// One phrase for each sentence. The same sentence always gives the same phrase, so its audio can be stored.
pub fn sentences(text: &str) -> Vec<Phrase> {
    let mut phraser = Phraser::default();
    let mut sentences: Vec<Phrase> = Vec::new();
    for phrase in phraser.push(text).into_iter().chain(phraser.finish()) {
        match sentences.last_mut().filter(|open| !open.spoken().ends_with(['.', '?', '!'])) {
            Some(open) => open.words.extend(phrase.words),
            None => sentences.push(phrase),
        }
    }
    sentences
}
