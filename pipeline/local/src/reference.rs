//! What each model's reference implementation gave, as `reference/record.py` recorded it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::nn::{argmax, log_softmax};

/// The record of one model.
pub fn recorded<T: DeserializeOwned>(model: &str) -> T {
    let all: serde_json::Value = serde_json::from_str(include_str!("../reference/expected.json")).unwrap();
    T::deserialize(&all[model]).unwrap()
}

/// A greedy decoding in `f32`.
#[derive(Deserialize)]
pub struct Decoding {
    pub prompt: Vec<u32>,
    pub written: Vec<u32>,
    /// The likeliest tokens at each step, with their log-probabilities.
    leading: Vec<Vec<(usize, f32)>>,
}

impl Decoding {
    /// Checks the logits that follow the prompt and each written token.
    pub fn assert_matches(&self, logits: &[f32], vocabulary: usize) {
        let steps: Vec<_> = logits.chunks_exact(vocabulary).rev().take(self.leading.len()).rev().collect();
        assert_eq!(steps.len(), self.leading.len());
        for (step, (logits, leading)) in steps.into_iter().zip(&self.leading).enumerate() {
            assert_eq!(argmax(logits), leading[0].0, "step {step}");
            for &(token, expected) in leading {
                let got = log_softmax(logits, token);
                // Rounding the weights moves unlikely tokens more than likely ones.
                let allowed = 0.1 + 0.15 * expected.abs();
                assert!((got - expected).abs() < allowed, "step {step}, token {token}: {got}, not {expected}");
            }
        }
    }
}
