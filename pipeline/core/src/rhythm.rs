//! Tells a number that is being read out by its beat, since a recogniser may take "five, nine, two" for "bye, bye".

use std::time::Duration;

/// A shorter gap is a consonant's.
const BETWEEN_BEATS: Duration = Duration::from_millis(70);
const LONGEST_BEAT: Duration = Duration::from_millis(900);
/// A sentence has gaps too, but comes quicker than this for each.
const LEAST_PACE: Duration = Duration::from_millis(300);
/// From a first group to one short of a phone number.
const DICTATED: std::ops::Range<u32> = 3..10;

/// The stretches of sound in a turn, by their positions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rhythm {
    beats: u32,
    beat_began: Duration,
    last_sound: Option<Duration>,
    longest: Duration,
}

impl Rhythm {
    pub(crate) fn on_speech(&mut self, at: Duration) {
        if self.last_sound.is_none_or(|last| at >= last + BETWEEN_BEATS) {
            (self.beats, self.beat_began) = (self.beats + 1, at);
        }
    }

    pub(crate) fn on_pause(&mut self, at: Duration) {
        self.last_sound = Some(at);
        self.longest = self.longest.max(at.saturating_sub(self.beat_began));
    }

    /// Whether `text`, which took `spoken` to say, came one word to a beat.
    pub(crate) fn is_dictation(&self, text: &str, spoken: Duration) -> bool {
        let words = text.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).count();
        DICTATED.contains(&self.beats)
            && self.longest <= LONGEST_BEAT
            && spoken >= LEAST_PACE * self.beats
            && !text.is_empty()
            && words <= self.beats as usize
    }
}
