//! Tells agents' webhooks of calls and messages. No call waits for a receiver, and no receiver for another.

mod endpoint;
mod event;
mod live;
mod owed;
mod retries;

use std::sync::Arc;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_runtime::CallRecord;
use endpoint::Endpoint;
pub use event::{Body, Event, TurnOfCall};
use jiff::Timestamp;
use live::LiveLane;
use owed::OwedLane;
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
}

#[derive(Clone)]
pub struct Webhooks {
    receivers: Arc<[Arc<Receiver>]>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

impl Webhooks {
    /// Takes up what an earlier run still owes, which includes the end of each call that it lost.
    pub fn start(files: &[AgentFile], store: &Arc<Store>, metrics: &Arc<Metrics>) -> Result<Self, String> {
        let receiver = |(file, hook)| {
            let endpoint = Arc::new(Endpoint::new(file, hook, metrics.clone())?);
            let (live, owed) = (LiveLane::new(endpoint.clone()), OwedLane::new(endpoint.clone()));
            Ok(Arc::new(Receiver { endpoint, live, owed }))
        };
        let hooks = files.iter().flat_map(|file| file.webhooks.iter().map(move |hook| (file, hook)));
        let receivers = hooks.map(receiver).collect::<Result<_, String>>()?;
        let webhooks = Self { receivers, tasks: TaskTracker::new(), closing: CancellationToken::new() };

        let (owing, waking) = (webhooks.clone(), webhooks.clone());
        let owed = move |call: &CallRecord| owing.deliveries(&Event::CallEnded(call));
        store.drop_deliveries_before(Timestamp::now() - ORPHANED_AFTER)?;
        store.end_lost_calls(&owed)?;
        store.owe_for_ended_calls(owed, move || waking.wake());
        for receiver in webhooks.receivers.iter().cloned() {
            let (store, closing) = (store.clone(), webhooks.closing.clone());
            webhooks.tasks.spawn(async move { receiver.owed.run(&store, &closing).await });
        }
        Ok(webhooks)
    }

    /// The rows that the outbox needs for an event. Call [`wake`](Self::wake) once they are in it.
    pub fn deliveries(&self, event: &Event) -> Vec<Delivery> {
        self.address(event).into_iter().map(|(_, delivery)| delivery).collect()
    }

    pub fn wake(&self) {
        self.receivers.iter().for_each(|receiver| receiver.owed.wake.notify_one());
    }

    /// Sends an event from memory, where it waits for its retries.
    pub fn tell(&self, event: &Event) {
        for (receiver, delivery) in self.address(event) {
            let receiver = receiver.clone();
            self.tasks.spawn(async move { receiver.live.send(delivery).await });
        }
    }

    /// Gives what is waiting a moment to get out.
    pub async fn close(&self, patience: Duration) {
        self.closing.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(patience, self.tasks.wait()).await;
    }

    fn address(&self, event: &Event) -> Vec<(&Arc<Receiver>, Delivery)> {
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
        let receivers = self.receivers.iter().filter(|receiver| wants(&receiver.endpoint));
        receivers.map(|receiver| (receiver, delivery(&receiver.endpoint))).collect()
    }
}
