//! Greedy generation that reuses what a call has read, and checks a draft of the reply's opening.

use std::collections::VecDeque;
use std::sync::Arc;

use antiphon_providers::{ProviderError, Usage};
use parking_lot::Mutex;

use super::chat::{Chat, Prompt};
use super::network::{Config, Context, Network};
use crate::nn::argmax;
use crate::pretrained::{Architecture, Pretrained};
use crate::refused;

/// The tokens of a prompt that one pass reads. A layer of them takes a few milliseconds.
const CHUNK: usize = 36;
/// The opening that is drafted: with the token after it, enough for the first phrase.
pub const DRAFT: usize = 5;
/// System prompts whose caches are kept for later calls.
const SHARED_PROMPTS: usize = 8;
const REPETITION_PENALTY: f32 = 1.1;

/// A chat model with its vocabulary.
pub struct Generator {
    pub(super) network: Network,
    pub(super) chat: Chat,
    /// Oldest first.
    system_prompts: Mutex<VecDeque<Arc<Context>>>,
}

/// What a call keeps between requests.
#[derive(Default)]
pub struct Memory {
    context: Context,
    /// How the last reply, or the last guess at one, began.
    draft: Vec<u32>,
}

fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn choose(logits: &mut [f32], written: &[u32], recent_openings: &[[u32; 2]]) -> u32 {
    // A small model that opens as it did before copies the rest too, whatever was asked, and no mild penalty stops it.
    // The first token is left free, so that "yes" cannot turn into "no".
    for &[_, second] in recent_openings.iter().filter(|opening| written == &opening[..1]) {
        logits[second as usize] = -1e4;
    }
    for (index, token) in written.iter().enumerate() {
        if !written[..index].contains(token) {
            let logit = &mut logits[*token as usize];
            *logit = (*logit / REPETITION_PENALTY).min(*logit * REPETITION_PENALTY);
        }
    }
    argmax(logits) as u32
}

impl Generator {
    /// Reads and quantizes the model.
    pub fn load(files: Pretrained<Config>) -> Result<Self, ProviderError> {
        let (network, tokenizer) = files.read(Network::load)?;
        let chat = Chat::new(tokenizer).ok_or_else(|| {
            refused(format!("{} is not a ChatML model; use one like {}", files.name, Config::DEFAULT))
        })?;
        Ok(Self { network, chat, system_prompts: Mutex::default() })
    }

    /// Writes at most `most` tokens after `prompt`, and hands each to `emit`.
    pub async fn generate(
        &self,
        memory: &mut Memory,
        prompt: &Prompt,
        most: usize,
        mut emit: impl FnMut(u32),
    ) -> Usage {
        let Memory { context, draft } = memory;
        let cached = self.read_most(context, prompt).await;
        let (mut unread, mut written) = (prompt.tokens[context.tokens.len()..].to_vec(), Vec::new());
        let mut guesses = draft.clone();
        'reply: while written.len() < most {
            let logits = &mut self.network.read(context, &[&unread[..], &guesses].concat(), guesses.len() + 1).await;
            for (index, logits) in logits.chunks_exact_mut(self.network.vocabulary()).enumerate() {
                let token = choose(logits, &written, &prompt.openings);
                if self.chat.ends_reply(token) || written.len() == most {
                    break 'reply;
                }
                written.push(token);
                if written.len() <= DRAFT && !draft.starts_with(&written) {
                    draft.clone_from(&written);
                }
                emit(token);
                if guesses.get(index) != Some(&token) {
                    context.tokens.truncate(prompt.tokens.len() + written.len() - 1);
                    unread = vec![token];
                    break;
                }
            }
            guesses.clear();
        }
        Usage {
            input_tokens: prompt.tokens.len() as u32,
            cached_tokens: cached as u32,
            output_tokens: written.len() as u32,
        }
    }

    /// Brings `context` to within one pass of the prompt's end. Says how many tokens it did not have to read.
    async fn read_most(&self, context: &mut Context, prompt: &Prompt) -> usize {
        let system = &prompt.tokens[..prompt.system];
        let shared = || self.system_prompts.lock().iter().find(|shared| shared.tokens == system).cloned();
        if !context.tokens.starts_with(system)
            && let Some(shared) = shared()
        {
            *context = Context::clone(&shared);
        }
        let cached = common_prefix(&context.tokens, &prompt.tokens).min(prompt.tokens.len() - 1);
        context.tokens.truncate(cached);
        if cached < system.len() {
            for chunk in system[cached..].chunks(CHUNK) {
                self.network.read(context, chunk, 0).await;
            }
            let mut prompts = self.system_prompts.lock();
            prompts.retain(|shared| shared.tokens != system);
            if prompts.len() == SHARED_PROMPTS {
                prompts.pop_front();
            }
            prompts.push_back(Arc::new(context.clone()));
        }
        while let Some(chunk) = prompt.tokens[context.tokens.len()..prompt.tokens.len() - 1].first_chunk::<CHUNK>() {
            self.network.read(context, chunk, 0).await;
        }
        cached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_may_share_only_its_first_token_with_a_recent_one() {
        let after = |written: &[u32]| choose(&mut [1.0, 30.0, 7.0, 0.0], written, &[[0, 1], [1, 3]]);
        assert_eq!([after(&[]), after(&[0]), after(&[3]), after(&[3, 0])], [1, 2, 1, 1]);
    }
}
