//! Keeps a call's unsettled audio, and cuts it into the stretches that get transcribed.

use std::time::Duration;

use antiphon_audio::SampleRate;

use super::guard::energy;

const RATE: SampleRate = SampleRate::WIDE;
/// Soft onsets come before the detector hears speech.
const PRE_ROLL: Duration = Duration::from_millis(250);
/// Kept between utterances, since news of speech comes after its audio.
const KEPT: Duration = Duration::from_secs(2);
/// A segment is cut at this length, where the seconds before it are quietest.
const LONGEST: Duration = Duration::from_secs(25);
/// A segment this long ends at the next real pause, to keep the final quick.
const LONG: Duration = Duration::from_secs(10);
const REAL_PAUSE: Duration = Duration::from_millis(200);
/// A pause this long ends a segment of any length.
const LONG_PAUSE: Duration = Duration::from_secs(3);

/// Audio to transcribe.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub start: Duration,
    pub end: Duration,
    /// At 16 kHz.
    pub audio: Vec<i16>,
}

/// The audio of one call.
#[derive(Default)]
pub struct Utterance {
    audio: Vec<i16>,
    /// How many samples came before `audio`.
    dropped: usize,
    heard: Duration,
    /// Nothing may start before this.
    floor: Duration,
    /// Where the open segment starts.
    start: Option<Duration>,
    /// Where the caller paused, unless speech has begun since.
    paused: Option<Duration>,
    /// Each place in the open segment where speech began.
    onsets: Vec<Duration>,
}

impl Utterance {
    /// Where the open segment starts.
    pub fn start(&self) -> Option<Duration> {
        self.start
    }

    /// The position of the last sample.
    pub fn heard(&self) -> Duration {
        self.heard
    }

    /// Whether there is speech that no pause has followed yet.
    pub fn is_speaking(&self) -> bool {
        self.start.is_some() && self.paused.is_none()
    }

    /// Takes the next `length` of audio. Gives a segment that grew too long and was cut.
    pub fn push(&mut self, audio: &[i16], length: Duration) -> Option<Stretch> {
        self.audio.extend_from_slice(audio);
        self.heard += length;
        if let Some(paused) = self.paused.filter(|&paused| self.heard >= paused + LONG_PAUSE) {
            self.close(paused);
        }
        let needed = self.index(self.start.unwrap_or(self.heard).min(self.heard.saturating_sub(KEPT)));
        if needed >= RATE.samples(KEPT) {
            self.audio.drain(..needed);
            self.dropped += needed;
        }
        let start = self.start.filter(|&start| self.is_speaking() && self.heard >= start + LONGEST)?;
        let step = Duration::from_millis(50);
        let loudness = |&at: &Duration| energy(&self.audio[self.index(at - step)..self.index(at + step)]) as u64;
        let cut = (4..100).map(|back| self.heard - step * back).min_by_key(loudness)?;
        self.close(cut);
        self.start = Some(cut);
        Some(self.stretch(start, cut))
    }

    /// Speech began, or went on, at `at`.
    pub fn begin(&mut self, at: Duration) {
        let at = at.min(self.heard);
        if let (Some(start), Some(paused)) = (self.start, self.paused.take())
            && paused >= start + LONG
            && at >= paused + REAL_PAUSE
        {
            self.close(paused);
        }
        self.start.get_or_insert(at.saturating_sub(PRE_ROLL).max(self.floor).max(RATE.duration(self.dropped)));
        if self.onsets.last() < Some(&at) {
            self.onsets.push(at);
        }
    }

    /// The caller has paused. Gives what the final must cover.
    pub fn pause(&mut self) -> Stretch {
        self.paused = self.start.map(|_| self.heard);
        self.so_far()
    }

    /// The open segment, or no audio if there is none.
    pub fn so_far(&self) -> Stretch {
        self.stretch(self.start.unwrap_or(self.heard), self.heard)
    }

    /// Forgets the speech before `at`.
    pub fn settle(&mut self, at: Duration) {
        let at = at.min(self.heard);
        self.floor = self.floor.max(at);
        if self.start.is_none_or(|start| start >= at) {
            return;
        }
        let spoken_over = self.onsets.last().is_none_or(|&onset| onset < at);
        self.onsets.retain(|&onset| onset >= at);
        match (spoken_over, self.paused) {
            (true, Some(paused)) if paused <= at + REAL_PAUSE => self.close(at),
            _ => self.start = Some(at),
        }
    }

    fn close(&mut self, at: Duration) {
        (self.floor, self.start, self.paused) = (self.floor.max(at), None, None);
        self.onsets.clear();
    }

    fn index(&self, at: Duration) -> usize {
        RATE.samples(at).saturating_sub(self.dropped).min(self.audio.len())
    }

    fn stretch(&self, start: Duration, end: Duration) -> Stretch {
        Stretch { start, end, audio: self.audio[self.index(start)..self.index(end)].to_vec() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    fn hear(utterance: &mut Utterance, length: u64, level: i16) -> Vec<Stretch> {
        (0..length / 20).filter_map(|_| utterance.push(&[level; 320], ms(20))).collect()
    }

    #[test]
    fn an_utterance_keeps_its_start_across_pauses_until_it_is_settled() {
        let mut utterance = Utterance::default();
        hear(&mut utterance, 9_040, 0);
        for end in [9_540, 10_040] {
            utterance.begin(utterance.heard() - ms(40));
            hear(&mut utterance, 500, 900);
            let stretch = utterance.pause();
            assert_eq!((stretch.start, stretch.end), (ms(8_750), ms(end)));
            assert_eq!(stretch.audio.len(), RATE.samples(stretch.end - stretch.start));
        }
        utterance.settle(ms(10_040));
        assert!(utterance.pause().audio.is_empty());
        hear(&mut utterance, 100, 900);
        utterance.begin(ms(10_100));
        assert_eq!(utterance.pause().start, ms(10_040));
    }

    #[test]
    fn endless_speech_is_cut_where_it_is_quietest() {
        let mut utterance = Utterance::default();
        utterance.begin(ms(0));
        let cuts = [(22_000, 900), (100, 0), (4_000, 900)].map(|(length, level)| hear(&mut utterance, length, level));
        assert_eq!(cuts.concat().iter().map(|cut| (cut.start, cut.end)).collect::<Vec<_>>(), [(ms(0), ms(22_050))]);
        assert_eq!(utterance.pause().start, ms(22_050));
    }

    #[test]
    fn in_any_order_memory_is_bounded_and_nothing_starts_before_what_was_settled() {
        for seed in 0..20 {
            let (mut random, mut utterance, mut settled) =
                (fastrand::Rng::with_seed(seed), Utterance::default(), ms(0));
            for _ in 0..100 {
                let lately = utterance.heard().saturating_sub(ms(random.u64(..5_000)));
                let stretches = match random.u8(..8) {
                    0 | 1 => vec![utterance.pause()],
                    2 | 3 => {
                        utterance.begin(lately + ms(random.u64(..100)));
                        vec![]
                    }
                    4 => {
                        utterance.settle(lately);
                        settled = settled.max(lately);
                        vec![]
                    }
                    _ => hear(&mut utterance, random.u64(..12_000), 900),
                };
                for Stretch { start, end, audio } in stretches {
                    assert!(settled <= start && start <= end && audio.len() <= RATE.samples(ms(28_000)), "seed {seed}");
                }
                assert!(utterance.audio.len() <= RATE.samples(ms(31_000)), "seed {seed}");
            }
        }
    }
}
