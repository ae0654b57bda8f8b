//! Notes each read of what callers said.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::http::request::Parts;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::http::listener::Peer;
use crate::store::{AccessEntry, Store};
use crate::tokens::Token;

/// An open dashboard asks for the same lists every few seconds.
const SAME_LIST_WITHIN: Duration = Duration::from_secs(60);
const MOST_LISTS: usize = 10_000;
const MOST_PROXIES: usize = 8;

/// What a response shows. A handler adds it to the response when the route alone does not tell.
#[derive(Clone)]
pub(in crate::http) struct Shown {
    pub(super) what: &'static str,
    pub(super) call_ids: Vec<String>,
}

impl Shown {
    pub(in crate::http) fn of<'a>(what: &'static str, calls: impl IntoIterator<Item = &'a String>) -> Extension<Self> {
        Extension(Self { what, call_ids: calls.into_iter().filter(|id| !id.is_empty()).cloned().collect() })
    }
}

/// Where a request came from.
#[derive(Hash)]
pub(super) struct Source {
    address: String,
    forwarded_for: Vec<String>,
}

impl Source {
    /// Only addresses are kept of the header, since a client can put anything in it.
    pub(super) fn of(request: &Parts) -> Self {
        let address = request.extensions.get::<Peer>().map(|peer| peer.address.to_string()).unwrap_or_default();
        let lists = request.headers.get_all("x-forwarded-for").into_iter().filter_map(|list| list.to_str().ok());
        let ip = |hop: &str| hop.parse::<IpAddr>().or_else(|_| hop.parse().map(|it: SocketAddr| it.ip())).ok();
        let hops: Vec<_> = lists.flat_map(|list| list.split(',')).filter_map(|hop| ip(hop.trim())).collect();
        let nearest = &hops[hops.len().saturating_sub(MOST_PROXIES)..];
        Self { address, forwarded_for: nearest.iter().map(IpAddr::to_string).collect() }
    }
}

pub(super) struct Log {
    store: Arc<Store>,
    hasher: RandomState,
    /// When each list was last noted.
    lists: Mutex<HashMap<u64, Instant>>,
}

impl Log {
    pub(super) fn new(store: Arc<Store>) -> Self {
        Self { store, hasher: RandomState::new(), lists: Mutex::default() }
    }

    pub(super) fn note(&self, token: &Token, source: Source, shown: Shown) {
        if matches!(shown.what, "calls" | "messages") && self.is_repeat(token, &source, &shown) {
            return;
        }
        let (Source { address, forwarded_for }, Shown { what, call_ids }) = (source, shown);
        let Token { id: token_id, name: token_name, tenant, .. } = token.clone();
        tracing::info!(target: "antiphon::access", token_id, token_name, tenant, what, ?call_ids, address, "read");
        let (id, at, what) = (uuid::Uuid::now_v7().to_string(), Timestamp::now(), what.into());
        let entry = AccessEntry { id, at, token_id, token_name, tenant, what, call_ids, address, forwarded_for };
        self.store.log_access(entry);
    }

    fn is_repeat(&self, token: &Token, source: &Source, shown: &Shown) -> bool {
        let key = self.hasher.hash_one((&token.id, source, shown.what, &shown.call_ids));
        let mut lists = self.lists.lock();
        if lists.get(&key).is_some_and(|noted| noted.elapsed() < SAME_LIST_WITHIN) {
            return true;
        } else if lists.len() >= MOST_LISTS {
            lists.clear();
        }
        lists.insert(key, Instant::now());
        false
    }
}
