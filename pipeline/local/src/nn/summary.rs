//! Stands in for many fixed positions of an attention cache with a few, by clustering their keys.

use rayon::prelude::*;

use super::attention::{HEAD, KvCache};
use super::vector::{add, argmax, vectorized};

/// For each head. Twice as many are no more faithful.
const CLUSTERS: usize = 64;
const ROUNDS: usize = 3;

type Point = [f32; HEAD];

/// The later positions of one layer's cache.
pub struct Summary {
    /// The mean key and value of each cluster.
    means: KvCache,
    first: usize,
    /// For each head, the cluster of each position from `first` on.
    members: Vec<Vec<usize>>,
}

#[inline(always)]
fn distance(a: &Point, b: &Point) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    sums.iter().sum()
}

fn means(points: &[Point], members: &[usize]) -> Vec<Point> {
    let (mut sums, mut sizes) = (vec![[0.0; HEAD]; CLUSTERS], [0.0_f32; CLUSTERS]);
    for (point, &cluster) in points.iter().zip(members) {
        add(&mut sums[cluster], point);
        sizes[cluster] += 1.0;
    }
    sums.into_iter().zip(sizes).map(|(sum, size)| sum.map(|sum| sum / size.max(1.0))).collect()
}

/// k-means, started from the points that are furthest apart: a few odd positions draw most of the attention, and
/// each must keep a cluster to itself.
#[inline(always)]
fn cluster(keys: &[Point]) -> Vec<usize> {
    let (mut members, mut gaps, mut centres) = (vec![0; keys.len()], vec![f32::MAX; keys.len()], Vec::<Point>::new());
    for _ in 0..ROUNDS {
        gaps.fill(f32::MAX);
        for cluster in 0..CLUSTERS {
            let centre = centres.get(cluster).unwrap_or_else(|| &keys[argmax(&gaps)]);
            for ((key, gap), member) in keys.iter().zip(&mut gaps).zip(&mut members) {
                let distance = distance(key, centre);
                if distance < *gap {
                    (*gap, *member) = (distance, cluster);
                }
            }
        }
        centres = means(keys, &members);
    }
    members
}

impl Summary {
    /// Summarizes the positions of `cache` from `first` on. There must be some.
    pub fn of(cache: &KvCache, first: usize) -> Self {
        let head = |head| {
            let (keys, values): (Vec<Point>, Vec<Point>) = cache.entries(head).skip(first).unzip();
            let members = vectorized(
                #[inline(always)]
                || cluster(&keys),
            );
            ([means(&keys, &members), means(&values, &members)], members)
        };
        let (heads, members): (Vec<_>, Vec<_>) = (0..cache.heads()).into_par_iter().map(head).unzip();
        let mut means = KvCache::new(heads.len());
        for cluster in 0..CLUSTERS {
            let row: Vec<f32> =
                (0..2).flat_map(|side| heads.iter().flat_map(move |head| head[side][cluster])).collect();
            means.extend(&row, row.len());
        }
        Self { means, first, members }
    }

    /// A cache that acts as if it held the summarized positions from `position` on. It takes the earlier ones next.
    pub fn after(&self, position: usize) -> KvCache {
        let sizes = |members: &Vec<usize>| {
            let mut sizes = vec![0.0; CLUSTERS];
            members.iter().skip(position.saturating_sub(self.first)).for_each(|&cluster| sizes[cluster] += 1.0);
            sizes
        };
        self.means.clone().weighted(self.members.iter().map(sizes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_of_a_few_kinds_are_summarized_exactly_wherever_the_summary_takes_over() {
        let (mut random, heads, count) = (fastrand::Rng::with_seed(1), 2, 300);
        let width = 3 * heads * HEAD;
        let kinds: Vec<Vec<f32>> = (0..40).map(|_| (0..width).map(|_| 4.0 * random.f32() - 2.0).collect()).collect();
        let rows: Vec<f32> = (0..count).flat_map(|_| kinds[random.usize(..kinds.len())].clone()).collect();
        let mut whole = KvCache::new(heads);
        whole.extend(&rows, width);
        let (summary, expected) = (Summary::of(&whole, 20), whole.attend(&rows[..5 * width], width, heads, false));
        for near in [20, 21, 150, 299, count] {
            let mut cache = summary.after(near);
            cache.extend(&rows[..near * width], width);
            let got = cache.attend(&rows[..5 * width], width, heads, false);
            assert!(got.iter().zip(&expected).all(|(got, expected)| (got - expected).abs() < 1e-4), "from {near}");
        }
    }
}
