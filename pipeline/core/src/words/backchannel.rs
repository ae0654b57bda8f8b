//! Tells a listener's murmur from an interruption.

use super::plain_words;

const MURMURS: &[&str] = &[
    "mm", "mmm", "hm", "hmm", "mhm", "mhmm", "mmhm", "mmhmm", "mmmhmm", "uhhuh", "uh", "huh", "um", "ah", "aha", "oh",
    "ahem", "yeah", "yep", "yup", "yes", "ok", "okay", "right", "alright", "sure", "good", "great", "cool", "gotcha",
    "sí", "si", "ajá", "aja", "ujú", "ajam", "ya", "claro", "vale", "bueno", "bien", "entiendo", "correcto", "exacto",
    "eh", "perfecto",
];
const MURMURED_PAIRS: &[[&str; 2]] = &[
    ["i", "see"],
    ["got", "it"],
    ["all", "right"],
    ["go", "on"],
    ["de", "acuerdo"],
    ["muy", "bien"],
    ["está", "bien"],
    ["ya", "veo"],
];
const STOP_WORDS: &[&str] = &[
    "wait",
    "stop",
    "no",
    "hold",
    "hang",
    "sorry",
    "actually",
    "excuse",
    "espere",
    "espera",
    "espérese",
    "momento",
    "perdón",
    "disculpe",
    "alto",
    "oiga",
];

fn words_beyond_murmurs(text: &str) -> Vec<String> {
    let words = plain_words(text);
    let (mut rest, mut beyond) = (words.as_slice(), Vec::new());
    while let [word, after @ ..] = rest {
        let paired = after.first().is_some_and(|next| MURMURED_PAIRS.contains(&[word, next]));
        if !paired && !MURMURS.contains(&word.as_str()) {
            beyond.push(word.clone());
        }
        rest = &after[usize::from(paired)..];
    }
    beyond
}

/// It says only "I am listening", or nothing.
pub(crate) fn is_backchannel(text: &str) -> bool {
    words_beyond_murmurs(text).is_empty()
}

/// It opens with "wait" or the like.
pub(crate) fn is_a_call_to_stop(text: &str) -> bool {
    words_beyond_murmurs(text).first().is_some_and(|word| STOP_WORDS.contains(&word.as_str()))
}

/// Even a partial transcript is enough to tell. One stray word is not: it may be half of a murmur.
pub(crate) fn is_clear_interruption(text: &str) -> bool {
    let words = words_beyond_murmurs(text);
    words.len() >= 2 || words.iter().any(|word| STOP_WORDS.contains(&word.as_str()))
}
