//! Warm HTTP connections, which a call leases and the next call finds open.
//!
//! Cancelling a request on HTTP/1 closes its connection, just when the next attempt wants one. So a call has two
//! lanes, each with a connection of its own, and one is reopened while the other carries the request. In one shared
//! pool, the request that reopens a connection would take the spare. HTTP/2 needs only one lane, which
//! many calls share.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::{Client, StatusCode, Version};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};
use url::Url;

use super::event_stream::whole_body;
use super::service::{NETWORK_TIMEOUT, Service};
use crate::ProviderError;

/// Load balancers close a connection that has been idle for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(25);
/// vLLM and llama.cpp close one that has been idle for 5 s.
const MAYBE_CLOSED: Duration = Duration::from_secs(3);
/// The calls on one HTTP/2 connection. Servers allow 100 streams or more, and a call may use three.
const CALLS_SHARING: usize = 32;
/// Pools that are kept for calls to come: as many as are in use, and one on a quiet node.
const MOST_IDLE: usize = 8;

/// All of one provider's connections.
pub(super) struct Pools {
    service: Arc<Service>,
    probe_url: Url,
    pools: PoolList,
}

type PoolList = Arc<Mutex<Vec<Arc<HttpPool>>>>;

/// A call's use of a pool, which is kept warm until this is dropped.
pub(super) struct Lease {
    pool: Arc<HttpPool>,
    keeper: Option<AbortHandle>,
    among: PoolList,
}

impl Pools {
    pub fn new(service: &Arc<Service>, probe_url: Url) -> Self {
        Self { service: service.clone(), probe_url, pools: PoolList::default() }
    }

    pub fn lease(&self) -> Result<Lease, ProviderError> {
        let mut lease = self.take()?;
        let pool = lease.pool.clone();
        lease.keeper = Some(tokio::spawn(async move { pool.keep_warm().await }).abort_handle());
        Ok(lease)
    }

    /// Proves that the service is there and does not refuse the key. It returns the probe's answer, or null.
    pub async fn reach(&self) -> Result<Value, ProviderError> {
        self.service.wait_out_hold().await?;
        let pool = self.take()?;
        let (status, body) = pool.probe(pool.lane()).await?;
        match status.as_u16() {
            200..=299 => Ok(serde_json::from_slice(&body).unwrap_or_default()),
            // Some servers have no list of models.
            400 | 404 | 405 | 501 => Ok(Value::Null),
            // A restricted OpenAI key may chat and yet not read the list.
            401 | 403 if String::from_utf8_lossy(&body).contains("api.model.read") => Ok(Value::Null),
            _ => Err(self.service.rejected(status, &body)),
        }
    }

    fn take(&self) -> Result<Lease, ProviderError> {
        let mut pools = self.pools.lock();
        let has_room = |state: &State| state.calls < if state.multiplexed { CALLS_SHARING } else { 1 };
        let pool = match pools.iter().find(|pool| has_room(&pool.state.lock())) {
            Some(pool) => pool.clone(),
            None => {
                let pool = Arc::new(HttpPool::new(&self.service, self.probe_url.clone())?);
                pools.push(pool.clone());
                pool
            }
        };
        pool.state.lock().calls += 1;
        Ok(Lease { pool, keeper: None, among: self.pools.clone() })
    }
}

impl Deref for Lease {
    type Target = Arc<HttpPool>;

    fn deref(&self) -> &Self::Target {
        &self.pool
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.keeper.iter().for_each(AbortHandle::abort);
        let mut pools = self.among.lock();
        self.pool.state.lock().calls -= 1;
        let is_idle = |pool: &Arc<HttpPool>| pool.state.lock().calls == 0;
        let (kept, mut idle) = (pools.iter().filter(|pool| !is_idle(pool)).count().clamp(1, MOST_IDLE), 0);
        pools.retain(|pool| {
            idle += usize::from(is_idle(pool));
            !is_idle(pool) || idle <= kept
        });
    }
}

pub(super) struct HttpPool {
    service: Arc<Service>,
    /// A cheap request that opens a connection.
    probe_url: Url,
    clients: [Client; 2],
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    lanes: [LaneState; 2],
    multiplexed: bool,
    calls: usize,
}

#[derive(Default)]
struct LaneState {
    requests: usize,
    /// `None` when it has no connection.
    last_used: Option<Instant>,
}

/// The use of a lane for one request. Unless it is marked [`Lane::kept_open`], dropping it reopens the lane.
pub(super) struct Lane<'a> {
    pool: &'a HttpPool,
    index: usize,
    open: bool,
}

impl HttpPool {
    pub fn new(service: &Arc<Service>, probe_url: Url) -> Result<Self, ProviderError> {
        let clients = [client(service)?, client(service)?];
        Ok(Self { service: service.clone(), probe_url, clients, state: Mutex::default(), wake: Notify::new() })
    }

    /// The lane that is least busy, and then most likely to be open.
    pub fn lane(&self) -> Lane<'_> {
        let mut state = self.state.lock();
        let rank = |lane: &LaneState| (lane.requests, std::cmp::Reverse(lane.last_used));
        let index = usize::from(!state.multiplexed && rank(&state.lanes[1]) < rank(&state.lanes[0]));
        self.take(&mut state, index)
    }

    /// Says that a request is near, so that a connection that may have closed is checked now.
    pub fn expect_request(&self) {
        self.wake.notify_one();
    }

    /// Keeps the lanes open until it is dropped.
    pub async fn keep_warm(&self) {
        loop {
            let idle: Vec<_> = {
                let mut state = self.state.lock();
                let (count, patience) = if state.multiplexed { (1, KEEP_ALIVE) } else { (2, MAYBE_CLOSED) };
                let stale =
                    |lane: &LaneState| lane.requests == 0 && lane.last_used.is_none_or(|at| at.elapsed() >= patience);
                let held = self.service.hold.is_on();
                let indices: Vec<_> = (0..count).filter(|&index| !held && stale(&state.lanes[index])).collect();
                indices.into_iter().map(|index| self.take(&mut state, index)).collect()
            };
            // A failed probe is not tried again at once; the next real request reports the fault.
            join_all(idle.into_iter().map(|lane| self.probe(lane))).await;
            let _ = timeout(KEEP_ALIVE, self.wake.notified()).await;
        }
    }

    pub async fn probe(&self, mut lane: Lane<'_>) -> Result<(StatusCode, Vec<u8>), ProviderError> {
        lane.kept_open();
        let asking = async {
            let response = lane.client().get(self.probe_url.clone()).send().await?;
            self.state.lock().multiplexed = response.version() == Version::HTTP_2;
            self.service.hold.note(response.status(), response.headers(), &[]);
            Ok((response.status(), whole_body(response).await))
        };
        let answer = timeout(NETWORK_TIMEOUT, asking).await.map_err(|_| self.service.timed_out())?;
        answer.map_err(|error: reqwest::Error| self.service.network_fault("cannot reach", &error.without_url()))
    }

    fn take(&self, state: &mut State, index: usize) -> Lane<'_> {
        state.lanes[index].requests += 1;
        Lane { pool: self, index, open: false }
    }
}

impl Lane<'_> {
    pub fn client(&self) -> &Client {
        &self.pool.clients[self.index]
    }

    pub fn service(&self) -> &Service {
        &self.pool.service
    }

    /// Says that the response was read to its end, which leaves the connection open.
    pub fn kept_open(&mut self) {
        self.open = true;
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        let open = self.open || state.multiplexed;
        let lane = &mut state.lanes[self.index];
        lane.requests -= 1;
        lane.last_used = open.then(Instant::now);
        if !open {
            self.pool.wake.notify_one();
        }
    }
}

fn client(service: &Service) -> Result<Client, ProviderError> {
    let mut tls = rustls::ClientConfig::clone(&service.tls);
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .default_headers(service.headers.clone())
        // A redirect would carry the extra headers, which may hold a key, to another host.
        .redirect(reqwest::redirect::Policy::none())
        .tcp_nodelay(true)
        .connect_timeout(NETWORK_TIMEOUT)
        .pool_max_idle_per_host(1)
        .http2_keep_alive_interval(KEEP_ALIVE)
        .http2_keep_alive_timeout(NETWORK_TIMEOUT)
        .http2_keep_alive_while_idle(true);
    let builder = if service.is_loopback() { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| service.network_fault("cannot set up a client for", &error))
}
