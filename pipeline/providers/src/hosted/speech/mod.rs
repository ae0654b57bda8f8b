//! Hosted synthesisers. Each vendor's file speaks its protocol; the rest is shared.

mod aura;
mod cartesia;
mod connection;
mod elevenlabs;
mod openai;
mod reply;
pub(super) mod wav;

use std::sync::Arc;

use antiphon_audio::SampleRate;

use super::service::Service;
use super::trial::Trial;
use crate::{Job, Provider, ProviderError, ProviderInfo, Tts, TtsEvent, TtsSession, Urgency, Utterance};

/// One way of reaching a voice.
#[async_trait::async_trait]
trait Transport: Send + Sync {
    /// Connects, at no cost.
    async fn reach(&self) -> Result<(), ProviderError>;

    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession>;
}

/// A voice behind a vendor's API. Its constructors check the settings, and connect nothing.
pub struct HostedTts {
    service: Arc<Service>,
    transport: Box<dyn Transport>,
    trial: Trial,
}

impl HostedTts {
    fn new(service: Arc<Service>, transport: impl Transport + 'static) -> Self {
        Self { service, transport: Box::new(transport), trial: Trial::default() }
    }
}

#[async_trait::async_trait]
impl Provider for HostedTts {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        self.transport.reach().await?;
        // A handshake proves neither the model nor the voice, and at ElevenLabs not even the key.
        let failure = async {
            let session = self.session(SampleRate::WIDE);
            let Utterance { phrases, mut events } = session.speak(Job::new(Urgency::Partial, None));
            phrases.try_send("Hi.".into()).ok()?;
            drop(phrases);
            loop {
                if let TtsEvent::Failed(error) = events.recv().await? {
                    return Some(error);
                }
            }
        };
        self.trial.run(failure).await
    }
}

impl Tts for HostedTts {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        self.transport.session(rate)
    }
}

/// The language of a tag such as `en-GB`. The accent comes with the voice.
fn language(tag: &str) -> String {
    tag.split('-').next().unwrap_or(tag).to_lowercase()
}
