//! The last five minutes of a measurement, and how far a new one lies from them.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Moment, Stage};

/// A time that is more than this many standard deviations above the mean is an outlier.
pub const OUTLIER_Z: f64 = 3.0;
pub(super) const SPAN: Duration = Duration::from_secs(300);
/// Fewer samples than this give no Z-score.
pub(super) const FEWEST_SAMPLES: usize = 10;
/// Past this many, the oldest goes early.
const MOST_SAMPLES: usize = 100_000;

/// Its sums are whole numbers, so that taking samples out of them leaves no error behind.
#[derive(Debug, Default)]
pub(super) struct Window {
    samples: VecDeque<(Moment, u32)>,
    sum: u64,
    squares: u128,
}

impl Window {
    pub(super) fn add(&mut self, now: Moment, value: u32) {
        self.samples.push_back((now, value));
        self.sum += u64::from(value);
        self.squares += u128::from(value).pow(2);
        self.expire(now);
    }

    /// The sum, and the number of samples.
    pub(super) fn totals(&self) -> (u64, u64) {
        (self.sum, self.samples.len() as u64)
    }

    fn expire(&mut self, now: Moment) {
        while let Some(&(at, value)) = self.samples.front()
            && (now - at > SPAN || self.samples.len() > MOST_SAMPLES)
        {
            self.samples.pop_front();
            self.sum -= u64::from(value);
            self.squares -= u128::from(value).pow(2);
        }
    }
}

/// How long something has taken in the last five minutes.
#[derive(Debug)]
pub struct Baseline {
    microseconds: Window,
    /// Very steady times would make an outlier of a difference that nobody can hear.
    least_deviation: Duration,
}

impl Baseline {
    /// An empty one, for a stage's durations.
    pub fn of(stage: Stage) -> Self {
        let least = if matches!(stage, Stage::Dispatch | Stage::Rtp) { 1 } else { 10 };
        Self { microseconds: Window::default(), least_deviation: Duration::from_millis(least) }
    }

    /// Adds a sample. `now` never goes back.
    pub fn add(&mut self, now: Moment, took: Duration) {
        self.microseconds.add(now, took.as_micros().try_into().unwrap_or(u32::MAX));
    }

    /// How many standard deviations `took` lies above the mean. `None` without enough samples.
    pub fn z_score(&mut self, now: Moment, took: Duration) -> Option<f64> {
        self.spread(now).map(|(mean, deviation)| (took.as_micros() as f64 - mean) / deviation)
    }

    /// The longest time that is no outlier.
    pub(super) fn limit(&mut self, now: Moment) -> Option<Duration> {
        self.spread(now).map(|(mean, deviation)| Duration::from_micros((mean + OUTLIER_Z * deviation) as u64))
    }

    fn spread(&mut self, now: Moment) -> Option<(f64, f64)> {
        self.microseconds.expire(now);
        let Window { samples, sum, squares } = &self.microseconds;
        let count = Some(samples.len()).filter(|&count| count >= FEWEST_SAMPLES)? as u128;
        let variance = (count * squares - u128::from(*sum).pow(2)) as f64 / (count * (count - 1)) as f64;
        Some((*sum as f64 / count as f64, variance.sqrt().max(self.least_deviation.as_micros() as f64)))
    }
}
