//! Whisper's encoder and decoder.

use serde::Deserialize;

use super::mel::Mel;
use crate::nn::{Checkpoint, HEAD, KvCache, Linear, Norm, Summary, add, gelu};
use crate::pretrained::Architecture;
use crate::scheduler::pause;

/// The encoder's positions, of 20 ms each.
pub const POSITIONS: usize = 1_500;
/// The decoder's positions.
pub const TOKENS: usize = 448;
const EPSILON: f32 = 1e-5;

/// The model's `config.json`.
#[derive(Deserialize)]
pub struct Config {
    d_model: u16,
    encoder_layers: u8,
    decoder_layers: u8,
    encoder_attention_heads: u8,
    num_mel_bins: u8,
    vocab_size: u32,
    /// Tokens that write sounds rather than words.
    #[serde(default)]
    pub(super) suppress_tokens: Vec<u32>,
}

impl Architecture for Config {
    const TYPE: &str = "whisper";
    const DEFAULT: &str = "openai/whisper-base";

    fn vocabulary(&self) -> usize {
        self.vocab_size as usize
    }

    fn is_supported(&self) -> bool {
        usize::from(self.d_model) == usize::from(self.encoder_attention_heads) * HEAD
            && self.num_mel_bins.is_multiple_of(2)
    }
}

struct Block {
    attention_norm: Norm,
    qkv: Linear,
    attention_out: Linear,
    mlp_norm: Norm,
    up: Linear,
    down: Linear,
}

struct CrossAttention {
    norm: Norm,
    query: Linear,
    kv: Linear,
    out: Linear,
}

/// The weights.
pub struct Network {
    width: usize,
    bands: usize,
    mel: Mel,
    convolutions: [Linear<i16>; 2],
    audio_positions: Vec<f32>,
    encoder: Vec<Block>,
    encoder_norm: Norm,
    token_positions: Vec<f32>,
    decoder: Vec<(Block, CrossAttention)>,
    decoder_norm: Norm,
    vocabulary: Linear,
}

/// What the decoder knows of one stretch of audio: for each layer, the audio's cache and the text's.
pub struct Memory(Vec<(KvCache, KvCache)>);

impl Block {
    fn load(weights: &Checkpoint, at: &str, width: usize) -> Result<Self, String> {
        let qkv = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"].map(|name| (name, width));
        Ok(Self {
            attention_norm: weights.norm(&format!("{at}self_attn_layer_norm"), width, EPSILON)?,
            qkv: weights.linear(at, &qkv, width)?,
            attention_out: weights.linear(at, &[("self_attn.out_proj", width)], width)?,
            mlp_norm: weights.norm(&format!("{at}final_layer_norm"), width, EPSILON)?,
            up: weights.linear(at, &[("fc1", 4 * width)], width)?,
            down: weights.linear(at, &[("fc2", width)], 4 * width)?,
        })
    }

    async fn attend(&self, rows: &mut [f32], cache: &mut KvCache, causal: bool) {
        let (qkv, width) = (self.qkv.apply(&self.attention_norm.apply(rows)), self.qkv.outputs());
        cache.extend(&qkv, width);
        pause().await;
        add(rows, &self.attention_out.apply(&cache.attend(&qkv, width, width / 3 / HEAD, causal)));
        pause().await;
    }

    async fn feed_forward(&self, rows: &mut [f32]) {
        let mut hidden = self.up.apply(&self.mlp_norm.apply(rows));
        gelu(&mut hidden);
        pause().await;
        add(rows, &self.down.apply(&hidden));
        pause().await;
    }
}

impl Network {
    /// Quantizes the weights.
    pub fn load(config: &Config, weights: &Checkpoint) -> Result<Self, String> {
        let (width, bands) = (usize::from(config.d_model), usize::from(config.num_mel_bins));
        let encoder_layer = |layer| Block::load(weights, &format!("model.encoder.layers.{layer}."), width);
        let decoder_layer = |layer| {
            let at = &format!("model.decoder.layers.{layer}.");
            let cross = CrossAttention {
                norm: weights.norm(&format!("{at}encoder_attn_layer_norm"), width, EPSILON)?,
                query: weights.linear(at, &[("encoder_attn.q_proj", width)], width)?,
                kv: weights.linear(at, &[("encoder_attn.k_proj", width), ("encoder_attn.v_proj", width)], width)?,
                out: weights.linear(at, &[("encoder_attn.out_proj", width)], width)?,
            };
            Ok((Block::load(weights, at, width)?, cross))
        };
        Ok(Self {
            width,
            bands,
            convolutions: [
                weights.convolution("model.encoder.conv1", [width, bands, 3])?,
                weights.convolution("model.encoder.conv2", [width, width, 3])?,
            ],
            mel: Mel::new(bands),
            audio_positions: weights.values("model.encoder.embed_positions.weight", &[POSITIONS, width])?,
            encoder: (0..config.encoder_layers).map(encoder_layer).collect::<Result<_, _>>()?,
            encoder_norm: weights.norm("model.encoder.layer_norm", width, EPSILON)?,
            token_positions: weights.values("model.decoder.embed_positions.weight", &[TOKENS, width])?,
            decoder: (0..config.decoder_layers).map(decoder_layer).collect::<Result<_, String>>()?,
            decoder_norm: weights.norm("model.decoder.layer_norm", width, EPSILON)?,
            vocabulary: weights.linear("model.decoder.", &[("embed_tokens", config.vocab_size as usize)], width)?,
        })
    }

    /// How many tokens there are.
    pub fn vocabulary(&self) -> usize {
        self.vocabulary.outputs()
    }

    /// Encodes the first `positions` of a window that begins with 16 kHz `audio`. `padding` stands in for the rest, and
    /// `inspect` is shown each cache of the audio: both go by the encoder's layers and then the decoder's.
    pub async fn encode(
        &self,
        audio: &[f32],
        positions: usize,
        padding: &[Summary],
        mut inspect: impl FnMut(&KvCache),
    ) -> Memory {
        // One more, so that the last position does not see the convolutions' edge.
        let mut rows = self.mel.spectrogram(audio, 2 * POSITIONS.min(positions + 1));
        for (convolution, (channels, stride)) in self.convolutions.iter().zip([(self.bands, 1), (self.width, 2)]) {
            pause().await;
            rows = convolution.convolve(&convolution.quantize(channels, &rows, channels), 3, 1, stride);
            gelu(&mut rows);
        }
        rows.truncate(positions * self.width);
        add(&mut rows, &self.audio_positions);

        let (mut padding, empty) = (padding.iter(), || KvCache::new(self.width / HEAD));
        let mut next_cache = || padding.next().map_or_else(empty, |summary| summary.after(positions));
        for block in &self.encoder {
            let mut audio = next_cache();
            block.attend(&mut rows, &mut audio, false).await;
            inspect(&audio);
            block.feed_forward(&mut rows).await;
        }
        let (rows, mut memory) = (self.encoder_norm.apply(&rows), Vec::new());
        for (_, cross) in &self.decoder {
            let mut audio = next_cache();
            audio.extend(&cross.kv.apply(&rows), 2 * self.width);
            inspect(&audio);
            memory.push((audio, empty()));
            pause().await;
        }
        Memory(memory)
    }

    /// Reads `tokens` as the text from position `at` on, and gives the logits that follow the last `wanted`.
    pub async fn decode(&self, memory: &mut Memory, at: usize, tokens: &[u32], wanted: usize) -> Vec<f32> {
        let mut rows: Vec<f32> = tokens.iter().flat_map(|&token| self.vocabulary.weights(token as usize)).collect();
        add(&mut rows, &self.token_positions[at * self.width..]);
        for ((block, cross), (audio, text)) in self.decoder.iter().zip(&mut memory.0) {
            text.truncate(at);
            block.attend(&mut rows, text, true).await;
            let queries = cross.query.apply(&cross.norm.apply(&rows));
            add(&mut rows, &cross.out.apply(&audio.attend(&queries, self.width, self.width / HEAD, false)));
            block.feed_forward(&mut rows).await;
        }
        self.vocabulary.apply(&self.decoder_norm.apply(&rows[rows.len() - wanted * self.width..]))
    }
}
