//! One try at a reply, from one transcript: the LLM writes it and the TTS voices it, both at once.

mod voicing;
mod writing;

use std::time::Duration;

pub(crate) use voicing::Voicing;
use writing::Text;
pub(crate) use writing::{Leave, Question, Writing};

use crate::speech::{Phrase, Phraser};
use crate::step::{Step, Tally};
use crate::{
    Action, AttemptId, CeilingAction, Interval, Loss, LostAttempt, Moment, Settings, Stage, StageTiming, TurnId,
    VoiceEvent, Winner, WriterEvent,
};

#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub(crate) id: AttemptId,
    /// The caller's words that it answers.
    pub(crate) text: String,
    pub(crate) started: Moment,
    pub(crate) writing: Writing,
    pub(crate) voicing: Voicing,
    phraser: Phraser,
    words_in_hand: WordsInHand,
    committed: bool,
}

/// The first half of the `tts` ceiling's action: no longer waiting for a whole first phrase.
#[derive(Clone, Debug, PartialEq)]
enum WordsInHand {
    NotYet,
    Wanted,
    Sent(Moment),
    Unwanted,
}

impl Attempt {
    pub(crate) fn start(question: Question, text: String, place: usize, step: &mut Step) -> Self {
        let id = AttemptId(step.next_id());
        Self::new(id, text, Writing::start(question, id, place, step), step)
    }

    /// Voices a text that is known already.
    pub(crate) fn recite(turn: TurnId, phrases: Vec<Phrase>, step: &mut Step) -> Self {
        let id = AttemptId(step.next_id());
        let mut attempt = Self::new(id, String::new(), Writing::given(turn, id, step), step);
        phrases.into_iter().for_each(|phrase| attempt.voicing.add(phrase, step));
        attempt
    }

    fn new(id: AttemptId, text: String, writing: Writing, step: &Step) -> Self {
        Self {
            id,
            text,
            started: step.now,
            writing,
            voicing: Voicing::new(id, step),
            phraser: Phraser::default(),
            words_in_hand: WordsInHand::NotYet,
            committed: false,
        }
    }

    /// It has been let write, so it stands whatever the caller does next.
    pub(crate) fn has_written(&self) -> bool {
        self.writing.leave == Leave::Given
    }

    pub(crate) fn commit(&mut self, step: &mut Step) {
        if !std::mem::replace(&mut self.committed, true) {
            step.act(Action::Commit(self.id));
        }
    }

    pub(crate) fn on_writer(&mut self, lane: usize, event: WriterEvent, step: &mut Step) {
        let was_open = self.writing.is_open();
        let turns_to_a_tool = matches!(event, WriterEvent::Working(_) | WriterEvent::WantsToWrite);
        let phrases = match self.writing.on_event(lane, event, step) {
            Some(Text::Diction(diction)) => return self.phraser.set_diction(diction),
            Some(Text::Token(token)) => self.phraser.push(&token),
            Some(Text::Sentences(text)) => [self.phraser.finish(), self.phraser.diction().sentences(&text)].concat(),
            // "Let me look" must not wait for the tool.
            None if turns_to_a_tool && was_open && lane == self.writing.lane() => self.phraser.finish(),
            None => Vec::new(),
        };
        phrases.into_iter().for_each(|phrase| self.voicing.add(phrase, step));
        if was_open && self.writing.is_whole() {
            self.phraser.finish().into_iter().for_each(|phrase| self.voicing.add(phrase, step));
        }
    }

    pub(crate) fn on_voice(&mut self, lane: usize, event: VoiceEvent, step: &mut Step) {
        self.voicing.on_event(lane, event, step);
    }

    /// Acts on whatever is due.
    pub(crate) fn advance(&mut self, step: &mut Step) {
        self.writing.advance(step);
        if step.is_due(self.words_in_hand_deadline(step.settings)) {
            // On one CPU, voicing a fragment would only hold up the tokens that are late.
            let competes = step.settings.llm.is_embedded(self.writing.lane())
                && step.settings.tts.is_embedded(self.voicing.lane());
            self.words_in_hand = if competes { WordsInHand::Unwanted } else { WordsInHand::Wanted };
        }
        if self.words_in_hand == WordsInHand::Wanted {
            if !self.voicing.is_empty() {
                self.words_in_hand = WordsInHand::Sent(step.now);
            } else if let Some(phrase) = self.phraser.words_in_hand() {
                self.voicing.add(phrase, step);
                self.words_in_hand = WordsInHand::Sent(step.now);
            }
        }
        if step.is_due(self.race_deadline(step.settings, step.tally)) {
            self.voicing.race(step);
        }
        self.voicing.advance(step);
        if !self.writing.is_open() {
            self.voicing.close(step);
        }
    }

    pub(crate) fn next_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        let deadlines = [
            self.writing.next_deadline(settings, tally),
            self.words_in_hand_deadline(settings),
            self.race_deadline(settings, tally),
            self.voicing.timeout(settings),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn words_in_hand_deadline(&self, settings: &Settings) -> Option<Moment> {
        let waiting = self.words_in_hand == WordsInHand::NotYet && self.voicing.is_empty() && self.writing.is_open();
        self.writing.first_token.filter(|_| waiting).map(|first| first + settings.budget.tts)
    }

    /// A TTS that got its text late is given a whole ceiling of its own before it is raced.
    fn race_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        let from = match self.words_in_hand {
            WordsInHand::Sent(at) => at,
            _ => self.writing.first_token?,
        };
        self.voicing.may_race().then(|| from + tally.tts.patience(settings.budget.tts))
    }

    pub(crate) fn only_presses_keys(&self) -> bool {
        self.writing.is_whole() && self.writing.keys.is_some() && self.voicing.is_empty()
    }

    /// The stage that kept the reply from being whole. A reply with nothing to say has failed too.
    pub(crate) fn failure(&self) -> Option<Stage> {
        if self.only_presses_keys() {
            None
        } else if self.voicing.has_failed() {
            Some(Stage::Tts)
        } else if self.writing.has_failed() || (self.writing.is_whole() && self.voicing.is_empty()) {
            Some(Stage::Ttft)
        } else {
            (self.voicing.is_done() && self.voicing.first_sound().is_none()).then_some(Stage::Tts)
        }
    }

    /// Its `dispatch`, `ttft` and `tts` stages. One that never ended is shown up to `now`.
    pub(crate) fn stages(&self, now: Moment) -> [StageTiming; 3] {
        let [dispatch, mut ttft] = self.writing.stages(self.started, now);
        let hurried = matches!(self.words_in_hand, WordsInHand::Sent(_)).then_some(CeilingAction::SentWordsInHand);
        let end = self.voicing.first_sound().unwrap_or(now);
        let mut tts = StageTiming {
            interval: self.writing.first_token.map(|first| Interval::new(first, end)),
            action: self.voicing.action().filter(|_| !self.voicing.is_empty()).or(hurried),
            lane: self.voicing.lane(),
        };
        match self.failure() {
            Some(Stage::Ttft) => ttft.action = Some(CeilingAction::Failed),
            Some(_) => tts.action = Some(CeilingAction::Failed),
            None => {}
        }
        [dispatch, ttft, tts]
    }

    pub(crate) fn as_winner(&self, paused: Moment, committed: Moment) -> Winner {
        let speculative = self.started < committed;
        let worked_until = self.voicing.first_sound().map_or(committed, |ready| ready.min(committed));
        Winner {
            id: self.id,
            speculative,
            saved: if speculative { worked_until - paused } else { Duration::ZERO },
            stream: self.writing.stream(self.started),
            tokens: self.writing.tokens,
            chunks: self.voicing.chunks(),
        }
    }

    pub(crate) fn lose(self, loss: Loss, step: &mut Step) -> LostAttempt {
        step.act(Action::Drop(self.id));
        LostAttempt {
            id: self.id,
            interval: Interval::new(self.started, step.now),
            loss,
            tokens: self.writing.tokens,
            characters: self.voicing.characters(),
        }
    }
}
