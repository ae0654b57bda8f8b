//! A copy of a call's record with its transcript redacted. The store and the API never see the original.

use std::convert::Infallible;
use std::sync::Arc;

use antiphon_providers::spawn_in_call;
use antiphon_runtime::{CallRecord, RecordRedactor};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(super) struct RedactedCopy {
    redactor: RecordRedactor,
    original: Arc<Mutex<CallRecord>>,
    copy: Arc<Mutex<CallRecord>>,
    stale: Notify,
}

impl RedactedCopy {
    /// The original has no turn yet.
    pub(super) fn new(redactor: RecordRedactor, original: Arc<Mutex<CallRecord>>) -> Self {
        let copy = Arc::new(Mutex::new(original.lock().without_details()));
        Self { redactor, original, copy, stale: Notify::new() }
    }

    pub(super) fn record(&self) -> Arc<Mutex<CallRecord>> {
        self.copy.clone()
    }

    pub(super) fn mark_stale(&self) {
        self.stale.notify_one();
    }

    /// Refreshes the copy whenever it is stale.
    pub(super) async fn follow(&self, changed: impl Fn()) -> Infallible {
        loop {
            self.stale.notified().await;
            self.refresh().await;
            changed();
        }
    }

    /// The work has a task of its own, so that the call never waits for it.
    pub(super) async fn refresh(&self) {
        let mut original = self.original.lock().clone();
        let redacted = spawn_in_call(self.redactor.clone().redact(original.clone())).await;
        original.turns.clear();
        *self.copy.lock() = redacted.unwrap_or_else(|_| original.without_details());
    }
}
