//! Tells agents' webhooks of calls and messages. No call waits for a receiver, and no receiver for another.

mod endpoint;
mod event;
mod live;
mod owed;
mod retries;

use std::sync::Arc;
use std::time::Duration;

use antiphon_agent::AgentFile;
use endpoint::Endpoint;
pub use event::{Body, Event, TurnOfCall};
use jiff::Timestamp;
use live::LiveLane;
use owed::OwedLane;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::digest::fingerprint;
use crate::metrics::Metrics;
use crate::store::{Delivery, Store};

/// A row this old is for a webhook that no agent has any more.
const ORPHANED_AFTER: Duration = Duration::from_secs(30 * 24 * 60 * 60);

struct Receiver {
    endpoint: Arc<Endpoint>,
    live: LiveLane,
    owed: OwedLane,
    /// No agent has it any more, or the server is stopping.
    retired: CancellationToken,
}

#[derive(Clone)]
pub struct Webhooks {
    receivers: Arc<RwLock<Vec<Arc<Receiver>>>>,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl Webhooks {
    /// Takes up what an earlier run still owes, which includes the end of each call that it lost.
    pub fn start(files: &[AgentFile], store: &Arc<Store>, metrics: &Arc<Metrics>) -> Result<Self, String> {
        let (store, metrics, tasks) = (store.clone(), metrics.clone(), TaskTracker::new());
        let webhooks = Self { receivers: Arc::default(), store, metrics, tasks, closing: CancellationToken::new() };
        webhooks.reload(files)?;

        let (owing, waking, store) = (webhooks.clone(), webhooks.clone(), &webhooks.store);
        store.owe_for_ended_calls(move |call| owing.deliveries(&Event::CallEnded(call)), move || waking.wake())?;
        if store.health().is_up
            && let Err(error) = store.drop_deliveries_before(Timestamp::now() - ORPHANED_AFTER)
        {
            tracing::warn!("old webhooks were not cleared: {error}");
        }
        Ok(webhooks)
    }

    /// From now on, these agents' events go to these webhooks. An agent that is not among them keeps its own, since it
    /// may have live calls. After an error, nothing has changed.
    pub fn reload(&self, files: &[AgentFile]) -> Result<(), String> {
        let old = self.receivers.read().clone();
        let is_gone = |receiver: &&Arc<Receiver>| files.iter().all(|file| file.name != receiver.endpoint.agent);
        let (mut kept, mut added): (Vec<_>, _) = (old.iter().filter(is_gone).cloned().collect(), Vec::new());
        for (file, hook) in files.iter().flat_map(|file| file.webhooks.iter().map(move |hook| (file, hook))) {
            match old.iter().find(|receiver| receiver.endpoint.is(file, hook)) {
                Some(same) => kept.push(same.clone()),
                None => added.push(self.receiver(Endpoint::new(file, hook, self.metrics.clone())?)),
            }
        }
        *self.receivers.write() = [&kept[..], &added].concat();
        for receiver in old.iter().filter(|receiver| !kept.iter().any(|kept| Arc::ptr_eq(kept, receiver))) {
            receiver.retired.cancel();
        }
        for receiver in added {
            let store = self.store.clone();
            self.tasks.spawn(async move { receiver.owed.run(&store, &receiver.retired).await });
        }
        Ok(())
    }

    fn receiver(&self, endpoint: Endpoint) -> Arc<Receiver> {
        let endpoint = Arc::new(endpoint);
        let (live, owed) = (LiveLane::new(endpoint.clone()), OwedLane::new(endpoint.clone()));
        Arc::new(Receiver { endpoint, live, owed, retired: self.closing.child_token() })
    }

    /// The rows that the outbox needs for an event. Call [`wake`](Self::wake) once they are in it.
    pub fn deliveries(&self, event: &Event) -> Vec<Delivery> {
        self.address(event).into_iter().map(|(_, delivery)| delivery).collect()
    }

    pub fn wake(&self) {
        self.receivers.read().iter().for_each(|receiver| receiver.owed.wake.notify_one());
    }

    /// Sends an event from memory, where it waits for its retries.
    pub fn tell(&self, event: &Event) {
        for (receiver, delivery) in self.address(event) {
            self.tasks.spawn(async move { receiver.live.send(delivery).await });
        }
    }

    /// Gives what is waiting a moment to get out.
    pub async fn close(&self, patience: Duration) {
        self.closing.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(patience, self.tasks.wait()).await;
    }

    fn address(&self, event: &Event) -> Vec<(Arc<Receiver>, Delivery)> {
        let ((agent, call_id), kind, now) = (event.origin(), event.kind(), Timestamp::now());
        let body = Body { event, timestamp: event.time() };
        let delivery = |endpoint: &Endpoint| Delivery {
            // The same event always has the same id, so that a receiver can tell a repeat.
            id: format!("msg_{}", fingerprint(&(kind.name(), event.subject(), endpoint.hook.url.as_str()))),
            tenant: endpoint.tenant.clone(),
            agent: agent.to_owned(),
            call_id: call_id.to_owned(),
            event: kind.name().to_owned(),
            url: endpoint.hook.url.to_string(),
            body: serde_json::to_string(&body).unwrap_or_default(),
            created_at: now,
            due_at: now,
            attempts: 0,
        };
        let wants = |endpoint: &Endpoint| endpoint.agent == agent && endpoint.hook.events.contains(&kind);
        let receivers = self.receivers.read();
        let receivers = receivers.iter().filter(|receiver| wants(&receiver.endpoint));
        receivers.map(|receiver| (receiver.clone(), delivery(&receiver.endpoint))).collect()
    }
}
