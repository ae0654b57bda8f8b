//! The providers that a file can name, and what each takes.

use crate::endpoint::{Service, Vendor};

/// Who can recognise speech.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SttProvider {
    /// The embedded model.
    Local,
    /// Deepgram Listen v1.
    Deepgram,
    /// Deepgram Flux.
    DeepgramFlux,
    /// AssemblyAI's streaming API.
    AssemblyAi,
    /// Any server of OpenAI's transcriptions.
    OpenAi,
    /// The LLM itself.
    OpenAiRealtime,
    /// One that the program has added, by its name.
    Added(&'static str),
}

/// Who can write replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LlmProvider {
    /// The embedded model.
    Local,
    /// Any server of OpenAI's chat completions.
    OpenAi,
    /// Groq.
    Groq,
    /// Azure OpenAI.
    Azure,
    /// NVIDIA Dynamo.
    Dynamo,
    /// Google's Gemini API.
    Gemini,
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI Realtime, which hears and speaks too.
    OpenAiRealtime,
    /// One that the program has added, by its name.
    Added(&'static str),
}

/// Who can speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TtsProvider {
    /// The embedded model.
    Local,
    /// Cartesia Sonic.
    Cartesia,
    /// ElevenLabs.
    ElevenLabs,
    /// Deepgram Aura.
    Deepgram,
    /// Any server of OpenAI's speech API.
    OpenAi,
    /// The LLM itself.
    OpenAiRealtime,
    /// One that the program has added, by its name.
    Added(&'static str),
}

pub(crate) const LOCAL: &str = "local";

pub(super) const STT: &[(&str, (SttProvider, Service))] = &[
    (LOCAL, (SttProvider::Local, embedded(&["model", "language"]))),
    ("deepgram", (SttProvider::Deepgram, hosted(DEEPGRAM, LISTENS))),
    ("deepgram-flux", (SttProvider::DeepgramFlux, hosted(DEEPGRAM, LISTENS))),
    ("assemblyai", (SttProvider::AssemblyAi, hosted(ASSEMBLYAI, LISTENS))),
    ("openai", (SttProvider::OpenAi, hosted(OPENAI, LISTENS))),
];

pub(super) const LLM: &[(&str, (LlmProvider, Service))] = &[
    (LOCAL, (LlmProvider::Local, embedded(&["model"]))),
    ("openai", (LlmProvider::OpenAi, hosted(OPENAI, CHATS))),
    ("groq", (LlmProvider::Groq, hosted(http("api.groq.com", "GROQ_API_KEY"), CHATS))),
    ("azure", (LlmProvider::Azure, hosted(USERS_OWN, CHATS))),
    ("dynamo", (LlmProvider::Dynamo, hosted(USERS_OWN, CHATS))),
    ("gemini", (LlmProvider::Gemini, hosted(http("generativelanguage.googleapis.com", "GEMINI_API_KEY"), CHATS))),
    ("anthropic", (LlmProvider::Anthropic, hosted(http("api.anthropic.com", "ANTHROPIC_API_KEY"), CHATS))),
    ("openai-realtime", (LlmProvider::OpenAiRealtime, hosted(Vendor { scheme: Some("ws"), ..OPENAI }, CONVERSES))),
];

pub(super) const TTS: &[(&str, (TtsProvider, Service))] = &[
    (LOCAL, (TtsProvider::Local, embedded(&["model", "voice"]))),
    ("cartesia", (TtsProvider::Cartesia, hosted(socket("api.cartesia.ai", "CARTESIA_API_KEY"), SPEAKS_ANY))),
    ("elevenlabs", (TtsProvider::ElevenLabs, hosted(socket("api.elevenlabs.io", "ELEVENLABS_API_KEY"), SPEAKS_ANY))),
    ("deepgram", (TtsProvider::Deepgram, hosted(DEEPGRAM, SPEAKS))),
    ("openai", (TtsProvider::OpenAi, hosted(OPENAI, SPEAKS))),
];

/// It may have any address, or none.
pub(super) const ADDED: Service = hosted(Vendor { scheme: None, ..USERS_OWN }, CONVERSES);

const LISTENS: &[&str] = &["url", "key", "model", "language", "keyterms", "extra"];
const CHATS: &[&str] = &["url", "key", "model", "extra"];
const SPEAKS: &[&str] = &["url", "key", "model", "voice", "extra"];
const SPEAKS_ANY: &[&str] = &["url", "key", "model", "voice", "language", "extra"];
const CONVERSES: &[&str] = &["url", "key", "model", "voice", "language", "keyterms", "extra"];

const OPENAI: Vendor = http("api.openai.com", "OPENAI_API_KEY");
const DEEPGRAM: Vendor = Vendor { has_body: false, ..socket("api.deepgram.com", "DEEPGRAM_API_KEY") };
const ASSEMBLYAI: Vendor = Vendor { has_body: false, ..socket("streaming.assemblyai.com", "ASSEMBLYAI_API_KEY") };
const USERS_OWN: Vendor = Vendor { host: None, ..http("", "") };

const fn http(host: &'static str, variable: &'static str) -> Vendor {
    Vendor { host: Some(host), scheme: Some("http"), variable, has_body: true }
}

const fn socket(host: &'static str, variable: &'static str) -> Vendor {
    Vendor { scheme: Some("ws"), ..http(host, variable) }
}

const fn hosted(vendor: Vendor, keys: &'static [&'static str]) -> Service {
    Service { keys, vendor: Some(vendor) }
}

const fn embedded(keys: &'static [&'static str]) -> Service {
    Service { keys, vendor: None }
}
