//! BERT, with a head that labels each token.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::bert::{self, Bert};
use crate::nn::{Checkpoint, Linear};

/// The model's `config.json`.
#[derive(Deserialize)]
pub struct Config {
    #[serde(flatten)]
    pub bert: bert::Config,
    pub id2label: BTreeMap<u8, String>,
}

/// The weights.
pub struct Network {
    bert: Bert,
    classifier: Linear,
}

impl Network {
    /// Quantizes the weights.
    pub fn load(config: &Config, weights: &Checkpoint) -> Result<Self, String> {
        let bert = Bert::load(&config.bert, weights, "bert.")?;
        Ok(Self { classifier: weights.linear("", &[("classifier", config.id2label.len())], bert.width())?, bert })
    }

    /// The logits of each token of each sequence.
    pub async fn label(&self, sequences: &[&[u32]]) -> Vec<f32> {
        self.classifier.apply(&self.bert.encode(sequences).await)
    }
}
