//! What this machine can do at best, on the threads that the models get.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

const MOST_THREADS: usize = 8;
/// Far more than any cache holds.
const BUFFER_BYTES: usize = 1 << 30;

pub struct Machine {
    pub threads: usize,
    /// Multiply-adds of `f32` a second.
    pub products: f64,
    /// Bytes read from memory a second.
    pub bandwidth: f64,
}

/// Enough independent multiply-adds to fill the pipelines. Gives how many it did.
struct MultiplyAdds;

impl SimdOp for MultiplyAdds {
    type Output = usize;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> usize {
        const ROUNDS: usize = 20_000_000;
        let floats = isa.f32();
        let (factor, mut sums) = (floats.splat(black_box(0.5)), black_box([floats.splat(1.0); 12]));
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = floats.mul_add(*sum, factor, factor);
            }
        }
        black_box(sums).len() * floats.len() * ROUNDS
    }
}

/// Reads one byte of each cache line, from several places at once, as the memory likes best.
fn read(bytes: &[u8]) -> usize {
    const STREAMS: usize = 4;
    let length = bytes.len() / STREAMS;
    let lines = (0..length).step_by(64).flat_map(|at| (0..STREAMS).map(move |stream| bytes[stream * length + at]));
    black_box(lines.fold(0, u8::wrapping_add));
    bytes.len()
}

/// The best of five tries at doing `work` on every thread, in its units a second.
fn best_rate(threads: usize, work: impl Fn(usize) -> usize + Sync) -> f64 {
    let once = |_| {
        let (began, work) = (Instant::now(), &work);
        let done: usize = std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads).map(|index| scope.spawn(move || work(index))).collect();
            running.into_iter().map(|thread| thread.join().expect("it only counts")).sum()
        });
        done as f64 / began.elapsed().as_secs_f64()
    };
    (0..5).map(once).fold(0.0, f64::max)
}

impl Machine {
    pub fn measure() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let (buffer, share) = (vec![1_u8; BUFFER_BYTES], BUFFER_BYTES / threads);
        Self {
            threads,
            products: best_rate(threads, |_| MultiplyAdds.dispatch()),
            bandwidth: best_rate(threads, |index| read(&buffer[index * share..][..share])),
        }
    }

    /// Each pass takes the longer of its arithmetic and its reading. A vector holds twice as many 16-bit values.
    pub fn floor(&self, passes: &[Pass]) -> Duration {
        let seconds = |pass: &Pass| {
            let arithmetic = (pass.float_products + pass.integer_products / 2) as f64 / self.products;
            arithmetic.max(pass.weight_bytes as f64 / self.bandwidth)
        };
        Duration::from_secs_f64(passes.iter().map(seconds).sum())
    }
}

/// The work of going once through some weights.
pub struct Pass {
    pub float_products: usize,
    pub integer_products: usize,
    pub weight_bytes: usize,
}
