//! A synthesiser for typed calls. It voices every phrase as one frame of buzz, which nobody hears.

use antiphon_audio::{FRAME, SampleRate};
use antiphon_providers::{Job, Provider, ProviderError, ProviderInfo, Tts, TtsEvent, TtsSession, Utterance};
use tokio::sync::mpsc;

pub(crate) struct Mute(ProviderInfo);
struct MuteSession(SampleRate);

impl Mute {
    pub(crate) fn new() -> Self {
        Self(ProviderInfo { name: "none", model: String::new(), embedded: false })
    }
}

#[async_trait::async_trait]
impl Provider for Mute {
    fn info(&self) -> &ProviderInfo {
        &self.0
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

impl Tts for Mute {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        Box::new(MuteSession(rate))
    }
}

impl TtsSession for MuteSession {
    fn speak(&self, _: Job) -> Utterance {
        let (phrases, mut waiting) = mpsc::channel::<String>(Utterance::PHRASE_QUEUE);
        let (voiced, events) = mpsc::channel(2);
        let frame = vec![8_000; self.0.samples(FRAME)];
        tokio::spawn(async move {
            while waiting.recv().await.is_some() {
                let _ = voiced.send(TtsEvent::Audio(frame.clone())).await;
                let _ = voiced.send(TtsEvent::PhraseDone).await;
            }
        });
        Utterance { phrases, events }
    }
}
