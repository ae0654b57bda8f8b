//! Language models.

use std::time::{Duration, Instant};

use serde_json::{Map, Value};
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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatRequest {
    /// The system prompt, if any, then the conversation.
    pub messages: Vec<Message>,
    /// The longest reply.
    pub max_tokens: u32,
    /// What it may call. The embedded model ignores these.
    pub tools: Vec<ToolSpec>,
    /// What it has called since the last message, in order.
    pub rounds: Vec<ToolRound>,
}

/// A tool that a model may call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolSpec {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The JSON Schema of its arguments, an object.
    pub parameters: Value,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// What its result is sent back under.
    pub id: String,
    /// The tool, which may not exist.
    pub name: String,
    /// Whole, but not checked against the schema.
    pub arguments: Map<String, Value>,
    /// What the provider wants sent back with it, unread.
    pub echo: Option<Value>,
}

/// A reply that called tools. A call is held only with its result, since providers refuse one that has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolRound {
    /// The reply's words.
    pub said: String,
    /// Each call, and its result.
    pub calls: Vec<(ToolCall, String)>,
}

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Who said it.
    pub role: Role,
    /// What was said.
    pub text: String,
}

impl Message {
    /// What `role` said.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into() }
    }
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
    /// The reply's first tool call has begun, which counts as a token.
    ToolCallBegun,
    /// A call's arguments are whole. The reply may still fail.
    ToolCall(ToolCall),
    /// Where the time to the first token went. A hosted model sends it once, just before `Finished`.
    Timing(UpstreamTiming),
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

/// How long a hosted model took, by our clock and by its own. What it did not say is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UpstreamTiming {
    /// From our asking until a connection took the request. It is next to nothing on a warm connection.
    pub connect: Duration,
    /// From then to the first token's arrival, or to the end of a reply that has none.
    pub first_token: Duration,
    /// The wait in the vendor's queue.
    pub queue: Option<Duration>,
    /// The reading of the prompt.
    pub prefill: Option<Duration>,
    /// From the request's arrival there to its first token, queue and prefill included.
    pub at_vendor: Option<Duration>,
}

impl UpstreamTiming {
    /// The part of `first_token` that the vendor does not account for.
    pub fn network(&self) -> Option<Duration> {
        self.at_vendor.map(|at_vendor| self.first_token.saturating_sub(at_vendor))
    }
}
