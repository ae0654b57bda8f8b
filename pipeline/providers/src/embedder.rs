//! Text to meaning.

use crate::{Job, Provider, ProviderError};

/// A model that places texts of like meaning near each other.
#[async_trait::async_trait]
pub trait Embedder: Provider {
    /// A vector of length 1, so that the dot product of two is their cosine. All of a model's vectors are as wide.
    /// Dropping the future cancels the work.
    async fn embed(&self, text: &str, job: Job) -> Result<Vec<f32>, ProviderError>;
}
