//! What a mock recogniser "hears": a scripted sentence for each stretch of sound. Times are lengths of audio.

use std::time::Duration;

use antiphon_audio::{FRAME, SampleRate, first_audible};

use crate::mocks::{Interims, State, SttScript};

pub(super) struct Ear {
    rate: SampleRate,
    pub at: Duration,
    /// Where the last final ended.
    pub segment_start: Duration,
    last_sound: Option<Duration>,
    stretches: usize,
    /// Where the last of them began. It may go on after a final, with no more words.
    stretch_began: Duration,
    /// The stretches that no final has covered. The last may still be sounding.
    open: Vec<Stretch>,
}

struct Stretch {
    sentence: String,
    start: Duration,
    end: Duration,
}

pub(super) struct Word {
    pub text: String,
    pub start: Duration,
    pub end: Duration,
}

impl Ear {
    pub fn new(rate: SampleRate) -> Self {
        let (at, segment_start) = (Duration::ZERO, Duration::ZERO);
        Self { rate, at, segment_start, last_sound: None, stretches: 0, stretch_began: at, open: Vec::new() }
    }

    /// The words in a whole recording.
    pub fn transcribe(state: &State, rate: SampleRate, samples: &[i16]) -> String {
        let mut ear = Self::new(rate);
        ear.hear(state, samples);
        sentence(&ear.finalize(state))
    }

    pub fn hear(&mut self, state: &State, samples: &[i16]) {
        state.note(|seen| seen.stt_audio += self.rate.duration(samples.len()));
        let script = state.script.lock().stt.clone();
        for frame in samples.chunks(self.rate.samples(FRAME)) {
            let start = self.at;
            self.at += self.rate.duration(frame.len());
            if first_audible(self.rate, frame).is_some() {
                self.on_sound(&script, start);
            }
        }
    }

    fn on_sound(&mut self, script: &SttScript, start: Duration) {
        if self.last_sound.replace(self.at).is_none_or(|last| start - last >= script.gap) {
            let sentence = script.hears.iter().cycle().nth(self.stretches).cloned().unwrap_or_default();
            (self.stretches, self.stretch_began) = (self.stretches + 1, start);
            self.open.push(Stretch { sentence, start, end: start });
        }
        if let Some(stretch) = self.open.last_mut() {
            stretch.end = self.at;
        }
    }

    pub fn silence(&self) -> Duration {
        self.at - self.last_sound.unwrap_or_default()
    }

    /// From the first sound that no final has covered to the last.
    pub fn sound(&self) -> Duration {
        self.open.first().zip(self.open.last()).map_or(Duration::ZERO, |(first, last)| last.end - first.start)
    }

    pub fn finalize(&mut self, state: &State) -> Vec<Word> {
        let words = self.words(Interims::Whole);
        if let Some(last) = self.last_sound.filter(|&last| last > self.segment_start) {
            let first = self.open.first().map_or(self.stretch_began, |stretch| stretch.start);
            state.note(|seen| seen.stt_heard.push(last - first));
        }
        self.open.clear();
        self.segment_start = self.at;
        words
    }

    pub fn words(&self, shown: Interims) -> Vec<Word> {
        let mut words = Vec::new();
        for Stretch { sentence, start, end } in &self.open {
            let (sentence, count) = match shown {
                Interims::WordEvery(each) => {
                    (sentence.trim_end_matches(['.', '?', '!']), (*end - *start).div_duration_f64(each).ceil() as usize)
                }
                _ => (sentence.as_str(), usize::MAX),
            };
            let said: Vec<_> = sentence.split_whitespace().take(count).collect();
            let time = |index: usize| *start + (*end - *start) * index as u32 / said.len() as u32;
            let timed =
                |(index, &text): (usize, &&str)| Word { text: text.into(), start: time(index), end: time(index + 1) };
            words.extend(said.iter().enumerate().map(timed));
        }
        words
    }
}

pub(super) fn sentence(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

pub(super) fn pcm(bytes: &[u8]) -> Vec<i16> {
    bytes.as_chunks().0.iter().copied().map(i16::from_le_bytes).collect()
}
