//! Notices speech in another of the agent's languages.
//!
//! The first step of every reading also scores each language, so speech in the expected one costs nothing more. Forced
//! into the wrong language, Whisper translates or garbles; but it also takes a short word in an accent for any language.

use super::decoding::Reading;

/// The place of the language's token in a prompt.
const LANGUAGE: usize = 1;
/// Of 16 kHz audio, with what is kept before the speech.
const FEWEST_SAMPLES: usize = 16_000;
const FEWEST_WORDS: usize = 2;
/// How much likelier than the expected language the other must be, as a log-probability.
const LEAD: f32 = 2.0;

/// The place among `others` of the likeliest language, if `logits` put it well ahead of the one that `prompt` asks for.
pub fn suspected(logits: &[f32], prompt: &[u32], others: &[Vec<u32>]) -> Option<usize> {
    let score = |prompt: &[u32]| logits[prompt[LANGUAGE] as usize];
    let best = (0..others.len()).max_by(|&a, &b| score(&others[a]).total_cmp(&score(&others[b])))?;
    if std::env::var("LID").is_ok() { eprintln!("LID lead {:.1}", score(&others[best]) - score(prompt)); }
    (score(&others[best]) - score(prompt) >= LEAD).then_some(best)
}

/// Whether there is enough audio to tell its language by.
pub fn is_long_enough(audio: &[i16]) -> bool {
    audio.len() >= FEWEST_SAMPLES
}

/// Whether the reading in the other language, whose words are `text`, explains the audio better.
pub fn wins(other: &Reading, text: &str, expected: &Reading) -> bool {
    if std::env::var("LID").is_ok() { eprintln!("LID other {text:?} {:.2} vs {:.2}", other.mean_log_probability(), expected.mean_log_probability()); }
    text.split_whitespace().count() >= FEWEST_WORDS && other.mean_log_probability() > expected.mean_log_probability()
}
