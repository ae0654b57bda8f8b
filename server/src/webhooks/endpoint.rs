//! One agent's webhook: signs and posts as <https://www.standardwebhooks.com> lays down.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use antiphon_agent::{AgentFile, Webhook};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use reqwest::{Client, StatusCode, header, redirect};
use ring::hmac;
use url::Host;

use super::retries;
use crate::metrics::Metrics;
use crate::store::Delivery;

/// How long a receiver has to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Endpoint {
    pub(super) tenant: String,
    pub(super) agent: String,
    pub(super) hook: Webhook,
    client: Client,
    metrics: Arc<Metrics>,
    /// An outage is logged once.
    is_failing: AtomicBool,
}

struct Failure {
    cause: String,
    is_final: bool,
    retry_after: Option<Duration>,
}

impl Endpoint {
    pub(super) fn new(file: &AgentFile, hook: &Webhook, metrics: Arc<Metrics>) -> Result<Self, String> {
        let agent = concat!("antiphon/", env!("CARGO_PKG_VERSION"));
        let mut client = Client::builder().timeout(PATIENCE).redirect(redirect::Policy::none()).user_agent(agent);
        // A plain address must work on a machine that has no root certificates.
        if hook.url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        if hook.url.host().is_some_and(is_loopback) {
            client = client.no_proxy();
        }
        let failed = |error| format!("agent `{}`: cannot set up a webhook: {}", file.name, with_causes(error));
        let client = client.build().map_err(failed)?;
        let (tenant, agent, hook) = (file.tenant.clone(), file.name.clone(), hook.clone());
        Ok(Self { tenant, agent, hook, client, metrics, is_failing: AtomicBool::new(false) })
    }

    pub(super) fn is(&self, file: &AgentFile, hook: &Webhook) -> bool {
        let own = &self.hook;
        (&self.tenant, &self.agent, &own.url, &own.keys, &own.events)
            == (&file.tenant, &file.name, &hook.url, &hook.keys, &hook.events)
    }

    /// Makes the attempt that `delivery` has already counted. Gives the wait until the next, if there is to be one
    /// within `lifetime` of the event.
    pub(super) async fn attempt(&self, delivery: &Delivery, lifetime: Duration) -> Option<Duration> {
        let result = self.post(delivery).await;
        let was_failing = self.is_failing.swap(result.is_err(), Ordering::Relaxed);
        let Err(failure) = result else {
            self.count(delivery, "delivered");
            return None;
        };
        if !was_failing {
            let (agent, host) = (&self.agent, self.hook.url.host_str().unwrap_or_default());
            tracing::warn!("agent `{agent}`: the webhook at {host} is failing: {}", failure.cause);
        }
        let age = Duration::try_from(Timestamp::now().duration_since(delivery.created_at)).unwrap_or_default();
        let wait = retries::wait_after(delivery.attempts, failure.retry_after);
        let goes_on = !failure.is_final && age + wait <= lifetime;
        self.count(delivery, if goes_on { "retried" } else { "dropped" });
        goes_on.then_some(wait)
    }

    pub(super) fn count(&self, delivery: &Delivery, result: &str) {
        self.metrics.webhook(&self.agent, &delivery.event, result);
    }

    async fn post(&self, Delivery { id, body, .. }: &Delivery) -> Result<(), Failure> {
        let now = Timestamp::now().as_second();
        let request = self.client.post(self.hook.url.clone()).header(header::CONTENT_TYPE, "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", now);
        let request = request.header("webhook-signature", signatures(&self.hook.keys, id, now, body));
        let sent = request.body(body.clone()).send().await;
        let response =
            sent.map_err(|error| Failure { cause: with_causes(error), is_final: false, retry_after: None })?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let asked = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let (cause, is_final) = (format!("it answered {status}"), status == StatusCode::GONE);
        Err(Failure { cause, is_final, retry_after: asked.map(Duration::from_secs) })
    }
}

fn signatures(keys: &[Vec<u8>], id: &str, time: i64, body: &str) -> String {
    let signed = format!("{id}.{time}.{body}");
    let tags = keys.iter().map(|key| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), signed.as_bytes()));
    tags.map(|tag| format!("v1,{}", STANDARD.encode(tag))).collect::<Vec<_>>().join(" ")
}

fn is_loopback(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

/// Without the URL, which can hold a token.
fn with_causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
