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
mod tts;

pub use embedder::Embedder;
pub use error::{FailureKind, ProviderError};
pub use hosted::{Cartesia, Deepgram, OpenAiChat};
pub use llm::{ChatRequest, Llm, LlmEvent, LlmSession, Message, Role, ToolCall, ToolRound, ToolSpec, Usage};
pub use provider::{Endpoint, Extra, Job, Provider, ProviderInfo, Secret, Urgency};
pub use stt::{Stt, SttEvent, SttInput, SttStream, Transcript};
pub use tts::{Tts, TtsEvent, TtsSession, Utterance};
