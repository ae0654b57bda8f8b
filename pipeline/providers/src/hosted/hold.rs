//! `Retry-After`: a busy service is sent nothing, by any call, until the time that it gave.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use tokio::time::Instant;

/// What a caller can be kept waiting. A longer hold fails the request, so that a standby takes it.
const SHORT: Duration = Duration::from_secs(2);
/// So that one wrong header cannot shut a provider out for the day.
const LONGEST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Hold(Mutex<Option<Instant>>);

impl Hold {
    /// Begins a hold if the answer asks for one, and returns whether it did.
    pub fn note(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> bool {
        let is_busy = matches!(status.as_u16(), 429 | 503 | 529);
        let Some(seconds) = is_busy.then(|| seconds_asked(headers, body)).flatten() else { return false };
        let wait = Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST.as_secs_f64())).unwrap_or_default();
        let mut until = self.0.lock();
        *until = (*until).max(Some(Instant::now() + wait));
        true
    }

    pub fn left(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    pub fn is_on(&self) -> bool {
        !self.left().is_zero()
    }

    pub fn is_short(&self) -> bool {
        self.left() <= SHORT
    }
}

fn seconds_asked(headers: &HeaderMap, body: &[u8]) -> Option<f64> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let precise = || Some(header("retry-after-ms")?.parse::<f64>().ok()? / 1e3);
    // RFC 9110 §10.2.3: seconds, or a date.
    let usual = || {
        let text = header(RETRY_AFTER.as_str())?;
        let date = || DateTimeParser::new().parse_timestamp(text).ok();
        text.parse().ok().or_else(|| Some(date()?.duration_since(Timestamp::now()).as_secs_f64()))
    };
    let googles = || {
        let answer: Value = serde_json::from_slice(body).ok()?;
        let details = answer["error"]["details"].as_array()?;
        details.iter().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok())
    };
    precise().or_else(usual).or_else(googles)
}
