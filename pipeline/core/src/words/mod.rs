//! What the engine reads from words: whether they are real, finished, or only a murmur.
//!
//! The lists hold English and Spanish together, since a caller may use either before the call has changed language.

mod backchannel;
mod invented;
mod reading;

use std::time::Duration;

pub(crate) use backchannel::{is_a_call_to_stop, is_backchannel, is_clear_interruption};
pub(crate) use invented::without_inventions;
pub(crate) use reading::Reading;

/// The words in lower case, without punctuation. Texts with the same plain words say the same.
pub(crate) fn plain_words(text: &str) -> Vec<String> {
    text.split_whitespace().map(plain).filter(|word| !word.is_empty()).collect()
}

fn plain(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// How many of `words`, which take `whole` to say, are said in the first `part`. A word counts from its middle.
pub(crate) fn spoken_share<'a>(words: impl Iterator<Item = &'a str> + Clone, part: Duration, whole: Duration) -> usize {
    let weight = |word: &str| word.chars().count() as f64 + 1.0;
    let reached = words.clone().map(weight).sum::<f64>() * part.as_secs_f64() / whole.as_secs_f64().max(1e-9);
    let mut before = 0.0;
    words
        .take_while(|word| {
            before += weight(word);
            before - weight(word) / 2.0 <= reached
        })
        .count()
}
