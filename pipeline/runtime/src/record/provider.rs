//! What one provider did for a call, lost attempts and races included.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One provider's part in a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ProviderRecord {
    /// `stt`, `llm` or `tts`.
    pub stage: String,
    /// Its name in the agent file.
    pub provider: String,
    /// Its model.
    pub model: String,
    /// Its host and port. `None` for an embedded model.
    pub host: Option<String>,
    /// The stage's ceiling.
    pub ceiling_ms: f64,
    /// For each request that it answered, the time to the final transcript, first token or first sound.
    pub first_byte_ms: Vec<f64>,
    /// For each request that a standby answered first, how long it had been silent.
    pub outrun_ms: Vec<f64>,
    /// Requests and streams that failed.
    pub errors: u32,
    /// All that it was asked to do.
    pub used: Used,
    /// The part of that which went on attempts that the caller's next words made useless.
    pub speculation: Used,
    /// The part which went on races that it lost, and on requests that failed.
    pub failover: Used,
}

/// What vendors charge for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Used {
    /// Prompt tokens, cached ones included.
    pub input_tokens: u64,
    /// Those that were read from a cache.
    pub cached_tokens: u64,
    /// Those that are our estimate, since a request that is cancelled reports no usage.
    pub estimated_tokens: u64,
    /// Reply tokens.
    pub output_tokens: u64,
    /// Characters sent to be voiced.
    pub characters: u64,
    /// The time for which it was the recogniser that was listening.
    pub audio_seconds: f64,
}

impl AddAssign for Used {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.cached_tokens += more.cached_tokens;
        self.estimated_tokens += more.estimated_tokens;
        self.output_tokens += more.output_tokens;
        self.characters += more.characters;
        self.audio_seconds += more.audio_seconds;
    }
}
