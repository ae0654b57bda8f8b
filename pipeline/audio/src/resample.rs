//! Streaming sample rate conversion.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler as _, SincInterpolationParameters, WindowFunction};

use crate::SampleRate;

/// Input is converted in runs of this many samples, so at most this many wait for more.
const CHUNK: usize = 80;
const FILTER_LENGTH: usize = 96;

/// Converts a stream from one rate to another. Output lines up with input: the filter's delay is taken out.
pub struct Resampler {
    /// `None` when the rates are equal.
    filter: Option<Async<f32>>,
    ratio: f64,
    input: Vec<f32>,
    output: Vec<f32>,
    delay_left: usize,
    taken: usize,
    given: usize,
}

impl Resampler {
    /// Makes a converter. Equal rates pass through untouched.
    pub fn new(from: SampleRate, to: SampleRate) -> Self {
        let ratio = f64::from(to.hz()) / f64::from(from.hz());
        let filter = (from != to).then(|| {
            let parameters =
                SincInterpolationParameters::new(FILTER_LENGTH, WindowFunction::Blackman).oversampling_factor(32);
            Async::new_sinc(ratio, 1.0, &parameters, CHUNK, 1, FixedAsync::Input)
                .expect("a ratio of two sample rates is positive and finite")
        });
        let (delay_left, most) = filter.as_ref().map_or((0, 0), |f| (f.output_delay(), f.output_frames_max()));
        Self {
            filter,
            ratio,
            input: Vec::with_capacity(CHUNK),
            output: vec![0.0; most],
            delay_left,
            taken: 0,
            given: 0,
        }
    }

    /// Converts `samples`, and appends what is ready to `out`.
    pub fn push(&mut self, samples: &[i16], out: &mut Vec<i16>) {
        if self.filter.is_none() {
            return out.extend_from_slice(samples);
        }
        self.taken += samples.len();
        for &sample in samples {
            self.input.push(f32::from(sample));
            if self.input.len() == CHUNK {
                self.convert(out);
            }
        }
    }

    /// Appends what is still held to `out`, and starts a new stream.
    pub fn flush(&mut self, out: &mut Vec<i16>) {
        let owed = (self.taken as f64 * self.ratio).round() as usize;
        while self.given < owed {
            self.input.resize(CHUNK, 0.0);
            self.convert(out);
        }
        out.truncate(out.len().saturating_sub(self.given - owed));
        if let Some(filter) = &mut self.filter {
            filter.reset();
            self.delay_left = filter.output_delay();
        }
        self.input.clear();
        (self.taken, self.given) = (0, 0);
    }

    /// Converts a whole recording.
    pub fn convert_all(from: SampleRate, to: SampleRate, samples: &[i16]) -> Vec<i16> {
        let (mut resampler, mut out) = (Self::new(from, to), Vec::new());
        resampler.push(samples, &mut out);
        resampler.flush(&mut out);
        out
    }

    fn convert(&mut self, out: &mut Vec<i16>) {
        const SIZED: &str = "the buffers were sized from the filter";
        let Some(filter) = &mut self.filter else { return };
        let room = self.output.len();
        let input = InterleavedSlice::new(&self.input, 1, CHUNK).expect(SIZED);
        let mut output = InterleavedSlice::new_mut(&mut self.output, 1, room).expect(SIZED);
        let (_, written) = filter.process_into_buffer(&input, &mut output, None).expect(SIZED);
        let skipped = self.delay_left.min(written);
        self.delay_left -= skipped;
        self.given += written - skipped;
        out.extend(self.output[skipped..written].iter().map(|sample| sample.round() as i16));
        self.input.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tone(hz: f32, rate: SampleRate) -> Vec<i16> {
        let step = std::f32::consts::TAU * hz / rate.hz() as f32;
        (0..rate.hz() / 4).map(|n| ((n as f32 * step).sin() * 10_000.0) as i16).collect()
    }

    fn rms(samples: &[i16]) -> f32 {
        (samples.iter().map(|&s| f32::from(s).powi(2)).sum::<f32>() / samples.len() as f32).sqrt()
    }

    #[test]
    fn speech_passes_and_what_would_alias_does_not() {
        let piper = SampleRate::new(22_050).unwrap();
        let kept = Resampler::convert_all(piper, SampleRate::NARROW, &tone(2_500.0, piper));
        let removed = Resampler::convert_all(piper, SampleRate::NARROW, &tone(5_000.0, piper));
        assert_eq!(kept.len(), 2_000);
        assert!((rms(&kept) - 7_071.0).abs() < 300.0, "{}", rms(&kept));
        assert!(rms(&removed[100..1_900]) < 20.0);
    }

    #[test]
    fn how_the_input_is_cut_makes_no_difference() {
        let input = tone(440.0, SampleRate::NARROW);
        let whole = Resampler::convert_all(SampleRate::NARROW, SampleRate::WIDE, &input);
        let mut resampler = Resampler::new(SampleRate::NARROW, SampleRate::WIDE);
        for seed in 0..10 {
            let mut out = Vec::new();
            input.chunks(fastrand::Rng::with_seed(seed).usize(1..400)).for_each(|run| resampler.push(run, &mut out));
            resampler.flush(&mut out);
            assert_eq!(out, whole);
        }
    }
}
