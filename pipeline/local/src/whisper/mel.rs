//! Whisper's log-mel spectrogram.

use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};
use rten_simd::SimdUnaryOp;

const WINDOW: usize = 400;
/// Samples from one frame to the next: 10 ms.
const HOP: usize = 160;
const BIN_HZ: f32 = 16_000.0 / WINDOW as f32;

/// Turns 16 kHz audio into the encoder's input.
pub struct Mel {
    fft: Arc<dyn RealToComplex<f32>>,
    hann: Vec<f32>,
    /// Each band's first bin, and its weights from there.
    bands: Vec<(usize, Vec<f32>)>,
}

impl Mel {
    /// Slaney's filters: linear up to 1 kHz, logarithmic above, each of the same area.
    pub fn new(bands: usize) -> Self {
        let step = 6.4_f32.ln() / 27.0;
        let edge = |index: usize| {
            let mel = (15.0 + 8_f32.ln() / step) * index as f32 / (bands + 1) as f32;
            if mel < 15.0 { mel * 200.0 / 3.0 } else { 1_000.0 * ((mel - 15.0) * step).exp() }
        };
        let band = |index| {
            let [low, middle, high] = [index, index + 1, index + 2].map(edge);
            let bins = (low / BIN_HZ).ceil() as usize..=(high / BIN_HZ) as usize;
            let weight =
                |hz: f32| ((hz - low) / (middle - low)).min((high - hz) / (high - middle)) * 2.0 / (high - low);
            (*bins.start(), bins.map(|bin| weight(bin as f32 * BIN_HZ).max(0.0)).collect())
        };
        let hann = (0..WINDOW).map(|n| (std::f32::consts::PI * n as f32 / WINDOW as f32).sin().powi(2)).collect();
        Self { fft: RealFftPlanner::new().plan_fft_forward(WINDOW), hann, bands: (0..bands).map(band).collect() }
    }

    /// `frames` rows of bands. Silence follows the audio.
    pub fn spectrogram(&self, audio: &[f32], frames: usize) -> Vec<f32> {
        const FLOOR: f32 = 1e-10;
        let (mut input, mut spectrum) = (self.fft.make_input_vec(), self.fft.make_output_vec());
        let mut scratch = self.fft.make_scratch_vec();
        let mut energies = vec![FLOOR; frames * self.bands.len()];
        let sounding = (audio.len() + WINDOW / 2).div_ceil(HOP);
        for (frame, row) in energies.chunks_exact_mut(self.bands.len()).take(sounding).enumerate() {
            for (n, (input, hann)) in input.iter_mut().zip(&self.hann).enumerate() {
                // Frames are centred, and the start is mirrored.
                *input = audio.get((frame * HOP + n).abs_diff(WINDOW / 2)).map_or(0.0, |sample| sample * hann);
            }
            self.fft.process_with_scratch(&mut input, &mut spectrum, &mut scratch).expect("the plan sized the buffers");
            for (energy, (first, weights)) in row.iter_mut().zip(&self.bands) {
                let bins = weights.iter().zip(&spectrum[*first..]);
                *energy = bins.map(|(weight, bin)| weight * bin.norm_sqr()).sum::<f32>().max(FLOOR);
            }
        }
        rten_vecmath::Ln {}.map_mut(&mut energies);
        let decades = |ln: f32| ln * std::f32::consts::LOG10_E;
        let floor = decades(energies.iter().copied().fold(f32::MIN, f32::max)) - 8.0;
        energies.iter_mut().for_each(|energy| *energy = (decades(*energy).max(floor) + 4.0) / 4.0);
        energies
    }
}
