//! The kernel in AVX2 and in AVX-512 VNNI. Neither saturates, so both give the very sums of the portable one.
#![expect(unsafe_code)]

use std::arch::x86_64::*;

use super::kernel::{LANES, Rows, Weight};

/// Weights stream from memory, and the hardware's own prefetch stops at each page.
const PREFETCH_BYTES: usize = 3_072;

/// Whether this CPU can run [`vnni`].
pub fn has_vnni() -> bool {
    is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512bw")
}

/// The sums, if this CPU has AVX-512 VNNI.
#[inline(always)]
pub fn vnni<W: Weight, const R: usize>(rows: &Rows, first: usize, panel: &[W]) -> Option<[[i32; LANES]; R]> {
    #[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
    fn run<W: Weight, const R: usize>(rows: &Rows, first: usize, panel: &[W]) -> [[i32; LANES]; R] {
        let mut sums = [_mm512_setzero_si512(); R];
        walk::<W, R>(rows, first, panel, |inputs, weights| {
            // SAFETY: `W` is `i8` or `i16`, and there are `2 * LANES` of them.
            let weights = unsafe {
                match size_of::<W>() {
                    1 => _mm512_cvtepi8_epi16(_mm256_loadu_si256(weights.as_ptr().cast())),
                    _ => _mm512_loadu_si512(weights.as_ptr().cast()),
                }
            };
            for row in 0..R {
                sums[row] = _mm512_dpwssd_epi32(sums[row], weights, _mm512_set1_epi32(inputs[row]));
            }
        });
        // SAFETY: a vector is as large as `LANES` sums.
        unsafe { std::mem::transmute_copy(&sums) }
    }
    // SAFETY: the CPU has the features.
    has_vnni().then(|| unsafe { run(rows, first, panel) })
}

/// The sums, if this CPU has AVX2.
#[inline(always)]
pub fn avx2<W: Weight, const R: usize>(rows: &Rows, first: usize, panel: &[W]) -> Option<[[i32; LANES]; R]> {
    #[target_feature(enable = "avx2")]
    fn run<W: Weight, const R: usize>(rows: &Rows, first: usize, panel: &[W]) -> [[i32; LANES]; R] {
        let mut sums = [[_mm256_setzero_si256(); 2]; R];
        walk::<W, R>(rows, first, panel, |inputs, weights| {
            // SAFETY: `W` is `i8` or `i16`, and each half has `LANES` of them.
            let load = |half: &[W]| unsafe {
                match size_of::<W>() {
                    1 => _mm256_cvtepi8_epi16(_mm_loadu_si128(half.as_ptr().cast())),
                    _ => _mm256_loadu_si256(half.as_ptr().cast()),
                }
            };
            let (low, high) = (load(&weights[..LANES]), load(&weights[LANES..]));
            for row in 0..R {
                let both = _mm256_set1_epi32(inputs[row]);
                sums[row][0] = _mm256_add_epi32(sums[row][0], _mm256_madd_epi16(both, low));
                sums[row][1] = _mm256_add_epi32(sums[row][1], _mm256_madd_epi16(both, high));
            }
        });
        // SAFETY: two vectors are as large as `LANES` sums.
        unsafe { std::mem::transmute_copy(&sums) }
    }
    // SAFETY: the CPU has AVX2.
    is_x86_feature_detected!("avx2").then(|| unsafe { run(rows, first, panel) })
}

/// Gives `step` each pair of inputs of the `R` rows from `first`, with the panel's weights for that pair.
#[inline(always)]
fn walk<W, const R: usize>(rows: &Rows, first: usize, panel: &[W], mut step: impl FnMut([i32; R], &[W; 2 * LANES])) {
    assert!(rows.run.is_multiple_of(2) && panel.len() == rows.taps * rows.run * LANES);
    assert!((first + R - 1) * rows.row_step + (rows.taps - 1) * rows.tap_step + rows.run <= rows.values.len());
    let mut weights = panel.as_ptr().cast::<[W; 2 * LANES]>();
    // SAFETY: the assertions bound every read, and a prefetch may name any address.
    unsafe {
        for tap in 0..rows.taps {
            let run = rows.values.as_ptr().add(first * rows.row_step + tap * rows.tap_step);
            for pair in 0..rows.run / 2 {
                _mm_prefetch::<_MM_HINT_T0>(weights.cast::<i8>().wrapping_add(PREFETCH_BYTES));
                let mut inputs = [0; R];
                for (row, input) in inputs.iter_mut().enumerate() {
                    *input = run.add(row * rows.row_step + 2 * pair).cast::<i32>().read_unaligned();
                }
                step(inputs, &*weights);
                weights = weights.add(1);
            }
        }
    }
}
