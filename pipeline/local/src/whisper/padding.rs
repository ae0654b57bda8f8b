//! The silence that fills Whisper's 30 s window, worked out once.
//!
//! Without it Whisper mishears and repeats itself, and encoding it is nine tenths of the work. But its keys and values
//! hardly depend on what was said. So we encode one whole window at load, keep a summary of each layer's silent part,
//! and from then on encode only the speech, which attends to the summaries.

use std::f32::consts::TAU;

use super::network::{Network, POSITIONS};
use crate::nn::Summary;
use crate::scheduler::without_pause;

/// The positions of real silence that are encoded after the speech: half a second.
const MARGIN: usize = 25;
/// The samples of one position.
pub const POSITION: usize = 320;

/// A summary for each attention layer that sees the audio: the encoder's, then the decoder's.
pub struct Padding(Vec<Summary>);

impl Padding {
    /// Encodes one whole window.
    pub fn new(network: &Network) -> Self {
        let (sound, mut summaries) = (vowels(), Vec::new());
        let keep = |cache: &_| summaries.push(Summary::of(cache, sound.len() / POSITION + 10));
        without_pause(network.encode(&levelled(&sound), POSITIONS, &[], keep));
        Self(summaries)
    }

    /// Encodes 16 kHz audio as if silence followed it to the end of the window.
    pub async fn encode(&self, network: &Network, audio: &[i16]) -> super::network::Memory {
        let positions = (audio.len().div_ceil(POSITION) + MARGIN).min(POSITIONS);
        network.encode(&levelled(audio), positions, &self.0, |_| {}).await
    }
}

/// Whisper's silence lies a fixed distance under the loudest sound, so the summaries hold for one loudness.
fn levelled(audio: &[i16]) -> Vec<f32> {
    const LOUDEST_RMS: f32 = 0.18;
    let loudest = audio.chunks(POSITION).map(super::guard::energy).fold(1.0, f32::max);
    let gain = LOUDEST_RMS / (loudest / POSITION as f32).sqrt();
    audio.iter().map(|&sample| f32::from(sample) * gain).collect()
}

/// Two syllables of falling pitch and gliding formants. The silence after speech is unlike that after a buzz.
fn vowels() -> Vec<i16> {
    let sample = |n: usize| {
        let time = n as f32 / 16_000.0;
        let (pitch, turns) = (140.0 - 40.0 * time, 140.0 * time - 20.0 * time * time);
        let formants =
            [(500.0 + 250.0 * (9.0 * time).sin(), 1.0), (1_500.0 + 500.0 * (7.0 * time).cos(), 0.5), (2_500.0, 0.2)];
        let level = |hz: f32| formants.iter().map(|(at, gain)| gain / (1.0 + ((hz - at) / 90.0).powi(2))).sum::<f32>();
        let harmonic = |k: u8| level(f32::from(k) * pitch) * (TAU * f32::from(k) * turns).sin();
        (6_000.0 * (1..27).map(harmonic).sum::<f32>() * (TAU * time).sin().powi(2)) as i16
    };
    std::iter::repeat_n(0, 4_000).chain((0..16_000).map(sample)).collect()
}
