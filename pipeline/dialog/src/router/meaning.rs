//! Words, embedded.

use std::sync::Arc;

use antiphon_providers::{Embedder, Job, ProviderError};
use antiphon_understand::{Gist, Heard};

/// What 1.0 becomes. The product of two unit vectors then fits an `i32`.
const ONE: f32 = 16_384.0;

/// A unit vector in 16 bits, which halves the memory that a search reads and doubles the products in each instruction.
#[derive(Clone)]
pub(super) struct Vector(Arc<[i16]>);

impl Vector {
    pub async fn of(embedder: &dyn Embedder, text: &str, job: Job) -> Result<Self, ProviderError> {
        let vector = embedder.embed(bare(text), job).await?;
        Ok(Self(vector.iter().map(|value| (value * ONE).round() as i16).collect()))
    }

    pub fn values(&self) -> &[i16] {
        &self.0
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        let products = self.0.iter().zip(other.0.iter()).map(|(a, b)| i32::from(*a) * i32::from(*b));
        products.fold(0, i32::wrapping_add) as f32 / (ONE * ONE)
    }
}

/// Recognizers add and drop the last mark at will, and it moves a short sentence a long way.
pub(super) fn bare(text: &str) -> &str {
    text.trim().trim_end_matches(['.', '?', '!', ','])
}

/// What a caller said, ready for the router and the cache.
#[derive(Clone)]
pub struct Meaning {
    pub(super) vector: Vector,
    pub(super) gist: Arc<Gist>,
}

impl Meaning {
    /// Runs the embedder once.
    pub async fn of(embedder: &dyn Embedder, said: &str, job: Job) -> Result<Self, ProviderError> {
        Ok(Self { vector: Vector::of(embedder, said, job).await?, gist: Arc::new(Heard::new(said).gist()) })
    }

    /// The same words, with other capitals or another last mark.
    pub(super) fn written_as(self, said: &str) -> Self {
        Self { gist: Arc::new(Heard::new(said).gist()), ..self }
    }
}
