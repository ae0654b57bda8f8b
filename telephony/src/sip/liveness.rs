//! Decides when a far end that sends nothing is gone. It does no I/O and is told the time.
//!
//! Some phones send nothing while their user is silent, so they are asked by OPTIONS before the call is given up.
//! A PBX answers for a phone that is dead, so answers extend the wait only so far.

use std::time::{Duration, Instant};

const LONGEST_PROBE: Duration = Duration::from_secs(4);
/// With no media, a call ends after this many timeouts however its probes are answered.
const MOST_TIMEOUTS: u32 = 4;
/// A call on hold needs no media. It is probed once in this many timeouts.
const TIMEOUTS_ON_HOLD: u32 = 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Ask, and wait this long for the answer.
    Probe(Duration),
    Gone,
}

pub(super) struct Liveness {
    timeout: Duration,
    expects_media: bool,
    last_media: Instant,
    last_sign: Instant,
    probed: Option<Instant>,
}

impl Liveness {
    pub fn new(now: Instant, timeout: Duration) -> Self {
        Self { timeout, expects_media: true, last_media: now, last_sign: now, probed: None }
    }

    pub fn expect_media(&mut self, now: Instant, expected: bool) {
        if std::mem::replace(&mut self.expects_media, expected) != expected {
            self.media(now);
        }
    }

    /// RTP or RTCP came.
    pub fn media(&mut self, now: Instant) {
        self.last_media = now;
        self.signalling(now);
    }

    /// A request came, or a probe was answered.
    pub fn signalling(&mut self, now: Instant) {
        (self.last_sign, self.probed) = (now, None);
    }

    pub fn deadline(&self) -> Instant {
        match self.probed {
            Some(probed) => probed + self.probe_time(),
            None if self.expects_media => (self.last_sign + (self.timeout - self.probe_time())).min(self.limit()),
            None => self.last_sign + self.timeout * TIMEOUTS_ON_HOLD,
        }
    }

    pub fn poll(&mut self, now: Instant) -> Option<Verdict> {
        if now < self.deadline() {
            None
        } else if self.probed.replace(now).is_some() || self.expects_media && now >= self.limit() {
            Some(Verdict::Gone)
        } else {
            Some(Verdict::Probe(self.probe_time()))
        }
    }

    fn limit(&self) -> Instant {
        self.last_media + self.timeout * MOST_TIMEOUTS
    }

    fn probe_time(&self) -> Duration {
        (self.timeout / 2).min(LONGEST_PROBE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which the call is given up, if within an hour.
    fn lifetime(expects_media: bool, answers: bool) -> Option<u64> {
        let start = Instant::now();
        let mut liveness = Liveness::new(start, Duration::from_secs(30));
        liveness.expect_media(start, expects_media);
        (0..3600).find(|&second| {
            let now = start + Duration::from_secs(second);
            let verdict = liveness.poll(now);
            if answers && matches!(verdict, Some(Verdict::Probe(_))) {
                liveness.signalling(now);
            }
            verdict == Some(Verdict::Gone)
        })
    }

    #[test]
    fn a_far_end_that_vanishes_is_gone_at_the_timeout() {
        assert_eq!(lifetime(true, false), Some(30));
    }

    #[test]
    fn answering_probes_buys_a_silent_far_end_four_timeouts() {
        assert_eq!(lifetime(true, true), Some(120));
    }

    #[test]
    fn a_call_on_hold_lives_for_as_long_as_it_answers() {
        assert_eq!(lifetime(false, true), None);
        assert_eq!(lifetime(false, false), Some(304));
    }
}
