//! Tells a voice from a clatter on a noisy line, by earshot's small neural network.

use std::collections::VecDeque;

use crate::SampleRate;

/// The network takes 16 ms at 16 kHz.
const WINDOW: usize = 256;
/// The network is unsure until it has heard a while, so when it is needed again it first hears this many windows (1 s).
const RECALLED: usize = 64;

/// How like a voice a block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Voiced {
    No,
    /// Enough for the fading end of a word.
    Faintly,
    Clearly,
}

/// The network is most of what hearing costs, and a quiet line has no use for it. So it runs only when it is asked.
pub(crate) struct Voicing {
    network: Box<earshot::Detector>,
    /// What the network has yet to hear, from the start of a window.
    unheard: VecDeque<i16>,
    /// The line's samples in a window.
    step: usize,
    last_sample: i16,
    probability: f32,
}

impl Voicing {
    pub(crate) fn new(rate: SampleRate) -> Self {
        let step = if rate == SampleRate::NARROW { WINDOW / 2 } else { WINDOW };
        let (network, unheard) = (earshot::Detector::default_boxed(), VecDeque::with_capacity(step * (RECALLED + 2)));
        Self { network, unheard, step, last_sample: 0, probability: 0.0 }
    }

    /// Takes the next block, which is shorter than a window.
    pub(crate) fn hear(&mut self, block: &[i16]) {
        self.unheard.extend(block);
        if self.unheard.len() >= self.step * (RECALLED + 1) {
            self.unheard.drain(..self.step);
        }
    }

    /// Judges the latest whole window.
    pub(crate) fn judge(&mut self) -> Voiced {
        let mut window = [0; WINDOW];
        while self.unheard.len() >= self.step {
            for (slots, sample) in window.chunks_exact_mut(WINDOW / self.step).zip(self.unheard.drain(..self.step)) {
                // A resampler would delay the verdict, and the network does not need one.
                slots[0] = self.last_sample.midpoint(sample);
                slots[slots.len() - 1] = sample;
                self.last_sample = sample;
            }
            self.probability = self.network.predict_i16(&window);
        }
        match self.probability {
            0.7.. => Voiced::Clearly,
            0.6.. => Voiced::Faintly,
            _ => Voiced::No,
        }
    }
}
