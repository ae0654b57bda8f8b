//! When a webhook that failed is tried again.

use std::time::Duration;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
/// The most that a receiver's `Retry-After` is heeded.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(60 * 60);
/// News of a live call is soon stale, and `call.ended` repeats it.
pub(super) const LIVE_FOR: Duration = Duration::from_secs(2 * 60);
/// A long weekend.
pub(super) const OWED_FOR: Duration = Duration::from_secs(72 * 60 * 60);

/// The wait after this many failed attempts. It varies by a tenth, so that a backlog does not come back all at once.
pub(super) fn wait_after(attempts: u32, asked: Option<Duration>) -> Duration {
    let doubled = FIRST_WAIT.saturating_mul(2u32.saturating_pow(attempts.saturating_sub(1))).min(LONGEST_WAIT);
    doubled.mul_f64(1.0 + fastrand::f64() / 10.0).max(asked.unwrap_or_default().min(LONGEST_ASKED_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_from_a_second_to_five_minutes() {
        for (attempts, least) in [(1, 1.0), (2, 2.0), (5, 16.0), (9, 256.0), (10, 300.0), (u32::MAX, 300.0)] {
            let wait = wait_after(attempts, None).as_secs_f64();
            assert!((least..=least * 1.1).contains(&wait), "{attempts}: {wait}");
        }
    }

    #[test]
    fn a_receiver_can_lengthen_a_wait_to_an_hour_and_cannot_shorten_it() {
        assert_eq!(wait_after(1, Some(Duration::from_secs(30))), Duration::from_secs(30));
        assert_eq!(wait_after(1, Some(Duration::MAX)), LONGEST_ASKED_WAIT);
        assert!(wait_after(10, Some(Duration::ZERO)) >= LONGEST_WAIT);
    }
}
