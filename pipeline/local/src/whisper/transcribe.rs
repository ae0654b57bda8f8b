//! From a stretch of audio to its words: the encoder, the decoder, the guards and the hint.

use antiphon_providers::ProviderError;
use tokenizers::Tokenizer;

use super::decoding::Decoder;
use super::hint::Hint;
use super::network::{Config, Network};
use super::padding::{POSITION, Padding};
use super::{guard, rival};
use crate::pretrained::Pretrained;
use crate::refused;

/// A Whisper model with its vocabulary.
pub struct Transcriber {
    pub(super) network: Network,
    pub(super) padding: Padding,
    tokenizer: Tokenizer,
    /// Tokens that write sounds rather than words, such as the brackets of `[BLANK_AUDIO]`.
    suppressed: Vec<u32>,
    /// Ends the text. Every later token is a control token.
    pub(super) end: u32,
    pub(super) no_speech: u32,
    pub(super) english: Option<u32>,
    /// Begins the text that was said before the audio.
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

impl Transcriber {
    /// Reads and quantizes the model.
    pub fn load(files: Pretrained<Config>) -> Result<Self, ProviderError> {
        let (network, tokenizer) = files.read(Network::load)?;
        let find = |names: &[&str]| {
            let token = names.iter().find_map(|name| tokenizer.token_to_id(name));
            token.ok_or_else(|| refused(format!("the tokenizer.json of {} is not Whisper's; replace it", files.name)))
        };
        let (end, no_speech) = (find(&["<|endoftext|>"])?, find(&["<|nospeech|>", "<|nocaptions|>"])?);
        let mut suppressed = files.config.suppress_tokens.clone();
        let marks_a_sound = |token: &u32| tokenizer.id_to_token(*token).is_some_and(|t| t.contains(['[', '(', '*']));
        suppressed.extend((0..end).filter(marks_a_sound));
        suppressed.retain(|&token| token < end);
        let earlier = find(&["<|startofprev|>"])?;
        let english = tokenizer.token_to_id("<|en|>");
        Ok(Self { english, padding: Padding::new(&network), network, tokenizer, suppressed, end, no_speech, earlier })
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

    /// Expects the words of `text`.
    pub fn hint(&self, text: &str) -> Hint {
        Hint::new(text, &self.tokenizer)
    }

    /// Transcribes at most 28 s of 16 kHz audio. A good `draft` makes it quicker, and changes nothing else.
    pub async fn transcribe(&self, hint: &Hint, prompt: &[u32], audio: &[i16], draft: &[u32]) -> Words {
        self.transcribe_among(hint, prompt, &[], audio, draft).await
    }

    /// The same, where the speech may be in the language of one of the `others`.
    pub async fn transcribe_among(
        &self,
        hint: &Hint,
        prompt: &[u32],
        others: &[rival::Rival],
        audio: &[i16],
        draft: &[u32],
    ) -> Words {
        if guard::is_silent(audio) {
            return Words::default();
        }
        let memory = self.padding.encode(&self.network, audio).await;
        // Ten tokens a second is more than anyone says.
        let most = 8 + audio.len() / (5 * POSITION);
        let others = if rival::is_long_enough(audio) { others } else { &[] };
        let mut decoder = Decoder { model: self, memory, hint, prompt, others, most };
        let mut reading = decoder.read(&[], draft).await;
        if let Some(suspicion) = reading.suspicion {
            let rival = &others[suspicion.rival];
            (decoder.prompt, decoder.hint, decoder.others) = (&rival.prompt, &rival.hint, &[]);
            let other = decoder.read(&[], draft).await;
            if suspicion.is_borne_out(&other, &self.text(&other.tokens), &reading) {
                reading = other;
            } else {
                (decoder.prompt, decoder.hint) = (prompt, hint);
            }
        }
        let hint = decoder.hint;
        let is_blank = !self.text(&reading.tokens).contains(char::is_alphanumeric);
        if is_blank || guard::is_invented(audio, reading.no_speech, reading.mean_log_probability()) {
            return Words::default();
        }
        if let Some(expected) = &hint.prompt {
            let prompted = decoder.read(&[&[self.earlier], &expected[..]].concat(), &reading.tokens).await.tokens;
            let gain = hint.bonus(&prompted) - hint.bonus(&reading.tokens);
            if gain > 0.0 && decoder.log_probability(&prompted).await + gain > reading.log_probability {
                reading.tokens = prompted;
            }
        }
        Words { text: self.text(&reading.tokens), tokens: reading.tokens }
    }

    pub(super) fn text(&self, tokens: &[u32]) -> String {
        let text = self.tokenizer.decode(tokens, true).unwrap_or_default();
        text.replace(char::REPLACEMENT_CHARACTER, "").trim_start_matches(['-', '.', ' ']).trim_end().into()
    }

    pub(super) fn begins_a_word(&self, token: u32) -> bool {
        self.tokenizer.id_to_token(token).is_some_and(|text| text.starts_with('Ġ'))
    }

    /// The logits of the tokens that may be written.
    pub(super) fn writable<'a>(&self, logits: &'a mut [f32]) -> &'a [f32] {
        self.suppressed.iter().for_each(|&token| logits[token as usize] = -1e4);
        &logits[..=self.end as usize]
    }
}
