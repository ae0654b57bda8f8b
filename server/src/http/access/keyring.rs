//! The tokens in force, in memory, so that no request waits for the database and an outage locks nobody out.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use parking_lot::RwLock;
use subtle::ConstantTimeEq;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::http::Problem;
use crate::store::{Store, TokenSet};
use crate::tokens::{Token, could_be_stored, hash_of};

/// How late a node can be in hearing that a token is revoked.
const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// However many unknown tokens come, the database is asked no more often than this.
const SHORTEST_REST: Duration = Duration::from_millis(50);
/// How long a request waits for the database's word on a token.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) const ANONYMOUS: &str = "anonymous";

pub(super) struct Grant {
    pub(super) token: Token,
    pub(super) revoked: CancellationToken,
}

impl Grant {
    fn of(token: Token) -> Arc<Self> {
        Arc::new(Self { token, revoked: CancellationToken::new() })
    }
}

pub(in crate::http) struct Keyring {
    operator: Option<(String, Arc<Grant>)>,
    /// For a server with no `--token`, until a token is made.
    anonymous: Arc<Grant>,
    by_hash: RwLock<HashMap<String, Arc<Grant>>>,
    /// The database, or its copy on disk, has said which tokens there are.
    is_informed: AtomicBool,
    wanted: Notify,
    /// When the last reading of the database began. It may have failed.
    read_at: watch::Sender<Option<Instant>>,
}

impl Keyring {
    pub(super) fn start(operator: Option<String>, store: Arc<Store>) -> Arc<Self> {
        let keyring = Arc::new(Self {
            operator: operator.map(|secret| (secret, Grant::of(Token::of_operator("operator")))),
            anonymous: Grant::of(Token::of_operator(ANONYMOUS)),
            by_hash: RwLock::default(),
            is_informed: AtomicBool::new(false),
            wanted: Notify::new(),
            read_at: watch::Sender::new(None),
        });
        if keyring.operator.is_some() {
            keyring.anonymous.revoked.cancel();
        }
        tokio::spawn(keyring.clone().follow(store));
        keyring
    }

    /// No token is known to exist.
    pub(super) async fn may_be_open(&self) -> bool {
        if !self.anonymous.revoked.is_cancelled() {
            self.wait_for_reading(Option::is_some).await;
        }
        !self.anonymous.revoked.is_cancelled()
    }

    /// What a request with no token gets, if it is certain that the server asks for none.
    pub(super) fn anonymous(&self) -> Result<Arc<Grant>, Problem> {
        // This is read first, since it is set last.
        let is_informed = self.is_informed.load(Ordering::Acquire);
        if self.anonymous.revoked.is_cancelled() {
            let cause = "the token is missing or wrong; send `Authorization: Bearer TOKEN`";
            Err(Problem::new(StatusCode::UNAUTHORIZED, cause))
        } else if is_informed {
            Ok(self.anonymous.clone())
        } else {
            Err(Problem::unavailable("this node has not yet reached its database, so it cannot check tokens"))
        }
    }

    pub(super) async fn find(&self, secret: &str) -> Option<Arc<Grant>> {
        if let Some((_, grant)) =
            self.operator.as_ref().filter(|(own, _)| own.as_bytes().ct_eq(secret.as_bytes()).into())
        {
            return Some(grant.clone());
        } else if !could_be_stored(secret) {
            return None;
        }
        let hash = hash_of(secret);
        let known = || self.by_hash.read().get(&hash).cloned();
        if known().is_none() {
            // It may have been made this instant, on another node.
            self.refresh().await;
        }
        known()
    }

    /// Returns once what the database holds now is in force, or it has not answered.
    pub(in crate::http) async fn refresh(&self) {
        let asked = Instant::now();
        self.wanted.notify_one();
        self.wait_for_reading(|began| began.is_some_and(|began| began >= asked)).await;
    }

    async fn wait_for_reading(&self, is_enough: impl FnMut(&Option<Instant>) -> bool) {
        let _ = timeout(PATIENCE, self.read_at.subscribe().wait_for(is_enough)).await;
    }

    async fn follow(self: Arc<Self>, store: Arc<Store>) {
        let mut counts = None;
        loop {
            let (began, keyring, store) = (Instant::now(), self.clone(), store.clone());
            counts = tokio::task::spawn_blocking(move || keyring.read(&store, counts)).await.unwrap_or(counts);
            self.read_at.send_replace(Some(began));
            sleep(SHORTEST_REST).await;
            let _ = timeout(REFRESH_EVERY, self.wanted.notified()).await;
        }
    }

    /// Takes and gives the counts of the set that was last read from the database. The store reports an outage itself.
    fn read(&self, store: &Store, known: Option<[usize; 2]>) -> Option<[usize; 2]> {
        match store.token_set_unless(known) {
            Ok(Some(set)) => {
                self.take(&set);
                store.keep_copy_of_tokens(&set).unwrap_or_else(|cause| tracing::warn!("{cause}"));
                return Some(set.counts);
            }
            Err(_) if known.is_none() => store.copy_of_tokens().iter().for_each(|set| self.take(set)),
            _ => {}
        }
        known
    }

    fn take(&self, set: &TokenSet) {
        if set.counts != [0, 0] {
            self.anonymous.revoked.cancel();
        }
        let mut by_hash = self.by_hash.write();
        by_hash.extract_if(|hash, _| !set.by_hash.contains_key(hash)).for_each(|(_, grant)| grant.revoked.cancel());
        for (hash, token) in &set.by_hash {
            by_hash.entry(hash.clone()).or_insert_with(|| Grant::of(token.clone()));
        }
        self.is_informed.store(true, Ordering::Release);
    }
}
