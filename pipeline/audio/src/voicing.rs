//! Tells a voice from a clatter: a voice has a pitch, and its strength lies under 1 kHz.

use crate::SampleRate;
use crate::noise_floor::NoiseFloor;

/// The low band is kept at this rate, which is all that a pitch needs.
const RATE: u32 = 4_000;
/// 20 ms, compared with itself at the periods of 70 to 440 Hz.
const WINDOW: usize = 80;
const PERIODS: std::ops::RangeInclusive<usize> = 9..=57;
const KEPT: usize = WINDOW + *PERIODS.end();
/// A ringing dish is periodic too, but has less of its power than this in the low band.
const LEAST_SHARE: f32 = 1.0 / 20.0;

/// How like a voice a block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Voiced {
    No,
    /// Enough for the fading end of a word.
    Faintly,
    Clearly,
}

pub(crate) struct Voicing {
    smoothing: f32,
    low_pass: [f32; 3],
    stride: usize,
    low_band: [f32; KEPT],
    floor: NoiseFloor,
    over_floor: f32,
}

impl Voicing {
    pub(crate) fn new(rate: SampleRate) -> Self {
        Self {
            smoothing: 1.0 - (-std::f32::consts::TAU * 900.0 / rate.hz() as f32).exp(),
            low_pass: [0.0; 3],
            stride: (rate.hz() / RATE) as usize,
            low_band: [0.0; KEPT],
            floor: NoiseFloor::new(),
            over_floor: 0.0,
        }
    }

    pub(crate) fn hear(&mut self, block: &[f32]) {
        let count = block.len() / self.stride;
        self.low_band.copy_within(count.., 0);
        let fresh = &mut self.low_band[KEPT - count..];
        for (kept, samples) in fresh.iter_mut().zip(block.chunks_exact(self.stride)) {
            for &sample in samples {
                *kept = self.low_pass.iter_mut().fold(sample, |input, stage| {
                    *stage += self.smoothing * (input - *stage);
                    *stage
                });
            }
        }
        let power = dot(fresh, fresh) / count as f32;
        let is_shrill = power < LEAST_SHARE * dot(block, block) / block.len() as f32;
        let floor = self.floor.track(power);
        self.over_floor = if is_shrill { 0.0 } else { power / floor };
    }

    /// Judges the last block.
    pub(crate) fn judge(&self) -> Voiced {
        // 6 dB over the floor, and 12 dB.
        if self.over_floor <= 4.0 {
            return Voiced::No;
        }
        let window = |back: usize| &self.low_band[KEPT - WINDOW - back..KEPT - back];
        let energy = dot(window(0), window(0));
        let likeness =
            |period| dot(window(0), window(period)) / (energy * dot(window(period), window(period)) + 1.0).sqrt();
        match PERIODS.map(likeness).fold(0.0, f32::max) {
            0.75.. if self.over_floor > 16.0 => Voiced::Clearly,
            0.7.. => Voiced::Faintly,
            _ => Voiced::No,
        }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
