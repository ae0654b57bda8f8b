//! Hosted speech to text: a file for each vendor, and what they share.

mod assemblyai;
mod flux;
mod live;
mod nova;
mod openai;
pub(super) mod takes;
mod uplink;

pub use assemblyai::AssemblyAi;
pub use flux::DeepgramFlux;
pub use nova::Deepgram;
pub use openai::OpenAiTranscription;
use tokio::sync::mpsc;

use crate::{Endpoint, ProviderError, SttEvent, SttInput, SttStream};

/// When it is full, the stream waits for its reader.
pub(super) const EVENT_QUEUE: usize = 256;

/// Runs a stream as a task of its own, which ends with it, and reports how it failed.
fn spawn<F>(run: impl FnOnce(mpsc::Receiver<SttInput>, mpsc::Sender<SttEvent>) -> F) -> SttStream
where
    F: Future<Output = Result<(), ProviderError>> + Send + 'static,
{
    let (input, inputs) = mpsc::channel(SttStream::INPUT_QUEUE);
    let (reports, events) = mpsc::channel(EVENT_QUEUE);
    let running = run(inputs, reports.clone());
    crate::spawn_in_call(async move {
        if let Err(error) = running.await {
            let _ = reports.send(SttEvent::Failed(error)).await;
        }
    });
    SttStream { input, events }
}

/// The language without its region, for the services that take no more. `None` lets them find it.
pub(super) fn bare_language(endpoint: &Endpoint) -> Option<String> {
    endpoint.language.as_deref()?.split('-').next().map(str::to_lowercase).filter(|language| language != "multi")
}

/// The key terms, for a model that takes a prompt in their place.
pub(super) fn glossary(endpoint: &Endpoint) -> Option<String> {
    (!endpoint.keyterms.is_empty()).then(|| endpoint.keyterms.join(", "))
}
