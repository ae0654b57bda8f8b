//! The STT, LLM and TTS traits, and clients for hosted models.
//!
//! Each trait has two levels: one provider serves every call, and opens a session for each. Nothing here waits:
//! requests return channels at once, and dropping a channel cancels its work.

mod embedder;
mod error;
mod hosted;
mod llm;
mod provider;
mod stt;
mod task;
mod tts;
mod watch;

pub use embedder::Embedder;
pub use error::{FailureKind, ProviderError};
#[cfg(feature = "fuzzing")]
pub use hosted::fuzzing;
pub use hosted::{
    AssemblyAi, Deepgram, DeepgramFlux, HostedLlm, HostedTts, OpenAiRealtime, OpenAiTranscription, RealtimeCall,
    Speech, queue_depth, round_trip,
};
pub use llm::{
    ChatRequest, Llm, LlmEvent, LlmSession, Message, Role, ToolCall, ToolRound, ToolSpec, UpstreamTiming, Usage,
};
pub use provider::{Endpoint, Extra, Job, Provider, ProviderInfo, Secret, Urgency};
pub use stt::{Stt, SttEvent, SttInput, SttSignal, SttStream, Transcript};
pub use task::spawn_in_call;
pub use tts::{Tts, TtsEvent, TtsSession, Utterance, WordTime};
pub use watch::{HealthCheck, Watch};
