//! Sets a voice's loudness, and trims the silence that it puts around each clause.

/// Speech is brought to about -20 dBFS, the usual level on a telephone line.
const TARGET_RMS: f32 = 0.1;
/// Peaks above this are rounded off, and never pass [`CEILING`], which leaves room for resampling.
const KNEE: f32 = 0.6;
const CEILING: f32 = 0.85;
/// About -48 dBFS. Anything that stays below it is silence.
const AUDIBLE: f32 = 0.008;
/// About 5 ms.
const BLOCK: usize = 128;
/// The silence kept at each end, so that soft sounds fade as they should.
const MARGIN: usize = 3 * BLOCK;

/// The gain that brings speech like `sample` to the line's level.
pub fn gain_for(sample: &[f32]) -> f32 {
    let powers: Vec<f32> =
        sample.chunks(BLOCK).map(|block| block.iter().map(|x| x * x).sum::<f32>() / BLOCK as f32).collect();
    let loudest = powers.iter().copied().fold(1e-9, f32::max);
    let active: Vec<f32> = powers.into_iter().filter(|&power| power > loudest / 1_000.0).collect();
    (TARGET_RMS / (active.iter().sum::<f32>() / active.len().max(1) as f32).sqrt()).clamp(0.1, 10.0)
}

/// Levels one clause as it streams. Silence is held back until sound follows it.
pub struct Leveller {
    gain: f32,
    held: Vec<i16>,
    has_begun: bool,
}

impl Leveller {
    /// For a voice that needs `gain`.
    pub fn new(gain: f32) -> Self {
        Self { gain, held: Vec::new(), has_begun: false }
    }

    /// Takes the next samples, and gives those that are ready.
    pub fn push(&mut self, samples: &[f32]) -> Vec<i16> {
        let mut ready = Vec::new();
        for block in samples.chunks(BLOCK) {
            if !self.has_begun {
                self.held.drain(..self.held.len().saturating_sub(MARGIN));
            }
            self.held.extend(block.iter().map(|sample| (limit(sample * self.gain) * 32_767.0) as i16));
            if block.iter().any(|sample| sample.abs() * self.gain > AUDIBLE) {
                self.has_begun = true;
                ready.append(&mut self.held);
            }
        }
        ready
    }

    /// Gives the end of the clause, and then `gap` samples of silence.
    pub fn finish(mut self, gap: usize) -> Vec<i16> {
        self.held.truncate(MARGIN);
        self.held.resize(self.held.len().max(gap), 0);
        self.held
    }
}

fn limit(sample: f32) -> f32 {
    match sample.abs() - KNEE {
        ..=0.0 => sample,
        over => (KNEE + (CEILING - KNEE) * (over / (CEILING - KNEE)).tanh()).copysign(sample),
    }
}
