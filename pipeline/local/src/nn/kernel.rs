//! The inner loop of every matrix product: 16-bit activations by 8- or 16-bit weights, summed in 32 bits.
//!
//! Without VNNI, 8-bit activations are no faster than these, and they saturate and lose a small model's outliers.

/// The outputs in one panel of weights. A panel is laid out as `[inputs / 2][LANES][2]`.
pub const LANES: usize = 16;

/// An integer that weights are stored as.
pub trait Weight: Copy + Default + Send + Sync + Into<i16> {
    /// The largest magnitude.
    const MOST: f32;

    /// Narrows a value that is known to fit.
    fn narrow(value: i16) -> Self;
}

impl Weight for i8 {
    const MOST: f32 = 127.0;

    fn narrow(value: i16) -> Self {
        value as i8
    }
}

impl Weight for i16 {
    const MOST: f32 = 32_767.0;

    fn narrow(value: i16) -> Self {
        value
    }
}

/// The left side of a product. A row is `taps` runs of `run` values, so a convolution reads its input in place.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [i16],
    /// From one row to the next.
    pub row_step: usize,
    pub taps: usize,
    /// From one of a row's runs to the next.
    pub tap_step: usize,
    /// An even number.
    pub run: usize,
}

/// The products of `R` rows, from `first`, with one panel.
#[inline(always)]
pub fn sums<W: Weight, const R: usize>(rows: &Rows, first: usize, panel: &[W]) -> [[i32; LANES]; R] {
    #[cfg(target_arch = "x86_64")]
    if let Some(sums) = super::x86::vnni(rows, first, panel).or_else(|| super::x86::avx2(rows, first, panel)) {
        return sums;
    }
    portable(rows, first, panel)
}

/// How many rows this CPU has the registers to take at once: 6 or 12.
pub fn most_rows() -> usize {
    #[cfg(target_arch = "x86_64")]
    if super::x86::has_vnni() {
        return 12;
    }
    6
}

/// Written so that the compiler vectorizes it, as widening multiply-adds on NEON.
fn portable<W: Weight, const R: usize>(rows: &Rows, first: usize, panel: &[W]) -> [[i32; LANES]; R] {
    let mut sums = [[0; LANES]; R];
    for (row, sums) in sums.iter_mut().enumerate() {
        // Even and odd inputs are summed apart, so that the weights need no shuffle.
        let mut halves = [0_i32; 2 * LANES];
        for (tap, weights) in panel.chunks_exact(rows.run * LANES).enumerate() {
            let run = &rows.values[(first + row) * rows.row_step + tap * rows.tap_step..][..rows.run];
            for (pair, weights) in run.as_chunks::<2>().0.iter().zip(weights.as_chunks::<{ 2 * LANES }>().0) {
                for lane in 0..2 * LANES {
                    halves[lane] += i32::from(pair[lane % 2]) * i32::from(weights[lane].into());
                }
            }
        }
        *sums = std::array::from_fn(|lane| halves[2 * lane] + halves[2 * lane + 1]);
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_gives_the_exact_sums() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (taps, run) = (random.usize(1..4), 2 * random.usize(1..40));
            let values: Vec<i16> = (0..2_000).map(|_| random.i16(..)).collect();
            let rows =
                Rows { values: &values, row_step: random.usize(1..99), taps, tap_step: random.usize(1..99), run };
            let panel: Vec<i8> = (0..taps * run * LANES).map(|_| random.i8(..)).collect();
            let wide: Vec<i16> = panel.iter().map(|&weight| weight.into()).collect();
            let term = |row: usize, lane: usize, input: usize| {
                i32::from(values[(row + 2) * rows.row_step + input / run * rows.tap_step + input % run])
                    * i32::from(panel[input / 2 * 2 * LANES + 2 * lane + input % 2])
            };
            let expected: [[i32; LANES]; 5] = std::array::from_fn(|row| {
                std::array::from_fn(|lane| (0..taps * run).map(|input| term(row, lane, input)).sum())
            });
            assert_eq!(sums(&rows, 2, &panel), expected);
            assert_eq!(sums(&rows, 2, &wide), expected);
            assert_eq!(portable(&rows, 2, &panel), expected);
            assert_eq!(portable(&rows, 2, &wide), expected);
            #[cfg(target_arch = "x86_64")]
            for sums in [crate::nn::x86::avx2(&rows, 2, &panel), crate::nn::x86::avx2(&rows, 2, &wide)] {
                assert_eq!(sums, is_x86_feature_detected!("avx2").then_some(expected));
            }
        }
    }
}
