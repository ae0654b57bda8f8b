//! Quantized matrix products and convolutions, spread over the pool.

use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps, ToFloat};
use rten_simd::{Isa, SimdOp};

use super::kernel::{self, LANES, Rows, Weight};
use super::vector::{peak, round, vectorized};

/// The most that one output's weights may add up to. It leaves activations 14 bits before a sum could overflow.
const WEIGHT_SUM: f32 = 200_000.0;
/// The rows of one task. Their activations stay in the L2 cache while the weights pass by.
const TASK_ROWS: usize = 48;
/// A product with fewer multiplications than this is not worth splitting.
const TASK_WORK: usize = 100_000;

/// A matrix of weights with one scale for each output, and a bias.
pub struct Linear<W = i8> {
    panels: Vec<W>,
    scales: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
    outputs: usize,
    /// The largest activation with which no sum can overflow.
    range: f32,
}

/// A signal in 16 bits with one scale, as a convolution reads it.
pub struct Quantized {
    values: Vec<i16>,
    scale: f32,
}

#[inline(always)]
fn quantize(values: &[f32], range: f32, out: &mut [i16]) -> f32 {
    let scale = (peak(values) + 1e-20) / range;
    let inverse = scale.recip();
    out.iter_mut().zip(values).for_each(|(out, value)| *out = round(value * inverse));
    scale
}

impl<W: Weight> Linear<W> {
    /// Quantizes the weights that `read` gives for each output. `inputs` is even. `None` if a weight is not finite.
    pub fn new(outputs: usize, inputs: usize, bias: &[f32], read: impl Fn(usize, &mut [f32]) + Sync) -> Option<Self> {
        let padded = outputs.next_multiple_of(LANES);
        let (mut panels, mut scales) = (vec![W::default(); padded * inputs], vec![0.0; padded]);
        let pack = |(index, (panel, scales)): (usize, (&mut [W], &mut [f32]))| {
            let (mut row, mut whole, mut largest_sum) = (vec![0.0; inputs], vec![0; inputs], 1);
            for (lane, scale) in scales.iter_mut().enumerate().take(outputs - index * LANES) {
                read(index * LANES + lane, &mut row);
                vectorized(
                    #[inline(always)]
                    || {
                        let sum = rten_vecmath::SumAbs::new(&row).dispatch();
                        *scale = quantize(&row, W::MOST.min(WEIGHT_SUM * peak(&row) / sum), &mut whole);
                        largest_sum = largest_sum.max(whole.iter().map(|&weight| i32::from(weight).abs()).sum());
                    },
                );
                for (pairs, pair) in panel.chunks_exact_mut(2 * LANES).zip(whole.as_chunks::<2>().0) {
                    pairs[2 * lane..][..2].copy_from_slice(&pair.map(W::narrow));
                }
            }
            largest_sum
        };
        let largest_sum =
            panels.par_chunks_mut(LANES * inputs).zip(scales.par_chunks_mut(LANES)).enumerate().map(pack).max()?;
        let range = (i32::MAX / largest_sum - 1).min(i16::MAX.into()) as f32;
        let mut bias = bias.to_vec();
        bias.resize(padded, 0.0);
        let finite = scales.iter().chain(&bias).all(|value| value.is_finite());
        finite.then_some(Self { panels, scales, bias, inputs, outputs, range })
    }

    /// The width of a row of the result.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// One output's weights: a token's embedding, where the matrix is the vocabulary.
    pub fn weights(&self, output: usize) -> impl Iterator<Item = f32> {
        let (panel, lane) = (self.panel(output / LANES), output % LANES);
        let pairs = panel.chunks_exact(2 * LANES).flat_map(move |pairs| &pairs[2 * lane..][..2]);
        pairs.map(move |&weight| f32::from(weight.into()) * self.scales[output])
    }

    /// Multiplies each row. A row's result does not depend on the rows beside it.
    pub fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let (mut values, mut scales) = (vec![0; rows.len()], vec![0.0; rows.len() / self.inputs]);
        let each = values.par_chunks_mut(self.inputs).zip(rows.par_chunks(self.inputs)).zip(&mut scales);
        each.with_min_len(32).for_each(|((out, row), scale)| {
            *scale = vectorized(
                #[inline(always)]
                || quantize(row, self.range, out),
            );
        });
        self.multiply(&Rows { values: &values, row_step: self.inputs, taps: 1, tap_step: 0, run: self.inputs }, &scales)
    }

    /// Prepares a signal for [`Self::convolve`], between `before` and `after` zeros.
    pub fn quantize(&self, before: usize, signal: &[f32], after: usize) -> Quantized {
        let mut values = vec![0; before + signal.len() + after];
        let scale = vectorized(
            #[inline(always)]
            || quantize(signal, self.range, &mut values[before..]),
        );
        Quantized { values, scale }
    }

    /// Convolves wherever all taps fall inside the signal. Each output's weights are ordered by tap, then by channel.
    pub fn convolve(&self, signal: &Quantized, taps: usize, dilation: usize, stride: usize) -> Vec<f32> {
        let run = self.inputs / taps;
        let count = (signal.values.len() / run).saturating_sub((taps - 1) * dilation).div_ceil(stride);
        let rows = Rows { values: &signal.values, row_step: run * stride, taps, tap_step: run * dilation, run };
        self.multiply(&rows, &vec![signal.scale; count])
    }

    fn panel(&self, index: usize) -> &[W] {
        &self.panels[index * LANES * self.inputs..][..LANES * self.inputs]
    }

    fn multiply(&self, rows: &Rows, row_scales: &[f32]) -> Vec<f32> {
        let count = row_scales.len();
        let mut out = vec![0.0; count * self.outputs];
        let wanted = (count * self.panels.len() / TASK_WORK).clamp(1, 6 * rayon::current_num_threads());
        let strips = wanted.div_ceil(count.div_ceil(TASK_ROWS).max(1));
        let strip = self.outputs.div_ceil(strips).next_multiple_of(LANES);

        let mut tasks = Vec::new();
        for (block, out) in out.chunks_mut(TASK_ROWS * self.outputs).enumerate() {
            let first = tasks.len();
            let (row, height) = (block * TASK_ROWS, count.min(TASK_ROWS));
            let task = |column| Task { linear: self, rows, row_scales, row, column, out: Vec::with_capacity(height) };
            tasks.extend((0..self.outputs).step_by(strip).map(task));
            for row in out.chunks_mut(self.outputs) {
                row.chunks_mut(strip).zip(&mut tasks[first..]).for_each(|(part, task)| task.out.push(part));
            }
        }
        tasks.into_par_iter().for_each(Task::dispatch);
        out
    }
}

/// One thread's rectangle of a product, whose corner is at `row` and `column`.
struct Task<'a, W> {
    linear: &'a Linear<W>,
    rows: &'a Rows<'a>,
    row_scales: &'a [f32],
    row: usize,
    column: usize,
    out: Vec<&'a mut [f32]>,
}

impl<W: Weight> SimdOp for Task<'_, W> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let is_tall = kernel::most_rows() >= 12;
        for across in (0..self.out[0].len()).step_by(LANES) {
            let mut down = 0;
            while down < self.out.len() {
                down += match self.out.len() - down {
                    12.. if is_tall => self.tile::<I, 12>(isa, down, across),
                    8.. if is_tall => self.tile::<I, 8>(isa, down, across),
                    1 => self.tile::<I, 1>(isa, down, across),
                    2 => self.tile::<I, 2>(isa, down, across),
                    3 => self.tile::<I, 3>(isa, down, across),
                    4 | 7 | 8 => self.tile::<I, 4>(isa, down, across),
                    5 => self.tile::<I, 5>(isa, down, across),
                    _ => self.tile::<I, 6>(isa, down, across),
                };
            }
        }
    }
}

impl<W: Weight> Task<'_, W> {
    #[inline(always)]
    fn tile<I: Isa, const R: usize>(&mut self, isa: I, down: usize, across: usize) -> usize {
        let (row, column, floats, integers) = (self.row + down, self.column + across, isa.f32(), isa.i32());
        let sums = kernel::sums::<W, R>(self.rows, row, self.linear.panel(column / LANES));
        let (scales, bias) = (&self.linear.scales[column..][..LANES], &self.linear.bias[column..][..LANES]);
        for ((sums, out), &row_scale) in sums.iter().zip(&mut self.out[down..]).zip(&self.row_scales[row..]) {
            let mut values = [0.0; LANES];
            for lane in (0..LANES).step_by(floats.len()) {
                let scale = floats.mul(floats.load(&scales[lane..]), floats.splat(row_scale));
                let sums = integers.to_float(integers.load(&sums[lane..]));
                floats.store(floats.mul_add(sums, scale, floats.load(&bias[lane..])), &mut values[lane..]);
            }
            let out = &mut out[across..];
            match out.first_chunk_mut() {
                Some(whole) => *whole = values,
                None => out.iter_mut().zip(values).for_each(|(out, value)| *out = value),
            }
        }
        R
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linear(outputs: usize, inputs: usize, weights: &[f32], bias: &[f32]) -> Option<Linear> {
        Linear::new(outputs, inputs, bias, |output, row| row.copy_from_slice(&weights[output * inputs..][..inputs]))
    }

    #[test]
    fn products_of_any_shape_are_close_to_f32() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, inputs, outputs) = (random.usize(1..120), 2 * random.usize(1..80), random.usize(1..200));
            let mut noise = |count| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
            let (rows, weights, bias) = (noise(count * inputs), noise(outputs * inputs), noise(outputs));
            let got = linear(outputs, inputs, &weights, &bias).unwrap().apply(&rows);
            assert_eq!(got.len(), count * outputs);
            for (index, got) in got.iter().enumerate() {
                let (row, output) = (&rows[index / outputs * inputs..][..inputs], index % outputs);
                let exact: f32 = row.iter().zip(&weights[output * inputs..]).map(|(a, b)| a * b).sum();
                assert!((got - exact - bias[output]).abs() < 0.03, "seed {seed}");
            }
        }
    }

    #[test]
    fn the_largest_sum_does_not_overflow() {
        let ones = vec![1.0; 8_192];
        let got = linear(1, 8_192, &ones, &[]).unwrap().apply(&ones)[0];
        assert!((got / 8_192.0 - 1.0).abs() < 0.02, "{got}");
    }

    #[test]
    fn an_outlier_does_not_drown_the_rest_of_its_row() {
        let got = linear(1, 4, &[0.0, 1.0, 1.0, 1.0], &[]).unwrap().apply(&[1_000.0, 1.0, 1.0, 1.0])[0];
        assert!((got - 3.0).abs() < 0.05, "{got}");
    }

    #[test]
    fn weights_that_are_not_numbers_are_refused() {
        assert!(linear(1, 2, &[f32::INFINITY, 1.0], &[]).is_none());
        assert!(linear(1, 2, &[f32::NAN, 1.0], &[]).is_none());
    }
}
