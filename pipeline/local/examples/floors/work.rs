//! The multiply-adds and weights of the default models, from their shapes. Norms and activations are left out.

use std::time::Duration;

use crate::machine::Pass;

fn quantized(weights: usize, rows: usize, attention: usize) -> Pass {
    Pass { float_products: attention, integer_products: weights * rows, weight_bytes: weights }
}

fn float(weights: usize, rows: usize) -> Pass {
    Pass { float_products: weights * rows, integer_products: 0, weight_bytes: 4 * weights }
}

/// `whisper-base`: the encoder on `audio` and its margin, then one pass of the decoder over a draft.
pub fn whisper(audio: Duration, tokens: usize) -> Vec<Pass> {
    let (width, layers, vocabulary) = (512, 6, 51_865);
    let positions = (audio.as_millis() as usize + 500) / 20;
    let attention = |rows: usize| layers * 2 * rows * positions * width;
    let convolutions = 2 * 3 * 80 * width + 3 * width * width;
    vec![
        quantized(convolutions + layers * 14 * width * width, positions, attention(positions)),
        quantized(layers * 14 * width * width + vocabulary * width, tokens + 1, attention(tokens)),
    ]
}

/// SmolLM2-360M: `tokens` read at once, and the logits after the last.
pub fn llm(tokens: usize) -> Vec<Pass> {
    let (width, inner, kv, layers, vocabulary) = (960, 2_560, 320, 32, 49_152);
    vec![quantized(layers * width * (2 * width + 2 * kv + 3 * inner), tokens, 0), quantized(vocabulary * width, 1, 0)]
}

/// A medium Piper voice: the text encoder and the flow on a whole phrase, and the vocoder on its first 100 ms.
pub fn piper(characters: usize, speech: Duration) -> Vec<Pass> {
    let frames = |length: Duration| length.as_millis() as usize * 22_050 / 256_000;
    let width = 192;
    let (encoder, flow) = (6 * 28 * width * width, 4 * 48 * width * width);
    let stages = [(256, 16, 1, 8), (128, 16, 8, 64), (64, 8, 64, 256)];
    let stage = |(channels, taps, before, after): (usize, usize, usize, usize)| {
        before * taps * channels * channels / 2 + after * 30 * channels * channels / 4
    };
    let vocoder = (7 * width * 256 + stages.map(stage).iter().sum::<usize>()) * frames(Duration::from_millis(100));
    vec![
        float(encoder, 2 * characters),
        float(flow, frames(speech)),
        Pass { float_products: 0, integer_products: vocoder, weight_bytes: 0 },
    ]
}

/// MiniLM on `tokens`.
pub fn minilm(tokens: usize) -> Vec<Pass> {
    vec![float(6 * 12 * 384 * 384, tokens)]
}
