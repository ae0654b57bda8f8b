//! From a stretch of audio to its words: the window, greedy decoding with a draft, and the guards.

use antiphon_providers::ProviderError;

use tokenizers::Tokenizer;

use super::guard;
use super::mel::HOP;
use super::network::{Config, Memory, Network, POSITIONS, TOKENS};
use crate::nn::{argmax, log_softmax};
use crate::pretrained::Pretrained;
use crate::refused;

/// The most of a draft that one pass checks.
const DRAFT: usize = 32;
/// The most tokens of a hint. Each costs about as much as 20 ms of audio.
const HINT: usize = 64;

pub fn knob(name: &str, default: f32) -> f32 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// A Whisper model with its vocabulary.
pub struct Transcriber {
    pub(super) network: Network,
    tokenizer: Tokenizer,
    /// Tokens that write sounds rather than words, such as the brackets of `[BLANK_AUDIO]`.
    suppressed: Vec<u32>,
    /// Ends the text. Every later token is a control token.
    end: u32,
    no_speech: u32,
    /// Begins the text that came before the audio.
    earlier: u32,
}

/// What was heard.
#[derive(Default)]
pub struct Words {
    /// Empty if there were none.
    pub text: String,
    /// The draft for the next try at the same utterance.
    pub tokens: Vec<u32>,
}

struct Decoded {
    tokens: Vec<u32>,
    no_speech: f32,
    mean_log_probability: f32,
    looped: bool,
}

/// What followed, in `draft`, the token that `tokens` ends with: its occurrence nearest to the same place.
fn continuation<'a>(draft: &'a [u32], tokens: &[u32]) -> &'a [u32] {
    let Some(last) = tokens.last() else { return draft };
    let after = (1..=draft.len()).filter(|&after| draft[after - 1] == *last && after.abs_diff(tokens.len()) < 6);
    after.min_by_key(|after| after.abs_diff(tokens.len())).map_or(&[], |after| &draft[after..])
}

impl Transcriber {
    /// Reads and quantizes the model.
    pub fn load(files: Pretrained<Config>) -> Result<Self, ProviderError> {
        let (network, mut tokenizer) = files.read(Network::load)?;
        let find = |names: &[&str]| {
            let token = names.iter().find_map(|name| tokenizer.token_to_id(name));
            token.ok_or_else(|| refused(format!("the tokenizer.json of {} is not Whisper's; replace it", files.name)))
        };
        let (end, no_speech) = (find(&["<|endoftext|>"])?, find(&["<|nospeech|>", "<|nocaptions|>"])?);
        let earlier = find(&["<|startofprev|>"])?;
        tokenizer.set_encode_special_tokens(true);
        let mut suppressed = files.config.suppress_tokens.clone();
        let marks_a_sound = |token: &u32| tokenizer.id_to_token(*token).is_some_and(|t| t.contains(['[', '(', '*']));
        suppressed.extend((0..end).filter(marks_a_sound));
        suppressed.retain(|&token| token < end);
        Ok(Self { network, tokenizer, suppressed, end, no_speech, earlier })
    }

    /// The tokens that ask for a transcript in `language`, a BCP 47 tag.
    pub fn prompt(&self, language: &str) -> Result<Vec<u32>, ProviderError> {
        const MULTILINGUAL_VOCABULARY: usize = 51_865;
        let code = language.split(['-', '_']).next().unwrap_or_default().to_lowercase();
        let tag = format!("<|{code}|>");
        let names = match self.network.vocabulary() >= MULTILINGUAL_VOCABULARY {
            true if code.len() <= 3 => Some(vec!["<|startoftranscript|>", &tag, "<|transcribe|>", "<|notimestamps|>"]),
            false if code == "en" => Some(vec!["<|startoftranscript|>", "<|notimestamps|>"]),
            _ => None,
        };
        names
            .and_then(|names| names.iter().map(|name| self.tokenizer.token_to_id(name)).collect())
            .ok_or_else(|| refused(format!("this Whisper model has no language {language:?}; use a tag such as en")))
    }

    /// `text` as the tokens of earlier speech. Only the end of a long one is kept.
    pub fn hint(&self, text: &str) -> Vec<u32> {
        let words = text[text.ceil_char_boundary(text.len().saturating_sub(16 * HINT))..].split_whitespace();
        let encoded = self.tokenizer.encode_fast(words.flat_map(|word| [" ", word]).collect::<String>(), false);
        match encoded.as_ref().map(|encoded| encoded.get_ids()) {
            Ok([]) | Err(_) => Vec::new(),
            Ok(tokens) => [&[self.earlier], &tokens[tokens.len().saturating_sub(HINT)..]].concat(),
        }
    }

    /// Transcribes at most 28 s of 16 kHz audio. A good `draft` makes it quicker, and changes nothing else.
    pub async fn transcribe(&self, hint: &[u32], prompt: &[u32], audio: &[i16], draft: &[u32]) -> Words {
        if guard::is_silent(audio) {
            return Words::default();
        }
        let heard = audio.len().div_ceil(2 * HOP);
        let near = (heard + knob("PAD", 50.0) as usize).max(knob("MIN", 0.0) as usize).min(POSITIONS);
        let far = (knob("FAR", 0.0) as usize).min(POSITIONS - near);
        let reach = (knob("REACH", 1500.0) as usize).max(near + far);
        let positions: Vec<usize> = (0..near).chain((1..=far).map(|n| near - 1 + n * (reach - near) / far)).collect();
        let mut memory = self.network.encode(audio, &positions, near, (reach - near) as f32 / far.max(1) as f32).await;
        let most = (8 + heard / 5).min(TOKENS - hint.len() - prompt.len() - 1);
        let decoded = self.decode(&mut memory, hint, prompt, draft, most).await;
        let text = self.text(&decoded.tokens);
        if knob("DEBUG", 0.0) > 0.0 {
            eprintln!(
                "D ns={:.3} lp={:.2} loop={} n={} {text}",
                decoded.no_speech, decoded.mean_log_probability, decoded.looped, heard
            );
        }
        match guard::is_invented(&text, decoded.no_speech, decoded.mean_log_probability) {
            true => Words::default(),
            false => Words { text, tokens: decoded.tokens },
        }
    }

    fn text(&self, tokens: &[u32]) -> String {
        let text = self.tokenizer.decode(tokens, true).unwrap_or_default();
        text.replace(char::REPLACEMENT_CHARACTER, "").trim_start_matches(['-', '.', ' ']).trim_end().into()
    }

    async fn decode(&self, memory: &mut Memory, hint: &[u32], prompt: &[u32], draft: &[u32], most: usize) -> Decoded {
        let mut decoded = Decoded { tokens: Vec::new(), no_speech: 0.0, mean_log_probability: 0.0, looped: false };
        let (mut unread, mut at, mut scores) = ([hint, prompt].concat(), 0, Vec::new());
        let (tokens, vocabulary) = (&mut decoded.tokens, self.network.vocabulary());
        'text: loop {
            let guesses = continuation(draft, tokens);
            let guesses = &guesses[..guesses.len().min(DRAFT).min(most - tokens.len())];
            let unwanted = if at == 0 { hint.len() } else { 0 };
            let mut logits = self.network.decode(memory, at, &[&unread, guesses].concat(), unwanted).await;
            if at == 0 {
                decoded.no_speech = log_softmax(&logits[..vocabulary], self.no_speech as usize).exp();
            }
            for (index, logits) in logits.chunks_exact_mut(vocabulary).skip(unread.len() - unwanted - 1).enumerate() {
                let logits = &mut logits[..=self.end as usize];
                self.suppressed.iter().for_each(|&token| logits[token as usize] = -1e4);
                let token = argmax(logits) as u32;
                scores.push(log_softmax(logits, token as usize));
                if token == self.end {
                    break 'text;
                }
                tokens.push(token);
                if let Some(kept) = guard::before_loop(tokens, tokens.len() >= most, |tokens| self.text(tokens)) {
                    tokens.truncate(kept);
                    scores.truncate(kept);
                    decoded.looped = true;
                    break 'text;
                }
                if guesses.get(index) != Some(&token) {
                    (unread, at) = (vec![token], hint.len() + prompt.len() + tokens.len() - 1);
                    break;
                }
            }
        }
        decoded.mean_log_probability = scores.iter().sum::<f32>() / scores.len().max(1) as f32;
        decoded
    }
}
