//! Clients for hosted models: a file for each vendor, and what they share.

mod cartesia;
mod cartesia_reply;
mod deepgram;
mod event_stream;
mod http_pool;
mod openai;
mod openai_reply;
mod openai_tools;
mod service;
mod socket;
mod tls;

pub use cartesia::Cartesia;
pub use deepgram::Deepgram;
pub use openai::OpenAiChat;
