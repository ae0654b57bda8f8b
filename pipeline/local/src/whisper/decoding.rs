//! Greedy decoding, which checks a draft many tokens at a time.

use super::hint::Hint;
use super::network::{Memory, TOKENS};
use super::transcribe::Transcriber;
use super::{guard, rival};
use crate::nn::{argmax, log_softmax};

/// The most of a draft that one pass checks.
const DRAFT: usize = 32;

/// Reads one stretch of audio.
pub struct Decoder<'a> {
    pub model: &'a Transcriber,
    pub memory: Memory,
    pub hint: &'a Hint,
    /// The tokens that ask for a transcript.
    pub prompt: &'a [u32],
    /// The other languages that the audio may be in.
    pub others: &'a [rival::Rival],
    /// More tokens than the audio can hold.
    pub most: usize,
}

/// One way to read the audio.
#[derive(Default)]
pub struct Reading {
    pub tokens: Vec<u32>,
    /// Of the tokens and the end after them, with no bonus from the hint.
    pub log_probability: f32,
    /// The probability that there are no words.
    pub no_speech: f32,
    pub suspicion: Option<rival::Suspicion>,
}

impl Reading {
    pub fn mean_log_probability(&self) -> f32 {
        self.log_probability / (self.tokens.len() + 1) as f32
    }
}

/// What followed, in `draft`, the token that `tokens` ends with: its occurrence nearest to the same place.
fn continuation<'a>(draft: &'a [u32], tokens: &[u32]) -> &'a [u32] {
    let Some(last) = tokens.last() else { return draft };
    let after = (1..=draft.len()).filter(|&after| draft[after - 1] == *last && after.abs_diff(tokens.len()) < 6);
    after.min_by_key(|after| after.abs_diff(tokens.len())).map_or(&[], |after| &draft[after..])
}

impl Decoder<'_> {
    /// The likeliest reading when the tokens of `earlier` come before the prompt.
    pub async fn read(&mut self, earlier: &[u32], draft: &[u32]) -> Reading {
        let (model, vocabulary) = (self.model, self.model.network.vocabulary());
        let (mut unread, mut at) = ([earlier, self.prompt].concat(), 0);
        let (start, most) = (unread.len(), self.most.min(TOKENS - unread.len() - 1));
        let (mut reading, mut scores) = (Reading::default(), Vec::new());
        let tokens = &mut reading.tokens;
        'text: loop {
            let guesses = continuation(draft, tokens);
            let guesses = &guesses[..guesses.len().min(DRAFT).min(most - tokens.len())];
            let asked = unread.len().min(self.prompt.len());
            let text = [&unread, guesses].concat();
            let mut logits = model.network.decode(&mut self.memory, at, &text, asked + guesses.len()).await;
            if at == 0 {
                reading.no_speech = log_softmax(&logits[..vocabulary], model.no_speech as usize).exp();
                reading.suspicion = rival::suspected(&logits, self.prompt, self.others, model.english);
            }
            for (index, logits) in logits.chunks_exact_mut(vocabulary).skip(asked - 1).enumerate() {
                let logits = model.writable(logits);
                let likeliest = argmax(logits) as u32;
                let token = self.hint.choose(logits, tokens, likeliest, model.begins_a_word(likeliest));
                scores.push(log_softmax(logits, token as usize));
                if token == model.end {
                    break 'text;
                }
                tokens.push(token);
                if let Some(kept) = guard::before_loop(tokens, tokens.len() >= most, |tokens| model.text(tokens)) {
                    tokens.truncate(kept);
                    scores.truncate(kept);
                    break 'text;
                }
                if guesses.get(index) != Some(&token) {
                    (unread, at) = (vec![token], start + tokens.len() - 1);
                    break;
                }
            }
        }
        reading.log_probability = scores.iter().sum();
        reading
    }

    /// How likely it is that the audio holds `tokens` and no more.
    pub async fn log_probability(&mut self, tokens: &[u32]) -> f32 {
        let (model, text) = (self.model, [self.prompt, tokens].concat());
        let mut logits = model.network.decode(&mut self.memory, 0, &text, tokens.len() + 1).await;
        let steps = logits.chunks_exact_mut(model.network.vocabulary()).zip(tokens.iter().chain([&model.end]));
        steps.map(|(logits, &token)| log_softmax(model.writable(logits), token as usize)).sum()
    }
}
