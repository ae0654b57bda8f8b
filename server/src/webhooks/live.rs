//! Sends the news of live calls, which is kept in memory only.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::endpoint::Endpoint;
use super::retries::LIVE_FOR;
use crate::store::Delivery;

/// Events that wait for one endpoint. More are dropped and counted.
const MOST_WAITING: usize = 2_000;
const MOST_AT_ONCE: usize = 16;

pub(super) struct LiveLane {
    endpoint: Arc<Endpoint>,
    places: Semaphore,
    requests: Semaphore,
}

impl LiveLane {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { endpoint, places: Semaphore::new(MOST_WAITING), requests: Semaphore::new(MOST_AT_ONCE) }
    }

    /// Ends when it is delivered or dropped.
    pub(super) async fn send(&self, mut delivery: Delivery) {
        let Ok(_place) = self.places.try_acquire() else { return self.endpoint.count(&delivery, "dropped") };
        loop {
            let request = self.requests.acquire().await;
            delivery.attempts += 1;
            let Some(wait) = self.endpoint.attempt(&delivery, LIVE_FOR).await else { return };
            drop(request);
            tokio::time::sleep(wait).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use antiphon_agent::AgentFile;
    use antiphon_telephony::Media;
    use futures_util::FutureExt;
    use jiff::Timestamp;

    use super::*;
    use crate::metrics::Metrics;

    #[tokio::test]
    async fn events_past_the_limit_are_dropped_at_once_and_counted() {
        #[allow(deprecated, reason = "reqwest wants a provider even for plain HTTP")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (deaf, folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
        let (url, path) = (format!("http://{}/", deaf.local_addr().unwrap()), folder.path().join("agent.toml"));
        let text = format!("name = 'shop'\nwebhooks = {{ url = '{url}', secret = '{}' }}", "A".repeat(32));
        std::fs::write(&path, text).unwrap();
        let (file, metrics) = (AgentFile::load(&path).unwrap(), Arc::new(Metrics::new(Media::start())));
        let lane = LiveLane::new(Arc::new(Endpoint::new(&file, &file.webhooks[0], metrics.clone()).unwrap()));
        let [id, tenant, agent, call_id, event, body] = ["1", "t", "shop", "1", "call.turn", "{}"].map(String::from);
        let (created_at, due_at) = (Timestamp::now(), Timestamp::now());
        let delivery = Delivery { id, tenant, agent, call_id, event, url, body, created_at, due_at, attempts: 0 };

        let mut sends: Vec<_> = (0..MOST_WAITING + 3).map(|_| Box::pin(lane.send(delivery.clone()))).collect();
        assert_eq!(sends.iter_mut().filter_map(|send| send.now_or_never()).count(), 3);
        assert!(metrics.render().contains(r#"event="call.turn",result="dropped"} 3"#));
    }
}
