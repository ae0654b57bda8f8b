//! Loss concealment for G.711 and G.722: repeat the last pitch period and fade, after ITU-T G.711 Appendix I.

use std::ops::RangeInclusive;

use antiphon_audio::SampleRate;

/// Pitches from 200 Hz down to 66 Hz, in samples at 8 kHz as all these lengths are. A higher voice matches at a
/// multiple of its period.
const PERIODS: RangeInclusive<usize> = 40..=120;
/// How much of the latest sound is matched against what came before.
const WINDOW: usize = 160;
const HISTORY: usize = WINDOW + *PERIODS.end();
/// The repetition is at full strength for 10 ms, and gone after 60.
const FADE_FROM: usize = 80;
const FADE_TO: usize = 480;
/// Real sound is blended in over 4 ms, to avoid a click.
const BLEND: usize = 32;

pub(super) struct PitchRepeater {
    /// Samples for each at 8 kHz.
    scale: usize,
    history: Vec<i16>,
    period: usize,
    /// The samples made up in this loss so far.
    made: usize,
}

impl PitchRepeater {
    pub fn new(rate: SampleRate) -> Self {
        let scale = (rate.hz() / SampleRate::NARROW.hz()) as usize;
        Self { scale, history: vec![0; HISTORY * scale], period: PERIODS.end() * scale, made: 0 }
    }

    /// Takes note of real sound, and smooths its start if it follows a loss.
    pub fn hear(&mut self, samples: &mut [i16]) {
        let (blend, history) = (BLEND * self.scale, self.history.len());
        if self.made > 0 {
            for (index, sample) in samples.iter_mut().take(blend).enumerate() {
                let real = (index + 1) as f32 / (blend + 1) as f32;
                *sample = (f32::from(*sample) * real + self.next() * (1.0 - real)) as i16;
            }
            self.made = 0;
        }
        let latest = &samples[samples.len().saturating_sub(history)..];
        self.history.copy_within(latest.len().., 0);
        self.history[history - latest.len()..].copy_from_slice(latest);
    }

    pub fn conceal(&mut self, out: &mut [i16]) {
        if self.made == 0 {
            self.period = self.pitch();
        }
        out.fill_with(|| self.next() as i16);
    }

    fn next(&mut self) -> f32 {
        let sample = self.history[self.history.len() - self.period + self.made % self.period];
        let gain = (FADE_TO.saturating_sub(self.made / self.scale) as f32 / (FADE_TO - FADE_FROM) as f32).min(1.0);
        self.made += 1;
        f32::from(sample) * gain
    }

    fn pitch(&self) -> usize {
        let dot =
            |a: &[i16], b: &[i16]| a.iter().zip(b).map(|(&a, &b)| i64::from(a) * i64::from(b)).sum::<i64>() as f64;
        let (end, window) = (self.history.len(), WINDOW * self.scale);
        let latest = &self.history[end - window..];
        let scores = (PERIODS.start() * self.scale..=PERIODS.end() * self.scale).map(|period| {
            let earlier = &self.history[end - window - period..end - period];
            (period, dot(latest, earlier) / (dot(earlier, earlier) + 1.0).sqrt())
        });
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(self.period, |(period, _)| period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vowel_is_continued_in_phase_and_fades_out() {
        for (rate, scale) in [(SampleRate::NARROW, 1), (SampleRate::WIDE, 2)] {
            let phase = |n: usize| n as f32 * std::f32::consts::TAU / (67 * scale) as f32;
            let sample = |n| (phase(n).sin() * 6000.0 + (3.0 * phase(n)).sin() * 3000.0) as i16;
            let vowel: Vec<i16> = (0..560 * scale).map(sample).collect();
            let mut repeater = PitchRepeater::new(rate);
            repeater.hear(&mut vowel[..480 * scale].to_vec());
            let mut made = vec![0; 640 * scale];
            repeater.conceal(&mut made);
            assert!(made.iter().zip(&vowel[480 * scale..]).all(|(made, real)| (made - real).abs() < 20));
            assert_eq!(made[FADE_TO * scale..], vec![0; 160 * scale]);
        }
    }
}
