//! How evenly packets arrive, over all calls.

use std::time::Duration;

use super::Counter;

const STEP: Duration = Duration::from_micros(100);
/// The last also counts every error beyond it, which is 2 s.
const STEPS: usize = 20_001;

/// Pacing errors: for each two packets whose sound follows on, how far the time between them is from the first's length.
pub struct Pacing(Vec<Counter>);

impl Pacing {
    pub(super) fn new() -> Self {
        Self(std::iter::repeat_with(Counter::default).take(STEPS).collect())
    }

    pub(super) fn note(&self, error: Duration) {
        self.0[(error.div_duration_f64(STEP).round() as usize).min(STEPS - 1)].add(1);
    }

    /// How many there have been.
    pub fn count(&self) -> u64 {
        self.0.iter().map(Counter::get).sum()
    }

    /// The error, to 0.1 ms, that this share of them (from 0 to 1) did not exceed. `None` if there have been none.
    pub fn percentile(&self, share: f64) -> Option<Duration> {
        let (rank, mut seen) = ((share * self.count() as f64).ceil().max(1.0) as u64, 0);
        let step = self.0.iter().position(|counter| {
            seen += counter.get();
            seen >= rank
        })?;
        Some(STEP * step as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_error_at_its_rank() {
        let pacing = Pacing::new();
        assert_eq!(pacing.percentile(0.5), None);
        (1..=199).for_each(|ms| pacing.note(Duration::from_millis(ms)));
        pacing.note(Duration::MAX);
        let errors = [0.5, 0.99, 1.0].map(|share| pacing.percentile(share).unwrap().as_millis());
        assert_eq!((pacing.count(), errors), (200, [100, 198, 2_000]));
    }
}
