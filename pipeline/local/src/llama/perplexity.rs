//! How well the model predicts a text, to compare with the same model in `f32`.

use super::Generator;
use super::network::Context;
use crate::nn::log_softmax;

/// The text is read in pieces of this many tokens, each with no memory of the last.
const PIECE: usize = 512;

impl Generator {
    /// Not a number for a text of under two tokens.
    pub async fn perplexity(&self, text: &str) -> f64 {
        let mut scores = Vec::new();
        for piece in self.chat.encode(text).chunks(PIECE) {
            let logits = self.network.read(&mut Context::default(), piece, piece.len()).await;
            let steps = logits.chunks_exact(self.network.vocabulary()).zip(&piece[1..]);
            scores.extend(steps.map(|(logits, &next)| f64::from(log_softmax(logits, next as usize))));
        }
        (-scores.iter().sum::<f64>() / scores.len() as f64).exp()
    }
}
