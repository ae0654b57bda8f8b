//! How a provider fails.

/// The kind of a failure, which decides whether trying again can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The key, the model's name or another setting is wrong. Trying again cannot help.
    Refused,
    /// The service could not be reached, was busy, or dropped the stream.
    Unavailable,
    /// It sent something that we cannot read.
    Garbled,
}

/// A failure, as one line that names the provider and the cause. It never holds a key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{provider}: {cause}")]
pub struct ProviderError {
    /// The provider's name in the agent file.
    pub provider: &'static str,
    /// The kind of failure.
    pub kind: FailureKind,
    /// What went wrong, and what to do where we know.
    pub cause: String,
}

impl ProviderError {
    /// Makes an error.
    pub fn new(provider: &'static str, kind: FailureKind, cause: impl ToString) -> Self {
        Self { provider, kind, cause: cause.to_string() }
    }
}
