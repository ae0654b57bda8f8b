//! Sets a voice's loudness, and trims the silence and the breaths that it puts around and inside each clause.

/// Speech is brought to about -20 dBFS, the usual level on a telephone line.
const TARGET_RMS: f32 = 0.1;
/// Peaks above this are rounded off, and never pass [`CEILING`], which leaves room for resampling.
const KNEE: f32 = 0.6;
const CEILING: f32 = 0.85;
/// About -42 dBFS. A block whose peak is below it is silence, and one whose RMS is below it is soft.
const AUDIBLE: f32 = 0.008;
/// About 5 ms.
const BLOCK: usize = 128;
/// The silence kept at each end, so that soft sounds fade as they should.
const MARGIN: usize = 3 * BLOCK;
/// Soft sound is a consonant for about 80 ms before a word and 120 ms after one. Beyond that it is a breath, which on
/// a telephone is dead air.
const ONSET: usize = 14 * BLOCK;
const ENDING: usize = 21 * BLOCK;

/// The gain that brings speech like `sample` to the line's level.
pub fn gain_for(sample: &[f32]) -> f32 {
    let powers: Vec<f32> = sample.chunks(BLOCK).map(power).collect();
    let loudest = powers.iter().copied().fold(1e-9, f32::max);
    let active: Vec<f32> = powers.into_iter().filter(|&power| power > loudest / 1_000.0).collect();
    (TARGET_RMS / (active.iter().sum::<f32>() / active.len().max(1) as f32).sqrt()).clamp(0.1, 10.0)
}

/// Levels one clause as it streams. Silence is held back until sound follows it.
pub struct Leveller {
    gain: f32,
    held: Vec<i16>,
    /// How much soft sound has been let through since the last that was not. `None` before any.
    ending: Option<usize>,
}

impl Leveller {
    /// For a voice that needs `gain`.
    pub fn new(gain: f32) -> Self {
        Self { gain, held: Vec::new(), ending: None }
    }

    /// Takes the next samples, and gives those that are ready.
    pub fn push(&mut self, samples: &[f32]) -> Vec<i16> {
        let (mut ready, audible) = (Vec::new(), AUDIBLE / self.gain);
        for block in samples.chunks(BLOCK) {
            let onset = self.held.len().saturating_sub(ONSET);
            self.held.extend(block.iter().map(|sample| (limit(sample * self.gain) * 32_767.0) as i16));
            if power(block) > audible * audible {
                self.drop_breath(onset);
                self.ending = Some(0);
                ready.append(&mut self.held);
            } else if let Some(ending) = self.ending.as_mut().filter(|ending| **ending + self.held.len() <= ENDING)
                && block.iter().any(|sample| sample.abs() > audible)
            {
                *ending += self.held.len();
                ready.append(&mut self.held);
            }
        }
        ready
    }

    /// Drops what is held before `onset`, and at the clause's start the silence after it too.
    fn drop_breath(&mut self, onset: usize) {
        if self.ending.is_some() {
            self.held.drain(MARGIN.min(onset)..onset);
        } else {
            let silent = self.held[onset..].iter().take_while(|&&sample| f32::from(sample).abs() < AUDIBLE * 32_767.0);
            self.held.drain(..(onset + silent.count()).saturating_sub(MARGIN));
        }
    }

    /// Gives the end of the clause, and then silence until `gap` samples have followed its last word.
    pub fn finish(mut self, gap: usize) -> Vec<i16> {
        self.held.truncate(MARGIN);
        self.held.resize(self.held.len().max(gap.saturating_sub(self.ending.unwrap_or(0))), 0);
        self.held
    }
}

fn power(block: &[f32]) -> f32 {
    block.iter().map(|sample| sample * sample).sum::<f32>() / block.len() as f32
}

fn limit(sample: f32) -> f32 {
    match sample.abs() - KNEE {
        ..=0.0 => sample,
        over => (KNEE + (CEILING - KNEE) * (over / (CEILING - KNEE)).tanh()).copysign(sample),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn breaths_are_shortened_and_no_word_is() {
        let word = vec![0.25; 40 * BLOCK];
        let breath: Vec<f32> = (0..100 * BLOCK).map(|n| if n % 16 == 0 { 2.0 * AUDIBLE } else { 0.0 }).collect();
        let (mut leveller, gap) = (Leveller::new(1.0), 48 * BLOCK);
        let mut played = leveller.push(&[&breath[..], &word, &breath, &word, &breath].concat());
        played.extend(leveller.finish(gap));
        let runs: Vec<_> = played.chunk_by(|a, b| (*a > 8_000) == (*b > 8_000)).map(<[_]>::len).collect();
        assert_eq!(runs, [MARGIN + ONSET, word.len(), ENDING + MARGIN + ONSET, word.len(), gap]);
    }
}
