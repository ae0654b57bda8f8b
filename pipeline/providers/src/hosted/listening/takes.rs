//! Cuts a call's audio into whole utterances, for the services that transcribe a recording and not a stream.
//!
//! A pause may be only a breath, and half a sentence is heard badly by itself. So each take begins where the utterance
//! did, and its transcript replaces that of the take before.

use std::time::Duration;

use antiphon_audio::SampleRate;

use crate::{SttInput, Transcript};

/// Soft first sounds come before the detector is sure.
const LEAD_IN: Duration = Duration::from_millis(300);
/// Kept between utterances. The detector reports a beginning late.
const KEPT_WHILE_QUIET: Duration = Duration::from_secs(1);
/// What the agent's words are cut short by must be known before a long first sentence ends.
const FIRST_LOOK: Duration = Duration::from_secs(1);
/// A take this long is not sent again: the next begins at its end.
const LONGEST_RESENT: Duration = Duration::from_secs(8);
/// Sound that goes on for this long with no pause is cut there.
const LONGEST: Duration = Duration::from_secs(30);

/// A stretch of audio to be transcribed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Take {
    pub start: Duration,
    pub end: Duration,
    /// It ends at a pause.
    pub is_final: bool,
}

impl Take {
    /// It holds all of `other`, and more.
    pub fn replaces(self, other: Self) -> bool {
        self.start == other.start && self.end > other.end
    }

    /// `None` if its words have been dealt with.
    pub fn transcript(self, text: &str, settled: Duration) -> Option<Transcript> {
        let Self { start, end, is_final } = self;
        (start >= settled).then(|| Transcript { text: text.trim().into(), start, end, is_final })
    }
}

/// Positions are in samples.
pub(crate) struct Takes {
    rate: SampleRate,
    /// The latest audio, which begins at `first`.
    audio: Vec<i16>,
    first: usize,
    /// Where the next take begins, if there is speech for one.
    start: Option<usize>,
    /// No take may begin before this.
    floor: usize,
    speaking: bool,
    /// A take has been made from `start`.
    taken: bool,
    settled: Duration,
}

impl Takes {
    pub fn new(rate: SampleRate) -> Self {
        let (audio, settled) = (Vec::new(), Duration::ZERO);
        Self { rate, audio, first: 0, start: None, floor: 0, speaking: false, taken: false, settled }
    }

    /// Returns a take when it is time for one. Its audio can be read until the next input.
    pub fn push(&mut self, input: &SttInput, wants_first_look: bool) -> Option<Take> {
        match *input {
            SttInput::Audio(ref frame) => {
                self.forget_what_is_past();
                self.audio.extend_from_slice(frame.samples());
                let length = self.rate.duration(self.end() - self.start?);
                let is_due = wants_first_look && !self.taken && length >= LEAD_IN + FIRST_LOOK;
                (self.speaking && (is_due || length >= LONGEST)).then(|| self.take(length >= LONGEST))
            }
            SttInput::SpeechBegan(position) => {
                let wanted = self.rate.samples(position.saturating_sub(LEAD_IN));
                self.start.get_or_insert(wanted.max(self.floor).clamp(self.first, self.end()));
                self.speaking = true;
                None
            }
            SttInput::Finalize => {
                self.speaking = false;
                Some(self.take(true))
            }
            SttInput::Settled(position) => {
                self.floor = self.floor.max(self.rate.samples(position));
                self.settled = self.settled.max(self.rate.duration(self.rate.samples(position)));
                (self.start, self.speaking, self.taken) = (None, false, false);
                None
            }
            SttInput::Hint(_) => None,
        }
    }

    pub fn settled(&self) -> Duration {
        self.settled
    }

    /// While the caller speaks, the take that a pause would make now.
    pub fn growing(&self) -> Option<Take> {
        self.start.filter(|_| self.speaking).map(|start| self.since(start, false))
    }

    pub fn samples(&self, take: Take) -> &[i16] {
        // A length in nanoseconds is rounded down, and so would lose a sample on its way back.
        let index = |position: Duration| self.rate.samples(position + Duration::from_nanos(1)) - self.first;
        &self.audio[index(take.start)..index(take.end)]
    }

    fn end(&self) -> usize {
        self.first + self.audio.len()
    }

    fn since(&self, start: usize, is_final: bool) -> Take {
        Take { start: self.rate.duration(start), end: self.rate.duration(self.end()), is_final }
    }

    fn take(&mut self, is_final: bool) -> Take {
        let take = self.since(self.start.unwrap_or(self.end()), is_final);
        self.taken = self.start.is_some();
        if is_final && take.end - take.start >= LONGEST_RESENT {
            (self.floor, self.start) = (self.end(), self.speaking.then(|| self.end()));
        }
        take
    }

    /// It works a second at a time, since the rest has to be moved.
    fn forget_what_is_past(&mut self) {
        let second = self.rate.samples(KEPT_WHILE_QUIET);
        let wanted = self.start.unwrap_or(self.end().saturating_sub(second));
        if wanted >= self.first + second {
            self.audio.drain(..wanted - self.first);
            self.first = wanted;
        }
    }
}
