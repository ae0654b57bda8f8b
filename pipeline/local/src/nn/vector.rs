//! Work on single rows: norms, sums and activations.

use rayon::prelude::*;
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::{Exp, Gelu, MaxNum, Sum, SumSquareSub};

/// Runs `work` compiled for this CPU's widest vectors. The closure must be marked `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);
    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;
        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Work(work).dispatch()
}

/// The largest magnitude. It is not finite if any value is not.
#[inline(always)]
pub fn peak(values: &[f32]) -> f32 {
    // Magnitudes order as their bits do, and an integer maximum vectorizes.
    f32::from_bits(values.iter().fold(0, |most, value| most.max(value.to_bits() & 0x7fff_ffff)))
}

/// Rounds a value that fits an `i16`. Unlike a cast, this vectorizes.
#[inline(always)]
pub fn round(value: f32) -> i16 {
    const ONE_AND_A_HALF_TIMES_2_23: f32 = 12_582_912.0;
    (value + ONE_AND_A_HALF_TIMES_2_23).to_bits() as i16
}

/// Adds `other` to `sum`.
pub fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}

/// Applies GELU in place.
pub fn gelu(values: &mut [f32]) {
    values.par_chunks_mut(16_384).for_each(|chunk| Gelu {}.map_mut(chunk));
}

/// Where the largest value is.
pub fn argmax(values: &[f32]) -> usize {
    let most = MaxNum::new(values).dispatch();
    // `contains` vectorizes, and `position` does not.
    let start = values.chunks(256).position(|run| run.contains(&most)).unwrap_or(0) * 256;
    start + values[start..].iter().position(|&value| value == most).unwrap_or(0)
}

/// The log-probability of the choice `index`.
pub fn log_softmax(logits: &[f32], index: usize) -> f32 {
    let (most, mut buffer) = (MaxNum::new(logits).dispatch(), [0.0; 1_024]);
    let sum = |logits: &[f32]| {
        let terms = &mut buffer[..logits.len()];
        terms.iter_mut().zip(logits).for_each(|(term, logit)| *term = (logit - most).max(-60.0));
        Exp {}.map_mut(terms);
        Sum::new(terms).dispatch()
    };
    logits[index] - most - logits.chunks(1_024).map(sum).sum::<f32>().ln()
}

/// Layer normalization, or RMS normalization when it has no bias.
pub struct Norm {
    pub(super) gain: Vec<f32>,
    pub(super) bias: Option<Vec<f32>>,
    pub(super) epsilon: f32,
}

impl Norm {
    /// Normalizes each row.
    pub fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let width = self.gain.len();
        let mut out = Vec::with_capacity(rows.len());
        for row in rows.chunks_exact(width) {
            let mean = if self.bias.is_some() { Sum::new(row).dispatch() / width as f32 } else { 0.0 };
            let scale = (SumSquareSub::new(row, mean).dispatch() / width as f32 + self.epsilon).sqrt().recip();
            let start = out.len();
            out.extend(row.iter().zip(&self.gain).map(|(value, gain)| (value - mean) * scale * gain));
            add(&mut out[start..], self.bias.as_deref().unwrap_or_default());
        }
        out
    }
}
