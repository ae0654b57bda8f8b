//! Language models.

use std::time::Instant;

use tokio::sync::mpsc;

use crate::{Job, Provider, ProviderError};

/// A streaming chat model.
pub trait Llm: Provider {
    /// Opens a session for one call, and makes sure that a connection is warm for it.
    fn session(&self) -> Box<dyn LlmSession>;
}

/// One call's use of a model. An embedded model keeps the call's KV cache here.
pub trait LlmSession: Send + Sync {
    /// Starts a reply. Dropping the receiver cancels it. It ends with `Finished` or `Failed`.
    fn reply(&self, request: ChatRequest, job: Job) -> mpsc::Receiver<LlmEvent>;

    /// Says how the next request is likely to begin: its last message may still grow or change. A model that keeps a
    /// cache may read it ahead, when it has nothing more urgent to do. Each hint replaces the one before.
    fn read_ahead(&self, _messages: Vec<Message>) {}
}

/// What a model is asked.
#[derive(Clone, Debug, PartialEq)]
pub struct ChatRequest {
    /// The system prompt, if any, then the conversation.
    pub messages: Vec<Message>,
    /// The longest reply.
    pub max_tokens: u32,
}

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Who said it.
    pub role: Role,
    /// What was said.
    pub text: String,
}

/// Who said a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The agent file's prompt.
    System,
    /// The caller.
    User,
    /// The agent.
    Assistant,
}

/// What a model reports.
#[derive(Debug)]
pub enum LlmEvent {
    /// The request was handed to the connection, or to the embedded model's queue, at this time.
    RequestWritten(Instant),
    /// The next token's text. It is never empty.
    Text(String),
    /// The reply is whole.
    Finished {
        /// The model's reason, such as `stop` or `length`.
        reason: String,
        /// What it cost, where the model says.
        usage: Option<Usage>,
    },
    /// The reply broke off, or never began.
    Failed(ProviderError),
}

/// The tokens that a request used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u32,
    /// The part of the prompt that was read from a cache.
    pub cached_tokens: u32,
    /// The reply.
    pub output_tokens: u32,
}
