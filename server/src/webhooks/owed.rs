//! Sends what is in the store's outbox, which outlives the process.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::endpoint::{Endpoint, PATIENCE};
use super::retries::OWED_FOR;
use crate::store::{Delivery, Store};

const MOST_AT_ONCE: usize = 16;
/// If the process dies during an attempt, the next is this long after it began.
const LEASE: Duration = PATIENCE.saturating_add(Duration::from_secs(2));
/// After a round in which nothing got through, so that a backlog does not hammer a receiver that is down.
const PAUSE: Duration = Duration::from_secs(1);
/// The wall clock can jump, and a disk can mend.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub(super) struct OwedLane {
    endpoint: Arc<Endpoint>,
    pub(super) wake: Notify,
}

impl OwedLane {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { endpoint, wake: Notify::new() }
    }

    /// Once it is `closing`, it ends as soon as nothing is due.
    pub(super) async fn run(&self, store: &Arc<Store>, closing: &CancellationToken) {
        loop {
            let is_closing = closing.is_cancelled();
            let idle = self.round(store).await.unwrap_or_else(|error| {
                tracing::warn!("webhooks are held up: {error}");
                LONGEST_SLEEP
            });
            if is_closing && !idle.is_zero() {
                return;
            }
            tokio::select! {
                () = tokio::time::sleep(idle) => {}
                () = self.wake.notified() => {}
                () = closing.cancelled() => {}
            }
        }
    }

    /// Tries some of what is due, and gives the time until it should look again.
    async fn round(&self, store: &Arc<Store>) -> Result<Duration, String> {
        let endpoint = self.endpoint.clone();
        let look = move |store: &Store| {
            let (agent, url, now) = (&endpoint.agent, endpoint.hook.url.as_str(), Timestamp::now());
            Ok(match store.next_due(agent, url)? {
                Some(due) if due <= now => (store.claim_due(agent, url, now, LEASE, MOST_AT_ONCE)?, Duration::ZERO),
                Some(due) => (Vec::new(), due.duration_since(now).unsigned_abs().min(LONGEST_SLEEP)),
                None => (Vec::new(), LONGEST_SLEEP),
            })
        };
        let (due, idle) = blocking(store, look).await?;
        let attempts = due.into_iter().map(|delivery| self.attempt(store, delivery));
        let settled = futures_util::future::try_join_all(attempts).await?;
        Ok(if settled.len() == MOST_AT_ONCE && !settled.contains(&true) { PAUSE } else { idle })
    }

    /// Whether it has left the outbox.
    async fn attempt(&self, store: &Arc<Store>, delivery: Delivery) -> Result<bool, String> {
        let wait = self.endpoint.attempt(&delivery, OWED_FOR).await;
        let note = move |store: &Store| match wait {
            Some(wait) => store.retry_at(&delivery.id, Timestamp::now() + wait),
            None => store.forget_delivery(&delivery.id),
        };
        blocking(store, note).await.map(|()| wait.is_none())
    }
}

async fn blocking<T: Send + 'static>(
    store: &Arc<Store>,
    work: impl FnOnce(&Store) -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let store = store.clone();
    tokio::task::spawn_blocking(move || work(&store)).await.map_err(|cause| cause.to_string())?
}
