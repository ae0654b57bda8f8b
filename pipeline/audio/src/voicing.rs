//! Tells a voice from a clatter on a noisy line, by earshot's small neural network.

use crate::SampleRate;

/// The network takes 16 ms at 16 kHz.
const WINDOW: usize = 256;

/// How like a voice a block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Voiced {
    No,
    /// Enough for the fading end of a word.
    Faintly,
    Clearly,
}

pub(crate) struct Voicing {
    network: Box<earshot::Detector>,
    window: Vec<i16>,
    is_narrow: bool,
    last_sample: i16,
    probability: f32,
}

impl Voicing {
    pub(crate) fn new(rate: SampleRate) -> Self {
        Self {
            network: earshot::Detector::default_boxed(),
            window: Vec::with_capacity(WINDOW),
            is_narrow: rate == SampleRate::NARROW,
            last_sample: 0,
            probability: 0.0,
        }
    }

    /// Hears the next block, and judges the latest whole window.
    pub(crate) fn judge(&mut self, block: &[i16]) -> Voiced {
        for &sample in block {
            // A resampler would delay the verdict, and the network does not need one.
            self.window.extend(self.is_narrow.then(|| self.last_sample.midpoint(sample)));
            self.window.push(sample);
            self.last_sample = sample;
            if self.window.len() == WINDOW {
                self.probability = self.network.predict_i16(&self.window);
                self.window.clear();
            }
        }
        match self.probability {
            0.7.. => Voiced::Clearly,
            0.6.. => Voiced::Faintly,
            _ => Voiced::No,
        }
    }
}
