//! Probes an agent's providers, and measures how far away they are.

use std::sync::Arc;
use std::time::Duration;

use antiphon_core::{Probe, Stored};
use antiphon_providers::{queue_depth, round_trip};
use futures_util::future::join_all;

use super::errand::RATE;
use super::{Health, Post};
use crate::Agent;

const MEASURE_EVERY: Duration = Duration::from_secs(300);
/// Requests can bring the next probe forward, so its time is looked up this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

impl Agent {
    /// Probes the providers for as long as it is polled. A provider with no standby is probed only if its file asks.
    pub async fn watch_providers(self: Arc<Self>) {
        let health = self.health();
        let has_a_peer = |post: &Post| health.post(post.stage, 1).is_some();
        let probed = health.posts.iter().filter(|post| has_a_peer(post) || post.endpoint.watch.health.is_some());
        let probing = join_all(probed.map(|post| self.keep_probing(health, post)));
        tokio::join!(probing, join_all(health.posts.iter().map(keep_measuring)));
    }

    async fn keep_probing(&self, health: &Health, post: &Post) {
        loop {
            let state = health.update(post, "", |stage, now| {
                stage.breaker(post.lane).map(|breaker| (breaker.next_probe() - now, breaker.trip().is_some()))
            });
            let Some((wait, is_open)) = state else { return };
            if !wait.is_zero() {
                tokio::time::sleep(wait.min(LONGEST_SLEEP)).await;
                continue;
            }
            let (probe, cause) = self.probe(post, is_open).await.unwrap_or_else(|cause| (Probe::Failed, cause));
            health.update(post, &cause, |stage, now| stage.breaker(post.lane).map(|it| it.on_probe(now, probe)));
        }
    }

    /// A service can take connections and still not work, so only a real request closes a breaker.
    async fn probe(&self, post: &Post, is_open: bool) -> Result<(Probe, String), String> {
        let check = post.check();
        if let Some(page) = &check.page
            && let Some(depth) = queue_depth(page.expose()).await?
            && depth > f64::from(check.max_queue)
        {
            return Ok((Probe::Queued, format!("{depth} requests are waiting")));
        }
        let mut first_byte = None;
        if is_open {
            let speech = self.stored.get().map(|stored| stored.samples(Stored::Apology, RATE)).unwrap_or_default();
            first_byte = Some(self.run_errand(post, &speech).await.map_err(|error| error.cause)?.first_byte);
        } else if check.page.is_none() && !post.provider.info().embedded {
            post.provider.warm().await.map_err(|error| error.cause)?;
        }
        Ok((Probe::Passed(first_byte), String::new()))
    }
}

async fn keep_measuring(post: &Post) {
    let Some(address) = post.endpoint.address() else { return };
    loop {
        if let Some(measured) = round_trip(address).await {
            post.status.lock().round_trip = Some(measured);
        }
        tokio::time::sleep(MEASURE_EVERY).await;
    }
}
