//! A real-time voice agent media server.
//!
//! [`run_command`] is the whole `antiphon` command, and [`Extensions`] adds providers and tools to it. [`Agent`] is the
//! pipeline alone, for a line of your own. `docs/library.md` shows both.

mod admission;
mod bench;
mod call;
mod calls_out;
mod chat;
mod check;
mod cluster;
mod command;
mod delete;
mod digest;
mod doctor;
mod embedding;
mod failure;
mod feed;
mod heap;
mod http;
mod import;
mod init;
mod keys;
mod metrics;
mod models;
mod replay;
mod report;
mod say;
mod scripted;
mod serve;
mod speech;
mod stats;
mod store;
mod switchboard;
mod table;
mod telemetry;
mod tokens;
mod understand;
mod webhooks;

pub use antiphon_agent::extensions::Extensions;
pub use antiphon_audio::SampleRate;
pub use antiphon_tools::{ToolFailure, ToolRun};
pub use command::run_command;
pub use embedding::{Agent, Call, Error};

/// What a provider implements, and the types that it is given and gives back.
pub mod provider {
    pub use antiphon_audio::Frame;
    pub use antiphon_providers::{
        ChatRequest, Endpoint, Extra, FailureKind, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError,
        ProviderInfo, Role, Secret, Stt, SttEvent, SttInput, SttSignal, SttStream, ToolCall, ToolRound, ToolSpec,
        Transcript, Tts, TtsEvent, TtsSession, Urgency, Usage, Utterance, WordTime,
    };
    pub use async_trait::async_trait;
}
