//! A caller's words, spoken at a phone line's rate and heard by the agent's own STT.

use std::sync::Arc;

use antiphon_agent::AgentFile;
use antiphon_providers::{Stt, Tts};
use antiphon_runtime::{Agent, Models, ProviderError};

use crate::speech::{USUAL_VOICE, hear, speak};

pub struct Speech {
    voice: Arc<dyn Tts>,
    stt: Arc<dyn Stt>,
}

impl Speech {
    pub async fn load(agent: &AgentFile, voice: Option<&str>, models: &Models) -> Result<Self, ProviderError> {
        let stt = Agent::load_stt(agent, models).await?;
        Ok(Self { voice: models.tts(Some(voice.unwrap_or(USUAL_VOICE))).await?, stt })
    }

    /// What the STT makes of `words`, when it expects `hint`.
    pub async fn heard(&self, words: &str, hint: String) -> Result<String, String> {
        hear(&*self.stt, &speak(&*self.voice, words).await?, hint).await
    }
}
