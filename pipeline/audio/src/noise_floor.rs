//! Tracks the level of the background, by the quietest moments of the last two seconds.

/// Blocks of 10 ms in each window.
const WINDOW: usize = 25;
const WINDOWS: usize = 8;

pub(crate) struct NoiseFloor {
    smoothed: Option<f32>,
    minima: [f32; WINDOWS],
    blocks: usize,
}

impl NoiseFloor {
    pub(crate) fn new() -> Self {
        Self { smoothed: None, minima: [f32::INFINITY; WINDOWS], blocks: 0 }
    }

    /// Takes the power of the next block, and returns the floor's.
    pub(crate) fn track(&mut self, power: f32) -> f32 {
        // Smoothing in decibels lets the level fall to the floor within a short gap between words.
        let level = power.max(1.0).ln();
        let smoothed = self.smoothed.map_or(level, |before| before + 0.4 * (level - before));
        self.smoothed = Some(smoothed);
        let window = &mut self.minima[self.blocks / WINDOW % WINDOWS];
        *window = if self.blocks.is_multiple_of(WINDOW) { smoothed } else { window.min(smoothed) };
        self.blocks += 1;
        self.minima.iter().copied().fold(f32::INFINITY, f32::min).exp()
    }
}
