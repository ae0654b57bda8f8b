//! Scaled dot-product attention over a cache of keys and values.

use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use rten_vecmath::Softmax;

use super::add;

/// The width of a head, in every model that we run.
pub const HEAD: usize = 64;
/// The columns of one product: two of the widest vectors.
const STRIP: usize = 32;
/// The positions that one task asks about.
const TASK_ROWS: usize = 48;

/// One layer's keys and values.
#[derive(Clone)]
pub struct KvCache {
    heads: Vec<Head>,
    len: usize,
}

#[derive(Clone, Default)]
struct Head {
    /// `[position / STRIP][HEAD][STRIP]`
    keys: Vec<f32>,
    /// `[position][HEAD]`
    values: Vec<f32>,
    /// Added to the scores of the first positions.
    bias: Vec<f32>,
}

impl KvCache {
    /// An empty cache.
    pub fn new(heads: usize) -> Self {
        Self { heads: vec![Head::default(); heads], len: 0 }
    }

    /// Makes each of the first positions count as so many like it, with a list for each head.
    pub(super) fn weighted(mut self, counts: impl Iterator<Item = Vec<f32>>) -> Self {
        for (head, counts) in self.heads.iter_mut().zip(counts) {
            head.bias = counts.into_iter().map(|count| count.ln().max(-1e4)).collect();
        }
        self
    }

    pub(super) fn heads(&self) -> usize {
        self.heads.len()
    }

    /// One head's key and value at each position.
    pub(super) fn entries(&self, head: usize) -> impl Iterator<Item = ([f32; HEAD], [f32; HEAD])> {
        let Head { keys, values, .. } = &self.heads[head];
        let key = |at: usize| std::array::from_fn(|lane| keys[(at / STRIP * HEAD + lane) * STRIP + at % STRIP]);
        (0..self.len).map(key).zip(values.as_chunks().0.iter().copied())
    }

    /// Forgets every position from `len` on.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Adds a position for each row of `width`, which ends with its keys and then its values.
    pub fn extend(&mut self, rows: &[f32], width: usize) {
        let (start, count, all) = (self.len, rows.len() / width, self.heads.len() * HEAD);
        self.len += count;
        let together = if count < 16 { usize::MAX } else { 1 };
        self.heads.par_iter_mut().enumerate().with_min_len(together).for_each(|(index, head)| {
            head.keys.resize((start + count).next_multiple_of(STRIP) * HEAD, 0.0);
            head.values.truncate(start * HEAD);
            for (position, row) in (start..).zip(rows.chunks_exact(width)) {
                let row = &row[width - 2 * all + index * HEAD..];
                let panel = head.keys[position / STRIP * STRIP * HEAD..].chunks_exact_mut(STRIP);
                panel.zip(&row[..HEAD]).for_each(|(strip, &key)| strip[position % STRIP] = key);
                head.values.extend_from_slice(&row[all..][..HEAD]);
            }
        });
    }

    /// Attends with the `heads` queries that begin each row of `width`. If `causal`, the rows are the cache's last
    /// positions, and none sees a later one.
    pub fn attend(&self, rows: &[f32], width: usize, heads: usize, causal: bool) -> Vec<f32> {
        let (count, group) = (rows.len() / width, heads / self.heads.len() * HEAD);
        let mut out = vec![0.0; count * heads * HEAD];
        let blocks = out.par_chunks_mut(TASK_ROWS * heads * HEAD).zip(rows.par_chunks(TASK_ROWS * width));
        blocks.enumerate().for_each(|(block, (out, rows))| {
            let seen = |query: usize| match causal {
                true => self.len - count + block * TASK_ROWS + query * HEAD / group + 1,
                false => self.len,
            };
            let attend = |(index, head): (usize, &Head)| {
                let queries = rows.chunks_exact(width).flat_map(|row| &row[index * group..][..group]);
                head.attend(&queries.map(|query| query / (HEAD as f32).sqrt()).collect::<Vec<_>>(), seen)
            };
            let results: Vec<_> = self.heads.par_iter().enumerate().map(attend).collect();
            for (part, out) in out.chunks_exact_mut(group).enumerate() {
                out.copy_from_slice(&results[part % results.len()][part / results.len() * group..][..group]);
            }
        });
        out
    }
}

impl Head {
    fn attend(&self, queries: &[f32], seen: impl Fn(usize) -> usize) -> Vec<f32> {
        let count = queries.len() / HEAD;
        let depth = seen(count - 1);
        let width = depth.next_multiple_of(STRIP);
        let mut scores = vec![0.0; count * width];
        for (strip, keys) in self.keys.chunks_exact(STRIP * HEAD).take(width / STRIP).enumerate() {
            let out = (&mut scores[strip * STRIP..], width);
            Product { left: (queries, HEAD), right: (keys, STRIP), out, count, depth: HEAD }.dispatch();
        }
        for (query, scores) in scores.chunks_exact_mut(width).enumerate() {
            let (visible, hidden) = scores.split_at_mut(seen(query));
            add(visible, &self.bias);
            Softmax::new_mut(visible).dispatch();
            // Denormal weights would make the product below many times slower on some CPUs.
            visible.iter_mut().for_each(|weight| *weight = if *weight < 1e-20 { 0.0 } else { *weight });
            hidden.fill(0.0);
        }
        let mut mixed = vec![0.0; queries.len()];
        for column in (0..HEAD).step_by(STRIP) {
            let (right, out) = ((&self.values[column..], HEAD), (&mut mixed[column..], HEAD));
            Product { left: (&scores, width), right, out, count, depth }.dispatch();
        }
        mixed
    }
}

/// `count` × `depth` by `depth` × [`STRIP`]. Each matrix comes with the step between its rows.
struct Product<'a> {
    left: (&'a [f32], usize),
    right: (&'a [f32], usize),
    out: (&'a mut [f32], usize),
    count: usize,
    depth: usize,
}

impl SimdOp for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let mut row = 0;
        while row < self.count {
            row += match self.count - row {
                6.. => self.rows::<I, 6>(isa, row),
                3.. => self.rows::<I, 3>(isa, row),
                _ => self.rows::<I, 1>(isa, row),
            };
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn rows<I: Isa, const R: usize>(&mut self, isa: I, first: usize) -> usize {
        let (ops, depth) = (isa.f32(), self.depth);
        let mut left = [&self.left.0[..depth]; R];
        for (row, left) in left.iter_mut().enumerate() {
            *left = &self.left.0[(first + row) * self.left.1..][..depth];
        }
        for column in (0..STRIP).step_by(2 * ops.len()) {
            let mut sums = [[ops.zero(); 2]; R];
            for step in 0..depth {
                let right = ops.load_many::<2>(&self.right.0[step * self.right.1 + column..]);
                for (sums, left) in sums.iter_mut().zip(&left) {
                    let left = ops.splat(left[step]);
                    *sums = [ops.mul_add(left, right[0], sums[0]), ops.mul_add(left, right[1], sums[1])];
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                let out = &mut self.out.0[(first + row) * self.out.1 + column..];
                ops.store(sums[0], out);
                ops.store(sums[1], &mut out[ops.len()..]);
            }
        }
        R
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouped_causal_attention_matches_the_formula_however_the_cache_was_filled() {
        let mut random = fastrand::Rng::with_seed(1);
        let (heads, shared, count) = (4, 2, 70);
        let width = (heads + 2 * shared) * HEAD;
        let rows: Vec<f32> = (0..count * width).map(|_| 4.0 * random.f32() - 2.0).collect();
        let mut cache = KvCache::new(shared);
        cache.extend(&rows[..9 * width], width);
        cache.extend(&rows[..40 * width], width);
        cache.truncate(9);
        cache.extend(&rows[9 * width..], width);
        let got = cache.attend(&rows[9 * width..], width, heads, true);

        let part = |row: usize, head: usize| &rows[row * width + head * HEAD..][..HEAD];
        for (index, got) in got.chunks(HEAD).enumerate() {
            let (row, head) = (9 + index / heads, index % heads);
            let score = |key| part(row, head).iter().zip(part(key, heads + head / 2)).map(|(q, k)| q * k).sum::<f32>();
            let weights: Vec<f32> = (0..=row).map(|key| (score(key) / 8.0).exp()).collect();
            for (lane, got) in got.iter().enumerate() {
                let sum: f32 = (0..=row).map(|key| weights[key] * part(key, heads + shared + head / 2)[lane]).sum();
                assert!((got - sum / weights.iter().sum::<f32>()).abs() < 1e-4);
            }
        }
    }
}
