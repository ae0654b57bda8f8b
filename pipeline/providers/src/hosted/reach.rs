//! How far away a service is, and what its own health page says. No key is sent.

use std::time::{Duration, Instant};

use reqwest::Client;
use url::{Host, Url};

use super::service::{MAX_MESSAGE, NETWORK_TIMEOUT};
use super::tls;

/// The first request opens the connection, and the quickest of the rest is the round trip.
const PINGS: usize = 4;
/// The gauges of waiting requests in vLLM, llama.cpp, Dynamo, SGLang and TGI.
const QUEUE_GAUGES: [&str; 5] = [
    "vllm:num_requests_waiting",
    "llamacpp:requests_deferred",
    "dynamo_frontend_queued_requests",
    "sglang:num_queue_reqs",
    "tgi_queue_size",
];

/// The time that the server at `url` takes to answer `HEAD /` on an open connection, with whatever status.
///
/// Timing the TCP handshake would be simpler, but would stop at the first proxy or tunnel.
pub async fn round_trip(url: &str) -> Option<Duration> {
    let mut url = Url::parse(url).ok()?.join("/").ok()?;
    let client = client(&url)?;
    url.set_scheme(if is_secure(&url) { "https" } else { "http" }).ok()?;
    let mut times = Vec::new();
    let pinging = async {
        while times.len() < PINGS {
            let began = Instant::now();
            client.head(url.clone()).send().await.ok()?;
            times.push(began.elapsed());
        }
        Some(())
    };
    let _ = tokio::time::timeout(NETWORK_TIMEOUT, pinging).await;
    times.into_iter().min()
}

/// Gets a health or metrics page, and returns how many requests are waiting, if it says.
pub async fn queue_depth(page: &str) -> Result<Option<f64>, String> {
    let url = Url::parse(page).map_err(|cause| format!("its health page is not a URL: {cause}"))?;
    let client = client(&url).ok_or("cannot set up TLS for its health page")?;
    let unreachable = |_| "its health page cannot be reached".to_owned();
    let mut response = client.get(url).send().await.map_err(unreachable)?;
    if !response.status().is_success() {
        return Err(format!("its health page answered {}", response.status()));
    }
    let mut body = Vec::new();
    while body.len() < MAX_MESSAGE
        && let Some(chunk) = response.chunk().await.map_err(unreachable)?
    {
        body.extend(chunk);
    }
    Ok(String::from_utf8_lossy(&body).lines().filter_map(waiting).reduce(|sum, more| sum + more))
}

/// Reads one line of Prometheus's text format: a name, any labels, a value and perhaps a time.
fn waiting(line: &str) -> Option<f64> {
    let rest = QUEUE_GAUGES.iter().find_map(|name| line.strip_prefix(name))?;
    let values = if rest.starts_with('{') { rest.rsplit_once('}')?.1 } else { rest.strip_prefix(' ')? };
    values.split_whitespace().next()?.parse().ok().filter(|depth: &f64| depth.is_finite())
}

fn is_secure(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "wss")
}

/// It goes the way that the provider's own client does: WebSockets and loopback take no proxy.
fn client(url: &Url) -> Option<Client> {
    let is_loopback = match url.host()? {
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
        Host::Domain(name) => name == "localhost",
    };
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::config(is_secure(url)).ok()?)
        .redirect(reqwest::redirect::Policy::none())
        .tcp_nodelay(true)
        .timeout(NETWORK_TIMEOUT);
    if is_loopback || url.scheme().starts_with("ws") { builder.no_proxy() } else { builder }.build().ok()
}
