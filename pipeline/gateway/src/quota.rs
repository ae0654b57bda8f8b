//! A tenant's allowance of requests and tokens.

use std::time::{Duration, Instant};

use antiphon_agent::QuotaConfig;
use parking_lot::Mutex;

/// Two token buckets, each of which holds a minute's allowance and refills evenly.
///
/// What a request costs is known only once it has ended, so the bucket of tokens may go into debt.
#[derive(Debug)]
pub struct Quota(Mutex<Buckets>);

#[derive(Debug)]
struct Buckets {
    requests: Option<Bucket>,
    tokens: Option<Bucket>,
    filled: Instant,
}

#[derive(Debug)]
struct Bucket {
    per_minute: f64,
    level: f64,
}

impl Bucket {
    fn add(&mut self, amount: f64) {
        self.level = (self.level + amount).min(self.per_minute);
    }
}

impl Buckets {
    fn refill(&mut self, now: Instant) {
        let minutes = now.saturating_duration_since(self.filled).as_secs_f64() / 60.0;
        self.filled = self.filled.max(now);
        self.requests.iter_mut().chain(&mut self.tokens).for_each(|bucket| bucket.add(minutes * bucket.per_minute));
    }

    fn wait(&self) -> Option<Duration> {
        let empty = self.requests.iter().chain(&self.tokens).filter(|bucket| bucket.level < 1.0);
        empty.map(|bucket| Duration::from_secs_f64((1.0 - bucket.level) / bucket.per_minute * 60.0)).max()
    }
}

impl Quota {
    /// Full buckets. `None` if there is no limit.
    pub fn new(config: QuotaConfig, now: Instant) -> Option<Self> {
        let full = |rate: u32| Bucket { per_minute: rate.into(), level: rate.into() };
        let (requests, tokens) = (config.requests_per_minute.map(full), config.tokens_per_minute.map(full));
        (config != QuotaConfig::default()).then(|| Self(Mutex::new(Buckets { requests, tokens, filled: now })))
    }

    /// Takes one request, or says how long it is until one can be taken.
    pub fn admit(&self, now: Instant) -> Result<(), Duration> {
        let mut buckets = self.0.lock();
        buckets.refill(now);
        buckets.wait().map_or(Ok(()), Err)?;
        buckets.requests.iter_mut().for_each(|bucket| bucket.add(-1.0));
        Ok(())
    }

    /// Takes tokens, or gives back what an estimate took too much.
    pub fn charge(&self, tokens: i64, now: Instant) {
        let mut buckets = self.0.lock();
        buckets.refill(now);
        buckets.tokens.iter_mut().for_each(|bucket| bucket.add(-tokens as f64));
    }
}
