//! Speech to text with Whisper.

mod decoding;
mod guard;
mod hint;
mod mel;
mod network;
mod padding;
mod rival;
mod stream;
#[cfg(test)]
mod tests;
mod transcribe;
mod utterance;

use std::sync::Arc;

use antiphon_audio::SampleRate;
use antiphon_providers::{Provider, ProviderError, ProviderInfo, Stt, SttStream, Urgency};
pub use network::Config;
use tokio::sync::mpsc;
pub use transcribe::Transcriber;

use crate::scheduler::{Priority, Scheduler, Stage};

/// When this many transcripts are unread, the stream stops taking input.
const EVENT_QUEUE: usize = 64;

/// A language that a caller may speak in place of the expected one.
#[derive(Clone, Debug)]
pub struct OtherLanguage {
    /// Its BCP 47 tag.
    pub tag: String,
    /// Words to lean towards in it.
    pub hint: String,
}

/// A Whisper model, set to one language.
#[derive(Clone)]
pub struct Whisper {
    info: ProviderInfo,
    model: Arc<Transcriber>,
    prompt: Arc<[u32]>,
    others: Arc<[rival::Rival]>,
    scheduler: Scheduler,
}

impl Whisper {
    /// Fails if the model lacks the language.
    pub fn new(
        name: &str,
        model: Arc<Transcriber>,
        language: &str,
        scheduler: Scheduler,
    ) -> Result<Self, ProviderError> {
        Ok(Self {
            info: crate::info(name),
            prompt: model.prompt(language)?.into(),
            others: Arc::default(),
            model,
            scheduler,
        })
    }

    /// Also listens for those of these languages that the model has.
    pub fn among(self, others: &[OtherLanguage]) -> Self {
        let rivals = others.iter().filter_map(|other| {
            let prompt = self.model.prompt(&other.tag).ok().filter(|prompt| **prompt != *self.prompt)?;
            Some(rival::Rival { prompt, hint: self.model.hint(&other.hint) })
        });
        Self { others: rivals.collect(), ..self }
    }
}

#[async_trait::async_trait]
impl Provider for Whisper {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        let (model, prompt) = (self.model.clone(), self.prompt.clone());
        let buzz: Vec<i16> = (0..16_000).map(|n| n % 100 * 40 - 2_000).collect();
        let work = async move { drop(model.transcribe(&Default::default(), &prompt, &buzz, &[]).await) };
        self.scheduler.run(Priority::new(Stage::Stt, Urgency::Partial), work).await
    }
}

impl Stt for Whisper {
    fn listen(&self, rate: SampleRate) -> SttStream {
        let ((input, received), (sent, events)) = (mpsc::channel(SttStream::INPUT_QUEUE), mpsc::channel(EVENT_QUEUE));
        antiphon_providers::spawn_in_call(stream::Stream::new(self.clone(), rate).run(received, sent));
        SttStream { input, events }
    }
}
