//! The one real request with which a provider proves its key, model and voice.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::timeout;

use crate::{FailureKind, ProviderError};

/// A refusal comes at once. A model that is slow, or still loading, should not hold up the start.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Trial {
    passed: AtomicBool,
}

impl Trial {
    /// Makes the request unless one has passed, since it is paid for. Only a refusal fails it.
    pub async fn run(&self, failure: impl Future<Output = Option<ProviderError>>) -> Result<(), ProviderError> {
        if !self.passed.load(Ordering::Relaxed)
            && let Ok(Some(error)) = timeout(PATIENCE, failure).await
            && error.kind == FailureKind::Refused
        {
            return Err(error);
        }
        self.passed.store(true, Ordering::Relaxed);
        Ok(())
    }
}
