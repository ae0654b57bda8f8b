//! Clients for hosted models: a file for each vendor, and what they share.

mod chat;
mod event_stream;
mod hold;
mod http_pool;
mod http_post;
mod listening;
mod reach;
mod realtime;
mod service;
mod socket;
mod speech;
mod tls;
mod trial;

pub use chat::HostedLlm;
#[cfg(feature = "fuzzing")]
pub use chat::fuzzing;
pub use listening::{AssemblyAi, Deepgram, DeepgramFlux, OpenAiTranscription};
pub use reach::{queue_depth, round_trip};
pub use realtime::{OpenAiRealtime, RealtimeCall, Speech};
pub use speech::HostedTts;
