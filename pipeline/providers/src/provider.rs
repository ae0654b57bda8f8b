//! What the three stages have in common.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::{ProviderError, Watch};

/// A model or a service that can fill a stage.
#[async_trait::async_trait]
pub trait Provider: Send + Sync {
    /// Who this is.
    fn info(&self) -> &ProviderInfo;

    /// Gets ready for calls: loads and runs a model once, or checks the service and opens its pooled connections.
    /// Health probes call it again every few seconds, so only the first success may cost anything.
    async fn warm(&self) -> Result<(), ProviderError>;
}

/// Who a provider is, for traces and records.
#[derive(Clone, Debug)]
pub struct ProviderInfo {
    /// Its name in the agent file, such as `deepgram` or `local`.
    pub name: &'static str,
    /// The model's name.
    pub model: String,
    /// It runs on this machine's CPU, so racing it against another that does would slow both.
    pub embedded: bool,
}

/// Where a hosted provider is and how to ask it. What is `None` takes the provider's default.
#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    /// The service's address.
    pub url: Option<String>,
    /// The API key.
    pub key: Option<Secret>,
    /// The model's name.
    pub model: Option<String>,
    /// The voice, for a TTS.
    pub voice: Option<String>,
    /// The language, as a BCP 47 tag.
    pub language: Option<String>,
    /// Names and other rare words that a recogniser should favour.
    pub keyterms: Vec<String>,
    /// Values passed on unchanged.
    pub extra: Extra,
    /// Its other addresses, and its health check.
    pub watch: Watch,
}

/// Values that are passed to a service unchanged, and win over ours.
#[derive(Clone, Debug, Default)]
pub struct Extra {
    /// Query parameters. A name may come more than once.
    pub query: Vec<(String, String)>,
    /// Request headers.
    pub headers: BTreeMap<String, Secret>,
    /// Top-level fields of each request's body.
    pub body: serde_json::Map<String, serde_json::Value>,
}

/// Text that must not reach a log. Its `Debug` prints nothing of it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps a key.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text, for the request that needs it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// How soon a caller needs a piece of work. Embedded models do the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// The caller is still speaking.
    Partial,
    /// The caller has paused, and the work may be thrown away.
    Attempt,
    /// The caller is waiting for it.
    Committed,
}

/// What travels with a request. Clones share the urgency, so it can be raised while the work runs.
#[derive(Clone, Debug)]
pub struct Job {
    urgency: Arc<AtomicU8>,
    speech_sent: Arc<OnceLock<Instant>>,
    /// The turn's W3C `traceparent`, when it is traced.
    pub traceparent: Option<String>,
}

impl Job {
    /// Makes a job.
    pub fn new(urgency: Urgency, traceparent: Option<String>) -> Self {
        Self { urgency: Arc::new(AtomicU8::new(urgency as u8)), speech_sent: Arc::default(), traceparent }
    }

    /// The two are clones of one job.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.urgency, &other.urgency)
    }

    /// How soon the work is needed now.
    pub fn urgency(&self) -> Urgency {
        [Urgency::Partial, Urgency::Attempt, Urgency::Committed][usize::from(self.urgency.load(Ordering::Relaxed))]
    }

    /// Makes the work at least this urgent.
    pub fn raise(&self, urgency: Urgency) {
        self.urgency.fetch_max(urgency as u8, Ordering::Relaxed);
    }

    /// A synthesiser calls this when it has written a phrase to its connection. Only the first call counts.
    pub fn mark_speech_sent(&self) {
        self.speech_sent.get_or_init(Instant::now);
    }

    /// When the first phrase was written to a synthesiser's connection.
    pub fn speech_sent(&self) -> Option<Instant> {
        self.speech_sent.get().copied()
    }
}
