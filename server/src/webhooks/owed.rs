//! Sends what is in the store's outbox, which outlives the process and is shared by all nodes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::endpoint::{Endpoint, PATIENCE};
use super::retries::OWED_FOR;
use crate::store::{Delivery, Store};

const MOST_AT_ONCE: usize = 16;
/// An attempt is given up this long after it was claimed, however slow the claim was.
const LONGEST_ATTEMPT: Duration = PATIENCE.saturating_add(Duration::from_secs(1));
/// No other attempt begins until this long after the claim. The difference allows for nodes' clocks.
const LEASE: Duration = LONGEST_ATTEMPT.saturating_add(Duration::from_secs(2));
/// After a round in which nothing got through, so that a backlog does not hammer a receiver that is down.
const PAUSE: Duration = Duration::from_secs(1);
/// Another node can leave work behind, the wall clock can jump, and a database can mend.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);
/// Leases run out during an outage. So what was delivered is noted quickly after it, and claims wait a while.
const NOTE_AGAIN_AFTER: Duration = Duration::from_millis(250);
const CLAIM_AFTER_OUTAGE: Duration = Duration::from_secs(2);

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
        let mut is_held_up = false;
        loop {
            let is_closing = closing.is_cancelled();
            let round = self.round(store, is_held_up, closing).await;
            if let (Err(error), false) = (&round, is_held_up) {
                tracing::warn!("webhooks are held up: {error}");
            }
            is_held_up = round.is_err();
            let idle = round.unwrap_or(LONGEST_SLEEP);
            if is_closing && !idle.is_zero() {
                return;
            }
            tokio::select! {
                () = sleep(idle) => {}
                () = self.wake.notified() => {}
                () = closing.cancelled() => {}
            }
        }
    }

    /// Tries some of what is due, and gives the time until it should look again.
    async fn round(
        &self,
        store: &Arc<Store>,
        was_held_up: bool,
        closing: &CancellationToken,
    ) -> Result<Duration, String> {
        let endpoint = self.endpoint.clone();
        let due = blocking(store, move |store| store.next_due(&endpoint.agent, endpoint.hook.url.as_str())).await?;
        if was_held_up {
            closing.run_until_cancelled(sleep(CLAIM_AFTER_OUTAGE)).await;
            return Ok(Duration::ZERO);
        }
        let (endpoint, now, deadline) = (self.endpoint.clone(), Timestamp::now(), Instant::now() + LONGEST_ATTEMPT);
        match due {
            Some(due) if due <= now => {}
            Some(due) => return Ok(due.duration_since(now).unsigned_abs().min(LONGEST_SLEEP)),
            None => return Ok(LONGEST_SLEEP),
        }
        let claim =
            move |store: &Store| store.claim_due(&endpoint.agent, endpoint.hook.url.as_str(), now, LEASE, MOST_AT_ONCE);
        let claimed = blocking(store, claim).await?;
        let attempts = claimed.into_iter().map(|delivery| self.attempt(store, delivery, deadline));
        let settled = futures_util::future::join_all(attempts).await;
        Ok(match settled.len() {
            // Another node is claiming them.
            0 => NOTE_AGAIN_AFTER,
            MOST_AT_ONCE if !settled.contains(&true) => PAUSE,
            _ => Duration::ZERO,
        })
    }

    /// Whether it has left the outbox.
    async fn attempt(&self, store: &Arc<Store>, delivery: Delivery, deadline: Instant) -> bool {
        let Ok(wait) = timeout_at(deadline, self.endpoint.attempt(&delivery, OWED_FOR)).await else { return false };
        if let Some(wait) = wait {
            // If this is not noted, the lease says when it is due.
            let _ = blocking(store, move |store| store.retry_at(&delivery, Timestamp::now() + wait)).await;
            return false;
        }
        let forget = move |store: &Store| store.forget_delivery(&delivery.id);
        while blocking(store, forget.clone()).await.is_err() {
            sleep(NOTE_AGAIN_AFTER).await;
        }
        true
    }
}

async fn blocking<T: Send + 'static>(
    store: &Arc<Store>,
    work: impl FnOnce(&Store) -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let store = store.clone();
    tokio::task::spawn_blocking(move || work(&store)).await.map_err(|cause| cause.to_string())?
}
