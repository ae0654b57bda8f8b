//! How far a voice has trailed off. People end a turn more softly than they break off inside one.

/// About one syllable, in blocks of 10 ms.
const LAST_BLOCKS: usize = 25;

/// The loudness of one turn's speech. Silence is left out, so a click or a breath after a loud word is no fade.
#[derive(Default)]
pub(crate) struct Fade {
    latest: [f32; LAST_BLOCKS],
    next: usize,
    loudest: f32,
}

impl Fade {
    pub(crate) fn hear(&mut self, power: f32) {
        self.latest[self.next] = power;
        self.next = (self.next + 1) % LAST_BLOCKS;
        self.loudest = self.loudest.max(power);
    }

    /// From the turn's loudest block down to the last syllable's.
    pub(crate) fn decibels(&self) -> f32 {
        10.0 * (self.loudest.max(1.0) / self.latest.iter().copied().fold(1.0, f32::max)).log10()
    }
}
