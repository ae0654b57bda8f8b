//! The TTS's part of an attempt: phrases out, sound back, and which words each moment of that sound holds.

use std::time::Duration;

use crate::race::{Race, Succession, longest_gap};
use crate::speech::Phrase;
use crate::step::Step;
use crate::word_times::WordTimes;
use crate::words::spoken_share;
use crate::{Action, AttemptId, CeilingAction, ChunkTiming, Interval, Moment, Settings, Sound, VoiceEvent};

/// Stands in for the pace of a phrase whose sound has not all come yet.
const PER_CHARACTER: Duration = Duration::from_millis(60);

#[derive(Clone, Debug)]
struct Chunk {
    phrase: Phrase,
    characters: usize,
    sent: Moment,
    first_sound: Option<Moment>,
    /// Where its sound begins in the reply.
    offset: Duration,
    length: Duration,
    packetizing: Option<Interval>,
    word_times: WordTimes,
}

#[derive(Clone, Debug)]
pub(crate) struct Voicing {
    attempt: AttemptId,
    race: Race,
    raced: bool,
    action: Option<CeilingAction>,
    chunks: Vec<Chunk>,
    /// The chunks whose sound is whole.
    done: usize,
    closed: bool,
    failed: bool,
    last_progress: Moment,
    length: Duration,
    /// Sound that has not been let through the gate.
    held: Vec<Sound>,
}

impl Voicing {
    pub(super) fn new(attempt: AttemptId, step: &Step) -> Self {
        let race = Race::start(&step.settings.tts, &step.tally.tts, 0);
        let action = (race.lane() > 0).then_some(CeilingAction::FailedOver);
        Self {
            attempt,
            race,
            raced: false,
            action,
            chunks: Vec::new(),
            done: 0,
            closed: false,
            failed: false,
            last_progress: Moment::default(),
            length: Duration::ZERO,
            held: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, phrase: Phrase, step: &mut Step) {
        if self.failed {
            return;
        }
        if self.chunks.is_empty() {
            step.tally.tts.requests += 1;
        }
        if self.done == self.chunks.len() {
            self.last_progress = step.now;
        }
        let text = phrase.spoken();
        for &lane in self.race.running() {
            step.act(Action::Speak(self.attempt, lane, text.clone()));
        }
        let (offset, length) = (Duration::ZERO, Duration::ZERO);
        let characters = text.chars().count();
        self.chunks.push(Chunk {
            phrase,
            characters,
            sent: step.now,
            first_sound: None,
            offset,
            length,
            packetizing: None,
            word_times: WordTimes::default(),
        });
    }

    pub(super) fn close(&mut self, step: &mut Step) {
        if !std::mem::replace(&mut self.closed, true) && !self.chunks.is_empty() {
            self.race.running().iter().for_each(|&lane| step.act(Action::EndSpeech(self.attempt, lane)));
        }
    }

    pub(super) fn on_event(&mut self, lane: usize, event: VoiceEvent, step: &mut Step) {
        if !self.race.running().contains(&lane) || self.is_done() {
            return;
        }
        if event == VoiceEvent::Failed {
            return self.fail(lane, step);
        }
        if self.done == self.chunks.len() {
            return;
        }
        if let VoiceEvent::Word { letters, middle } = event {
            return self.chunks[self.done].word_times.add(letters, middle);
        }
        for loser in self.race.settle(lane, &mut step.tally.tts) {
            step.act(Action::StopVoice(self.attempt, loser));
        }
        self.action = self.race.outcome().or(self.action);
        self.last_progress = step.now;
        let VoiceEvent::Sound(sound) = event else {
            self.done += 1;
            return;
        };
        let chunk = &mut self.chunks[self.done];
        if chunk.length.is_zero() {
            chunk.offset = self.length;
        }
        chunk.first_sound.get_or_insert(step.now);
        chunk.length += sound.length;
        self.length += sound.length;
        self.held.push(sound);
    }

    pub(super) fn may_race(&self) -> bool {
        !self.raced && !self.failed && self.done == 0 && !self.chunks.is_empty() && self.first_sound().is_none()
    }

    pub(super) fn race(&mut self, step: &mut Step) {
        self.raced = true;
        if let Some(lane) = self.race.challenge(&step.settings.tts) {
            self.hand_over(lane, step);
        }
    }

    pub(super) fn advance(&mut self, step: &mut Step) {
        if step.is_due(self.timeout(step.settings)) {
            for lane in self.race.running().to_vec() {
                self.fail(lane, step);
            }
        }
    }

    pub(super) fn timeout(&self, settings: &Settings) -> Option<Moment> {
        let hard =
            (!self.failed && self.done < self.chunks.len()).then(|| self.last_progress + settings.tts.timeout)?;
        let began = self.first_sound().filter(|_| self.race.next_challenger(&settings.tts).is_some());
        let runs_dry = began.map(|began| (began + self.length).max(self.last_progress));
        Some(runs_dry.map_or(hard, |dry| hard.min(dry + longest_gap(settings.budget.tts))))
    }

    fn fail(&mut self, lane: usize, step: &mut Step) {
        step.act(Action::StopVoice(self.attempt, lane));
        match self.race.fail(lane) {
            Succession::Nothing => {}
            Succession::RaceAgain => self.raced = false,
            Succession::TakeOver(next) => {
                // The standby says the broken phrase again from its start.
                if let Some(chunk) = self.chunks.get_mut(self.done) {
                    (chunk.length, chunk.word_times) = (Duration::ZERO, WordTimes::default());
                }
                self.action = Some(CeilingAction::FailedOver);
                self.last_progress = step.now;
                self.hand_over(next, step);
            }
            Succession::Exhausted => self.failed = true,
        }
    }

    fn hand_over(&self, lane: usize, step: &mut Step) {
        for chunk in &self.chunks[self.done..] {
            step.act(Action::Speak(self.attempt, lane, chunk.phrase.spoken()));
        }
        if self.closed {
            step.act(Action::EndSpeech(self.attempt, lane));
        }
    }

    pub(crate) fn take_sound(&mut self) -> Vec<Sound> {
        std::mem::take(&mut self.held)
    }

    /// Stamps the chunks that a packet, sent at `at` after one at `previous`, began.
    pub(crate) fn on_played(&mut self, played: Duration, previous: Moment, at: Moment) {
        for chunk in self.chunks.iter_mut().filter(|chunk| chunk.packetizing.is_none() && chunk.offset < played) {
            chunk.packetizing = chunk.first_sound.map(|ready| Interval::new(ready.max(previous), at));
        }
    }

    /// The words in the first `played` of the reply's sound.
    pub(crate) fn heard(&self, played: Duration) -> String {
        self.heard_words(played).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn heard_words(&self, played: Duration) -> impl Iterator<Item = &str> {
        self.chunks.iter().enumerate().filter(|(_, chunk)| !chunk.length.is_zero()).flat_map(move |(index, chunk)| {
            let guess = if index < self.done { Duration::ZERO } else { PER_CHARACTER * chunk.characters as u32 };
            let words = &chunk.phrase.words;
            let into = played.saturating_sub(chunk.offset).min(chunk.length);
            let spoken = words.iter().map(|word| word.spoken.as_str());
            let is_whole = index < self.done && into == chunk.length;
            let timed = chunk.word_times.said(spoken.clone(), into).filter(|_| !is_whole);
            let count = timed.unwrap_or_else(|| spoken_share(spoken, into, chunk.length.max(guess)));
            words[..count].iter().map(|word| word.written.as_str())
        })
    }

    pub(crate) fn length(&self) -> Duration {
        self.length
    }

    pub(crate) fn first_sound(&self) -> Option<Moment> {
        self.chunks.iter().find_map(|chunk| chunk.first_sound)
    }

    /// No more sound will come.
    pub(crate) fn is_done(&self) -> bool {
        self.failed || (self.closed && self.done == self.chunks.len())
    }

    pub(crate) fn ends_in_a_question(&self) -> bool {
        self.chunks.last().and_then(|chunk| chunk.phrase.words.last()).is_some_and(|word| word.written.ends_with('?'))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failed
    }

    pub(super) fn action(&self) -> Option<CeilingAction> {
        self.action
    }

    pub(super) fn lane(&self) -> usize {
        self.race.lane()
    }

    pub(super) fn characters(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.characters).sum()
    }

    pub(super) fn chunks(&self) -> Vec<ChunkTiming> {
        let timing = |chunk: &Chunk| {
            let voicing = Interval::new(chunk.sent, chunk.first_sound?);
            Some(ChunkTiming { characters: chunk.characters, voicing, packetizing: chunk.packetizing })
        };
        self.chunks.iter().filter_map(timing).collect()
    }
}
