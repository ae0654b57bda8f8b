//! The Llama architecture.

use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use serde::Deserialize;

use crate::nn::{Checkpoint, HEAD, KvCache, Linear, Norm, add};
use crate::pretrained::Architecture;
use crate::scheduler::pause;

/// The model's `config.json`.
#[derive(Deserialize)]
pub struct Config {
    hidden_size: u16,
    intermediate_size: u16,
    num_hidden_layers: u8,
    num_attention_heads: u8,
    num_key_value_heads: u8,
    vocab_size: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
    rope_scaling: Option<serde_json::Value>,
}

impl Architecture for Config {
    const TYPE: &str = "llama";
    const DEFAULT: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

    fn vocabulary(&self) -> usize {
        self.vocab_size as usize
    }

    fn is_supported(&self) -> bool {
        usize::from(self.hidden_size) == usize::from(self.num_attention_heads) * HEAD
            && self.num_attention_heads.checked_rem(self.num_key_value_heads) == Some(0)
            && self.intermediate_size.is_multiple_of(2)
            && self.rope_scaling.is_none()
    }
}

struct Block {
    attention_norm: Norm,
    qkv: Linear,
    attention_out: Linear,
    mlp_norm: Norm,
    gate_and_up: Linear,
    down: Linear,
}

/// The weights.
pub struct Network {
    heads: usize,
    kv_heads: usize,
    /// How far each pair of a head turns for each position.
    frequencies: Vec<f32>,
    embeddings: Linear,
    blocks: Vec<Block>,
    norm: Norm,
    /// `None` when the embeddings serve.
    output: Option<Linear>,
}

/// The tokens that have been read, and each layer's keys and values for them.
#[derive(Clone, Default)]
pub struct Context {
    pub tokens: Vec<u32>,
    layers: Vec<KvCache>,
}

impl Network {
    /// Quantizes the weights.
    pub fn load(config: &Config, weights: &Checkpoint) -> Result<Self, String> {
        let (width, inner) = (usize::from(config.hidden_size), usize::from(config.intermediate_size));
        let (kv_heads, vocabulary) = (usize::from(config.num_key_value_heads), config.vocab_size as usize);
        let block = |layer| {
            let (at, kv) = (&format!("model.layers.{layer}."), kv_heads * HEAD);
            let qkv = [("self_attn.q_proj", width), ("self_attn.k_proj", kv), ("self_attn.v_proj", kv)];
            Ok(Block {
                attention_norm: weights.norm(&format!("{at}input_layernorm"), width, config.rms_norm_eps)?,
                qkv: weights.linear(at, &qkv, width)?,
                attention_out: weights.linear(at, &[("self_attn.o_proj", width)], width)?,
                mlp_norm: weights.norm(&format!("{at}post_attention_layernorm"), width, config.rms_norm_eps)?,
                gate_and_up: weights.linear(at, &[("mlp.gate_proj", inner), ("mlp.up_proj", inner)], width)?,
                down: weights.linear(at, &[("mlp.down_proj", width)], inner)?,
            })
        };
        let output = || weights.linear("", &[("lm_head", vocabulary)], width);
        Ok(Self {
            heads: width / HEAD,
            kv_heads,
            frequencies: (0..HEAD / 2).map(|pair| config.rope_theta.powf(-2.0 * pair as f32 / HEAD as f32)).collect(),
            embeddings: weights.linear("model.", &[("embed_tokens", vocabulary)], width)?,
            blocks: (0..config.num_hidden_layers).map(block).collect::<Result<_, String>>()?,
            norm: weights.norm("model.norm", width, config.rms_norm_eps)?,
            output: weights.has("lm_head.weight").then(output).transpose()?,
        })
    }

    /// How many tokens there are.
    pub fn vocabulary(&self) -> usize {
        self.embeddings.outputs()
    }

    /// Adds `tokens` to `context`, and gives the logits that follow the last `wanted` of them. If it is cancelled,
    /// `context` is as it was.
    pub async fn read(&self, context: &mut Context, tokens: &[u32], wanted: usize) -> Vec<f32> {
        let (at, width) = (context.tokens.len(), self.heads * HEAD);
        context.layers.resize(self.blocks.len(), KvCache::new(self.kv_heads));
        let turn = |position: usize| self.frequencies.iter().map(move |step| (position as f32 * step).sin_cos());
        let turns: Vec<(f32, f32)> = (at..at + tokens.len()).flat_map(turn).collect();
        let mut rows: Vec<f32> = tokens.iter().flat_map(|&token| self.embeddings.weights(token as usize)).collect();
        for (block, cache) in self.blocks.iter().zip(&mut context.layers) {
            let (mut qkv, qkv_width) = (block.qkv.apply(&block.attention_norm.apply(&rows)), block.qkv.outputs());
            for (row, turns) in qkv.chunks_exact_mut(qkv_width).zip(turns.chunks_exact(HEAD / 2)) {
                row.chunks_exact_mut(HEAD).take(self.heads + self.kv_heads).for_each(|head| rotate(head, turns));
            }
            cache.truncate(at);
            cache.extend(&qkv, qkv_width);
            add(&mut rows, &block.attention_out.apply(&cache.attend(&qkv, qkv_width, self.heads, true)));
            let both = block.gate_and_up.apply(&block.mlp_norm.apply(&rows));
            add(&mut rows, &block.down.apply(&gate(both, block.gate_and_up.outputs() / 2)));
            pause().await;
        }
        context.tokens.extend_from_slice(tokens);
        self.output.as_ref().unwrap_or(&self.embeddings).apply(&self.norm.apply(&rows[rows.len() - wanted * width..]))
    }
}

fn rotate(head: &mut [f32], turns: &[(f32, f32)]) {
    let (low, high) = head.split_at_mut(HEAD / 2);
    for ((low, high), (sin, cos)) in low.iter_mut().zip(high).zip(turns) {
        (*low, *high) = (*low * cos - *high * sin, *high * cos + *low * sin);
    }
}

fn gate(mut both: Vec<f32>, inner: usize) -> Vec<f32> {
    let mut out = vec![0.0; both.len() / 2];
    out.par_chunks_mut(inner).zip(both.par_chunks_mut(2 * inner)).with_min_len(4).for_each(|(out, row)| {
        let (gate, up) = row.split_at_mut(inner);
        rten_vecmath::Silu {}.map_mut(gate);
        out.iter_mut().zip(gate).zip(up).for_each(|((out, gate), up)| *out = *gate * *up);
    });
    out
}
