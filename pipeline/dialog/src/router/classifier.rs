//! Kernel ridge regression over the examples' embeddings, fitted when an agent loads.
//!
//! The nearest example is a poor guide by itself: "move her visit" lies nearer to "cancel her visit" than to "I need
//! to reschedule". A fit to all the examples at once learns which differences tell the classes apart.

use super::meaning::Vector;

/// How much of an example's label is taken for noise. It also keeps the system solvable when examples repeat.
const RIDGE: f32 = 0.15;
/// The fit's time grows with the cube of this. Past it, each class gives an equal share of its first examples.
const MAX_FITTED: usize = 2_000;

pub(super) struct Classifier {
    /// Each class's examples.
    classes: Vec<Vec<Vector>>,
    /// How many of each class's examples were fitted.
    share: usize,
    /// For each class, a weight for each fitted example.
    weights: Vec<Vec<f32>>,
}

/// How some words relate to one class.
#[derive(Clone, Copy, Debug)]
pub(super) struct Score {
    /// About 1 for its own examples, and about 0 for other classes' and for what is far from them all.
    pub fitted: f32,
    /// The cosine of its nearest example.
    pub nearest: f32,
}

impl Classifier {
    pub fn fit(classes: Vec<Vec<Vector>>) -> Self {
        let total: usize = classes.iter().map(Vec::len).sum();
        let share = if total <= MAX_FITTED { total } else { (MAX_FITTED / classes.len()).max(1) };
        let labelled = classes
            .iter()
            .enumerate()
            .flat_map(|(class, examples)| examples.iter().take(share).map(move |example| (class, example)));
        let (labels, examples): (Vec<usize>, Vec<&Vector>) = labelled.unzip();
        let factor = cholesky(examples.len(), |row, column| {
            kernel(examples[row].cosine(examples[column])) + if row == column { RIDGE } else { 0.0 }
        });
        let weights = (0..classes.len())
            .map(|class| solve(&factor, labels.iter().map(|label| f32::from(*label == class)).collect()))
            .collect();
        Self { classes, share, weights }
    }

    /// One for each class.
    pub fn scores(&self, words: &Vector) -> Vec<Score> {
        let cosines: Vec<Vec<f32>> = self
            .classes
            .iter()
            .map(|examples| examples.iter().map(|example| example.cosine(words)).collect())
            .collect();
        let likeness: Vec<f32> =
            cosines.iter().flat_map(|cosines| cosines.iter().take(self.share).copied().map(kernel)).collect();
        let score = |(weights, cosines): (&Vec<f32>, &Vec<f32>)| Score {
            fitted: dot(weights, &likeness),
            nearest: cosines.iter().copied().fold(0.0, f32::max),
        };
        self.weights.iter().zip(&cosines).map(score).collect()
    }
}

/// 0 for unrelated texts, and 1 for the same.
fn kernel(cosine: f32) -> f32 {
    cosine.exp_m1() / 1_f32.exp_m1()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The rows of the lower triangle L, where L·Lᵀ is the matrix.
fn cholesky(size: usize, matrix: impl Fn(usize, usize) -> f32) -> Vec<Vec<f32>> {
    let mut factor: Vec<Vec<f32>> = Vec::with_capacity(size);
    for n in 0..size {
        let mut row = Vec::with_capacity(n + 1);
        for (column, earlier) in factor.iter().enumerate() {
            row.push((matrix(n, column) - dot(&row, earlier)) / earlier[column]);
        }
        row.push((matrix(n, n) - dot(&row, &row)).max(RIDGE).sqrt());
        factor.push(row);
    }
    factor
}

/// The x for which L·Lᵀ·x is `values`.
fn solve(factor: &[Vec<f32>], mut values: Vec<f32>) -> Vec<f32> {
    for (n, row) in factor.iter().enumerate() {
        values[n] = (values[n] - dot(&row[..n], &values)) / row[n];
    }
    for (n, row) in factor.iter().enumerate().rev() {
        let solved = values[n] / row[n];
        values[..n].iter_mut().zip(row).for_each(|(value, weight)| *value -= weight * solved);
        values[n] = solved;
    }
    values
}
