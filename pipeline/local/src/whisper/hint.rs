//! Favours the words that a caller is expected to say.
//!
//! Given as Whisper's prompt, such words come back unsaid: "sorry" becomes "Yes", and one name another. So a hint only
//! chooses between readings that are nearly as likely without it, and has no say in whether another word follows.

use std::collections::BTreeSet;

use tokenizers::Tokenizer;

/// Further words are ignored.
const MOST_WORDS: usize = 256;
const LONGEST_WORD: usize = 64;
/// A hint of more tokens than this is not tried as a prompt, which would be slow.
const LONGEST_PROMPT: usize = 96;

// Bonuses, as log-probabilities. Much larger ones make expected words be heard in place of others.
const TO_BEGIN: f32 = 3.0;
const TO_GO_ON: f32 = 6.0;
const FOR_EACH_TOKEN: f32 = 4.0;

/// The expected words, as tokens.
#[derive(Default)]
pub struct Hint {
    spellings: BTreeSet<Vec<u32>>,
    /// The words as earlier speech, if any is too rare to be one token. Favouring one token at a time seldom finds those.
    pub prompt: Option<Vec<u32>>,
}

impl Hint {
    /// Expects each word of `text`, in lower case and with a capital.
    pub fn new(text: &str, tokenizer: &Tokenizer) -> Self {
        let encode = |text: String| tokenizer.encode_fast(text, false).map_or(vec![], |text| text.get_ids().to_vec());
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'');
        let words: Vec<_> = words.filter(|word| (1..=LONGEST_WORD).contains(&word.len())).take(MOST_WORDS).collect();
        let spell = |word: &&str| {
            let (first, rest) = word.split_at(word.ceil_char_boundary(1));
            [format!(" {}", word.to_lowercase()), format!(" {}{rest}", first.to_uppercase())].map(encode)
        };
        let spellings: Vec<_> = words.iter().map(spell).collect();
        let has_a_rare_word = spellings.iter().any(|both| both.iter().all(|tokens| tokens.len() > 1));
        let prompt = has_a_rare_word.then(|| encode(format!(" {}.", words.join(" "))));
        Self {
            spellings: spellings.into_iter().flatten().filter(|tokens| !tokens.is_empty()).collect(),
            prompt: prompt.filter(|prompt| prompt.len() <= LONGEST_PROMPT),
        }
    }

    /// The token to write after `written`, when `likeliest` is what Whisper would write.
    pub fn choose(&self, logits: &[f32], written: &[u32], likeliest: u32, begins_a_word: bool) -> u32 {
        let first_tokens = self.spellings.iter().filter(|_| begins_a_word).map(|word| (word[0], TO_BEGIN));
        let next_tokens = self.spellings.iter().flat_map(|word| {
            (1..word.len()).filter(|&begun| written.ends_with(&word[..begun])).map(|begun| (word[begun], TO_GO_ON))
        });
        let score = |&(token, bonus): &(u32, f32)| logits.get(token as usize).map_or(f32::MIN, |logit| logit + bonus);
        let choices = first_tokens.chain(next_tokens).chain([(likeliest, 0.0)]);
        choices.max_by(|a, b| score(a).total_cmp(&score(b))).map_or(likeliest, |(token, _)| token)
    }

    /// What a reading gains, as a log-probability, from the expected words that it holds.
    pub fn bonus(&self, tokens: &[u32]) -> f32 {
        let held = self.spellings.iter().filter(|word| tokens.windows(word.len()).any(|run| run == &word[..]));
        held.map(|word| FOR_EACH_TOKEN * word.len() as f32).sum()
    }
}
