//! Embedded speech and language models: Whisper, SmolLM2, Piper, MiniLM and BERT for names, on the CPU.

mod bert;
mod hub;
mod llama;
mod minilm;
mod models;
mod multilingual;
mod ner;
mod nn;
mod piper;
mod pretrained;
#[cfg(test)]
mod reference;
mod scheduler;
mod spent;
mod whisper;

use antiphon_providers::{FailureKind, ProviderError, ProviderInfo};
pub use models::Models;
pub use ner::{Entity, NameFinder};
pub use scheduler::model_threads;
pub use spent::{TimeSpent, time_spent};
pub use whisper::OtherLanguage;

/// The provider's name in an agent file.
const NAME: &str = "local";

fn info(model: &str) -> ProviderInfo {
    ProviderInfo { name: NAME, model: model.into(), embedded: true }
}

fn refused(cause: impl ToString) -> ProviderError {
    ProviderError::new(NAME, FailureKind::Refused, cause)
}
