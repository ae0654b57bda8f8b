//! BERT's encoder.

use serde::Deserialize;

use crate::nn::{Checkpoint, HEAD, KvCache, Linear, Norm, add, gelu};
use crate::scheduler::pause;

/// The most tokens of one sequence.
pub const POSITIONS: usize = 128;

/// The model's `config.json`.
#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    hidden_size: u16,
    intermediate_size: u16,
    num_hidden_layers: u8,
    num_attention_heads: u8,
    max_position_embeddings: u16,
    type_vocab_size: u8,
    layer_norm_eps: f32,
    pub vocab_size: u32,
}

impl Config {
    /// Whether the kernels can run it.
    pub fn is_supported(&self) -> bool {
        self.model_type == "bert"
            && [HEAD, HEAD / 2]
                .iter()
                .any(|head| usize::from(self.hidden_size) == usize::from(self.num_attention_heads) * head)
            && usize::from(self.max_position_embeddings) >= POSITIONS
            && self.intermediate_size.is_multiple_of(2)
    }
}

struct Block {
    qkv: Linear,
    attention_out: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    mlp_norm: Norm,
}

/// The weights.
pub struct Bert {
    width: usize,
    heads: usize,
    words: Linear<i16>,
    /// Each with the embedding of the first segment added.
    positions: Vec<f32>,
    embedding_norm: Norm,
    blocks: Vec<Block>,
}

impl Bert {
    /// Quantizes the weights, whose names begin with `prefix`.
    pub fn load(config: &Config, weights: &Checkpoint, prefix: &str) -> Result<Self, String> {
        let (width, hidden) = (usize::from(config.hidden_size), usize::from(config.intermediate_size));
        let norm = |layer: &str| weights.norm(layer, width, config.layer_norm_eps);
        let table =
            |name: &str, rows: usize| weights.values(&format!("{prefix}embeddings.{name}.weight"), &[rows, width]);
        let block = |layer| {
            let at = &format!("{prefix}encoder.layer.{layer}.");
            let qkv = ["attention.self.query", "attention.self.key", "attention.self.value"].map(|name| (name, width));
            Ok(Block {
                qkv: weights.linear(at, &qkv, width)?,
                attention_out: weights.linear(at, &[("attention.output.dense", width)], width)?,
                attention_norm: norm(&format!("{at}attention.output.LayerNorm"))?,
                up: weights.linear(at, &[("intermediate.dense", hidden)], width)?,
                down: weights.linear(at, &[("output.dense", width)], hidden)?,
                mlp_norm: norm(&format!("{at}output.LayerNorm"))?,
            })
        };
        let mut positions = table("position_embeddings", config.max_position_embeddings.into())?;
        let segments = table("token_type_embeddings", config.type_vocab_size.into())?;
        positions.truncate(POSITIONS * width);
        positions.chunks_mut(width).for_each(|position| add(position, &segments));
        Ok(Self {
            width,
            heads: config.num_attention_heads.into(),
            words: weights.table(&format!("{prefix}embeddings.word_embeddings"), config.vocab_size as usize, width)?,
            positions,
            embedding_norm: norm(&format!("{prefix}embeddings.LayerNorm"))?,
            blocks: (0..config.num_hidden_layers).map(block).collect::<Result<_, String>>()?,
        })
    }

    /// The width of a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// A row for each token of each sequence. They share one pass, so the weights are read once.
    pub async fn encode(&self, sequences: &[&[u32]]) -> Vec<f32> {
        let mut rows = Vec::new();
        for tokens in sequences {
            let start = rows.len();
            rows.extend(tokens.iter().flat_map(|&token| self.words.weights(token as usize)));
            add(&mut rows[start..], &self.positions);
        }
        rows = self.embedding_norm.apply(&rows);
        for block in &self.blocks {
            let attended = self.attend_at_any_width(block.qkv.apply(&rows), sequences);
            add(&mut rows, &block.attention_out.apply(&attended));
            rows = block.attention_norm.apply(&rows);
            let mut hidden = block.up.apply(&rows);
            gelu(&mut hidden);
            add(&mut rows, &block.down.apply(&hidden));
            rows = block.mlp_norm.apply(&rows);
            pause().await;
        }
        rows
    }

    /// The kernels take heads of one width. A narrower one is filled with zeros, which changes only the scale.
    fn attend_at_any_width(&self, qkv: Vec<f32>, sequences: &[&[u32]]) -> Vec<f32> {
        let own = self.width / self.heads;
        if own == HEAD {
            return self.attend(&qkv, sequences);
        }
        let mut wide = vec![0.0; qkv.len() / own * HEAD];
        for (index, (wide, head)) in wide.chunks_exact_mut(HEAD).zip(qkv.chunks_exact(own)).enumerate() {
            let is_query = index % (3 * self.heads) < self.heads;
            let scale = if is_query { (HEAD as f32 / own as f32).sqrt() } else { 1.0 };
            wide.iter_mut().zip(head).for_each(|(wide, value)| *wide = value * scale);
        }
        self.attend(&wide, sequences).chunks_exact(HEAD).flat_map(|head| &head[..own]).copied().collect()
    }

    /// Each sequence sees only itself.
    fn attend(&self, mut qkv: &[f32], sequences: &[&[u32]]) -> Vec<f32> {
        let (width, heads) = (3 * self.heads * HEAD, self.heads);
        let mut attended = Vec::with_capacity(qkv.len() / 3);
        for tokens in sequences {
            let (own, mut cache);
            ((own, qkv), cache) = (qkv.split_at(tokens.len() * width), KvCache::new(heads));
            cache.extend(own, width);
            attended.extend(cache.attend(own, width, heads, false));
        }
        attended
    }
}
