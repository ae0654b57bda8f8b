//! Dates the far end's RTP clock on ours, by the packets that were delayed least.

use std::time::{Duration, Instant};

/// The least delay is taken over the last one to two of these, so that it follows drift and changes of route.
const EPOCH: Duration = Duration::from_secs(1);
/// A packet this far from its expected time shows that the timestamps jumped.
const JUMP: Duration = Duration::from_millis(200);
/// What is assumed of a line until it has shown its own jitter.
const FIRST_SPREAD: Duration = Duration::from_millis(20);
const MOST_SPREAD: Duration = Duration::from_millis(150);
/// The spread forgets a peak over about this much sound.
const SPREAD_MEMORY: Duration = Duration::from_secs(4);

/// A place in the far end's stream, in nanoseconds from wherever it began.
pub(super) type Position = i64;

pub(super) struct RtpClock {
    origin: Instant,
    /// The least transit (arrival less position) in this epoch and in the one before.
    least: Option<[i64; 2]>,
    heard_in_epoch: Duration,
    spread: Duration,
}

impl RtpClock {
    pub fn new(origin: Instant) -> Self {
        Self { origin, least: None, heard_in_epoch: Duration::ZERO, spread: FIRST_SPREAD }
    }

    /// Forgets the dating, because positions no longer follow on from earlier ones.
    pub fn reset(&mut self) {
        self.least = None;
    }

    /// Learns from a packet of `length` that ends at `end`. Says whether it fits the dating so far.
    pub fn observe(&mut self, end: Position, length: Duration, arrived: Instant) -> bool {
        let transit = self.transit(end, arrived);
        let fitting = self.least.zip(self.offset(end, arrived).filter(|&offset| offset <= JUMP));
        let Some(([current, previous], offset)) = fitting else {
            (self.least, self.heard_in_epoch) = (Some([transit; 2]), Duration::ZERO);
            return false;
        };
        let faded = self.spread.mul_f32(1.0 - length.div_duration_f32(SPREAD_MEMORY).min(1.0));
        self.spread = faded.max(offset).min(MOST_SPREAD);
        self.heard_in_epoch += length;
        self.least = Some(if self.heard_in_epoch < EPOCH {
            [current.min(transit), previous]
        } else {
            self.heard_in_epoch = Duration::ZERO;
            [transit, current]
        });
        true
    }

    /// Learns from a packet that came too late to be played.
    pub fn missed(&mut self, end: Position, arrived: Instant) {
        self.spread = self.spread.max(self.offset(end, arrived).unwrap_or_default()).min(MOST_SPREAD);
    }

    /// How much later than the quickest packets the slowest have lately been.
    pub fn spread(&self) -> Duration {
        self.spread
    }

    /// When `position` would arrive with no jitter. `None` before the first packet.
    pub fn date(&self, position: Position) -> Option<Instant> {
        let [current, previous] = self.least?;
        let since_origin = position.saturating_add(current.min(previous)).max(0);
        self.origin.checked_add(Duration::from_nanos(since_origin as u64))
    }

    fn transit(&self, end: Position, arrived: Instant) -> i64 {
        ((arrived - self.origin).as_nanos() as i64).saturating_sub(end)
    }

    /// How far from its date, either way, a packet arrived.
    fn offset(&self, end: Position, arrived: Instant) -> Option<Duration> {
        let [current, previous] = self.least?;
        Some(Duration::from_nanos(self.transit(end, arrived).abs_diff(current.min(previous))))
    }
}
