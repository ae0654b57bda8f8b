//! Embedded speech and language models: Whisper, SmolLM2 and Piper.

use std::sync::Arc;

use antiphon_providers::{FailureKind, Llm, ProviderError, Stt, Tts};

/// The embedded models. One copy of each serves every call and agent.
#[derive(Default)]
pub struct Models {}

fn unbuilt() -> ProviderError {
    ProviderError::new("local", FailureKind::Refused, "this model is not built yet")
}

impl Models {
    /// Loads nothing and starts no thread until a model is asked for.
    pub fn new() -> Self {
        Self::default()
    }

    /// A Whisper model, by hub name or absolute path.
    pub async fn stt(&self, _model: Option<&str>, _language: Option<&str>) -> Result<Arc<dyn Stt>, ProviderError> {
        Err(unbuilt())
    }

    /// A chat model, by hub name or absolute path.
    pub async fn llm(&self, _model: Option<&str>) -> Result<Arc<dyn Llm>, ProviderError> {
        Err(unbuilt())
    }

    /// A Piper voice, by name or absolute path.
    pub async fn tts(&self, _voice: Option<&str>) -> Result<Arc<dyn Tts>, ProviderError> {
        Err(unbuilt())
    }
}
