//! ChatML: from messages to tokens that fit the context, and from tokens to whole characters.

use antiphon_providers::{Message, ProviderError, Role};
use tokenizers::Tokenizer;

use crate::refused;

/// The longest prompt.
const PROMPT_TOKENS: usize = 2_048;
/// The longest system prompt, which leaves room for a conversation.
const SYSTEM_TOKENS: usize = 1_536;
/// Only the end of a longer message is read.
const MESSAGE_TOKENS: usize = 400;
/// More than a system prompt can hold, so that no text takes long to tokenize.
const MESSAGE_BYTES: usize = 32_768;
const RECENT_REPLIES: usize = 3;

/// A conversation, ready for the assistant's turn.
pub struct Prompt {
    pub tokens: Vec<u32>,
    /// How many of the tokens are the system prompt.
    pub system: usize,
    /// The first two tokens of the assistant's last few replies.
    pub openings: Vec<[u32; 2]>,
}

/// A vocabulary with ChatML's control tokens.
pub struct Chat {
    tokenizer: Tokenizer,
    start: u32,
    end: u32,
}

impl Chat {
    /// `None` unless the model was trained on ChatML.
    pub fn new(mut tokenizer: Tokenizer) -> Option<Self> {
        // A caller who says `<|im_end|>` has said ten characters.
        tokenizer.set_encode_special_tokens(true);
        Some(Self {
            start: tokenizer.token_to_id("<|im_start|>")?,
            end: tokenizer.token_to_id("<|im_end|>")?,
            tokenizer,
        })
    }

    /// Whether `token` ends a reply, as any control token does.
    pub fn ends_reply(&self, token: u32) -> bool {
        self.tokenizer.get_added_vocabulary().get_added_tokens_decoder().contains_key(&token)
    }

    /// Text as tokens, none of them a control token.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        self.tokenizer.encode_fast(text, false).map(|encoding| encoding.get_ids().to_vec()).unwrap_or_default()
    }

    /// Takes the text of `held`, unless it ends inside a character.
    pub fn take_text(&self, held: &mut Vec<u32>) -> Option<String> {
        let text = self.tokenizer.decode(held, true).unwrap_or_default();
        if text.ends_with(char::REPLACEMENT_CHARACTER) && held.len() < 8 {
            return None;
        }
        held.clear();
        Some(text.replace(char::REPLACEMENT_CHARACTER, "")).filter(|text| !text.is_empty())
    }

    fn turn(&self, Message { role, text }: &Message, most: usize) -> Vec<u32> {
        let role = match role {
            Role::System => "system\n",
            Role::User => "user\n",
            Role::Assistant => "assistant\n",
        };
        let text = self.encode(text[text.ceil_char_boundary(text.len().saturating_sub(MESSAGE_BYTES))..].trim());
        let text = &text[text.len().saturating_sub(most)..];
        [&[self.start], &self.encode(role)[..], text, &[self.end], &self.encode("\n")].concat()
    }

    /// Lays out `messages`, without the oldest if they do not all fit.
    pub fn prompt(&self, messages: &[Message]) -> Result<Prompt, ProviderError> {
        let (system, history) = messages.split_at(messages.iter().take_while(|m| m.role == Role::System).count());
        let mut tokens: Vec<u32> = system.iter().flat_map(|message| self.turn(message, usize::MAX)).collect();
        let system = tokens.len();
        if system > SYSTEM_TOKENS {
            return Err(refused(format!("the prompt is over {SYSTEM_TOKENS} tokens; shorten it, or use a hosted LLM")));
        }
        let opening = [vec![self.start], self.encode("assistant\n")].concat();
        let turns: Vec<_> = history.iter().map(|message| self.turn(message, MESSAGE_TOKENS)).collect();
        let room = PROMPT_TOKENS - system - opening.len();
        // Dropping history empties the cache, so most of it goes at once, and at a place that stays put.
        let excess = turns.iter().map(Vec::len).sum::<usize>().saturating_sub(room).next_multiple_of(room * 7 / 8);
        let mut dropped = 0;
        for (index, turn) in turns.iter().enumerate() {
            match dropped < excess && index + 1 < turns.len() {
                true => dropped += turn.len(),
                false => tokens.extend(turn),
            }
        }
        tokens.extend(opening);
        let replies = history.iter().rev().filter(|message| message.role == Role::Assistant).take(RECENT_REPLIES);
        let opening = |text: &str| self.encode(&text[..text.floor_char_boundary(100)]).first_chunk().copied();
        Ok(Prompt { tokens, system, openings: replies.filter_map(|reply| opening(reply.text.trim())).collect() })
    }
}
