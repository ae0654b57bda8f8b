//! Notices speech in another of the agent's languages.
//!
//! The first step of every reading also scores each language, so speech in the expected one costs nothing more. Forced
//! into the wrong language, Whisper translates or garbles; but it also takes a short word in an accent for any language.

use super::decoding::Reading;
use super::hint::Hint;

/// The place of the language's token in a prompt.
const LANGUAGE: usize = 1;
/// Of 16 kHz audio, with what is kept before the speech.
const FEWEST_SAMPLES: usize = 16_000;
const FEWEST_WORDS: usize = 2;
/// On telephone audio Whisper favours English by about this much, as a log-probability.
const HEAD_START_OF_ENGLISH: f32 = 2.5;
/// With this lead over the expected language, the audio is read in the other too, and the likelier reading wins.
const SLIGHT_LEAD: f32 = 0.5;
/// With this one, the expected language must also have been read with confidence. English in an accent is.
const CLEAR_LEAD: f32 = 3.5;
const CONFIDENT: f32 = -0.7;

/// Another language that a caller may speak.
pub struct Rival {
    /// The tokens that ask for a transcript in it.
    pub prompt: Vec<u32>,
    /// The words that matter most in it.
    pub hint: Hint,
}

/// Another language that the audio seems to be in.
#[derive(Clone, Copy)]
pub struct Suspicion {
    /// Its place among the rivals.
    pub rival: usize,
    lead: f32,
}

/// `logits` are those of a reading's first step, and `english` is that language's token.
pub fn suspected(logits: &[f32], prompt: &[u32], rivals: &[Rival], english: Option<u32>) -> Option<Suspicion> {
    let score = |prompt: &[u32]| {
        logits[prompt[LANGUAGE] as usize] - if Some(prompt[LANGUAGE]) == english { HEAD_START_OF_ENGLISH } else { 0.0 }
    };
    let all = rivals.iter().enumerate().map(|(rival, it)| Suspicion { rival, lead: score(&it.prompt) - score(prompt) });
    all.filter(|it| it.lead >= SLIGHT_LEAD).max_by(|a, b| a.lead.total_cmp(&b.lead))
}

/// Whether there is enough audio to tell its language by.
pub fn is_long_enough(audio: &[i16]) -> bool {
    audio.len() >= FEWEST_SAMPLES
}

impl Suspicion {
    /// Whether the reading in the other language, whose words are `text`, takes the place of the expected one.
    pub fn is_borne_out(self, other: &Reading, text: &str, expected: &Reading) -> bool {
        let (other, expected) = (other.mean_log_probability(), expected.mean_log_probability());
        text.split_whitespace().count() >= FEWEST_WORDS
            && (other > expected || (self.lead >= CLEAR_LEAD && expected < CONFIDENT))
    }
}
