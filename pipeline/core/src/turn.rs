//! The caller's side of a turn: what they have said so far, and the attempts to answer it.

use std::time::Duration;

use crate::attempt::Attempt;
use crate::endpoint::{Endpoint, Finalizing, wait_when_finished};
use crate::hearing::{Coverage, Hearing};
use crate::playback::StoredPlayback;
use crate::rhythm::Rhythm;
use crate::step::Step;
use crate::words::{Reading, without_inventions};
use crate::{
    Action, Budget, CeilingAction, Fit, Input, Interval, Loss, LostAttempt, Mark, Moment, Notice, Segment, Stage,
    StageTiming, Timing, TurnId, Unasked,
};

/// Further keys in one turn are ignored.
const MOST_KEYS: usize = 64;
/// "Yes" may go on as "yes, but not Tuesday".
const SILENCE_BEFORE_A_WRITE: Duration = Duration::from_millis(700);

/// What ended the caller's latest input.
#[derive(Clone, Debug, PartialEq)]
enum Latest {
    Speech,
    Key,
    Message,
    FailedTransfer,
}

#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub(crate) id: TurnId,
    pub(crate) began: Moment,
    /// The first and the latest speech sample that is known.
    speech: Option<(Duration, Duration)>,
    speaking: bool,
    rhythm: Rhythm,
    /// The decibels by which the voice had trailed off at the latest pause, if that is known.
    pub(crate) fade: Option<f32>,
    latest: Latest,
    hearing: Hearing,
    /// Typed words, and the first half of a joined turn.
    earlier: String,
    pub(crate) text: String,
    /// The position up to which the audio had been heard when the text last changed.
    last_word: Duration,
    /// It was ended for the caller, since the sound would not stop.
    pub(crate) was_ended: bool,
    pub(crate) keys: String,
    fit: Fit,
    /// `None` while the caller is speaking.
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) attempt: Option<Attempt>,
    pub(crate) lost: Vec<LostAttempt>,
    /// The place in the lineup at which attempts start. It moves on when a reply breaks off unheard.
    pub(crate) writer: usize,
    pub(crate) acknowledgement: Option<StoredPlayback>,
}

impl Turn {
    pub(crate) fn open(began: Moment, step: &mut Step) -> Self {
        Self {
            id: step.open_turn(),
            began,
            speech: None,
            speaking: false,
            rhythm: Rhythm::default(),
            fade: None,
            latest: Latest::Speech,
            hearing: Hearing::default(),
            earlier: String::new(),
            text: String::new(),
            last_word: Duration::ZERO,
            was_ended: false,
            keys: String::new(),
            fit: Fit::Unknown,
            endpoint: None,
            attempt: None,
            lost: Vec::new(),
            writer: 0,
            acknowledgement: None,
        }
    }

    pub(crate) fn on_speech(&mut self, mark: Mark, step: &mut Step) {
        self.go_on(Latest::Speech, step);
        (self.speaking, self.fade) = (true, None);
        self.rhythm.on_speech(mark.position);
        self.speech = Some((self.speech.map_or(mark.position, |(first, _)| first), mark.position));
    }

    pub(crate) fn on_pause(&mut self, mark: Mark, step: &mut Step) {
        if let Some((_, last)) = self.speech.as_mut().filter(|_| self.speaking) {
            (*last, self.speaking) = (mark.position, false);
            self.rhythm.on_pause(mark.position);
            self.endpoint = Some(Endpoint::new(mark.at, Some(Finalizing::start(step)), step));
            self.reread(step);
        }
    }

    pub(crate) fn on_key(&mut self, key: char, step: &mut Step) {
        if self.keys.len() < MOST_KEYS {
            self.keys.push(key);
            self.end_input(Latest::Key, step);
            self.weigh(step);
        }
    }

    pub(crate) fn on_message(&mut self, message: &str, step: &mut Step) {
        self.earlier = join(&self.earlier, message);
        self.end_input(Latest::Message, step);
        self.reread(step);
    }

    pub(crate) fn on_failed_transfer(&mut self, step: &mut Step) {
        self.end_input(Latest::FailedTransfer, step);
    }

    pub(crate) fn on_fit(&mut self, fit: Fit) {
        self.fit = fit;
    }

    pub(crate) fn on_transcript(&mut self, lane: usize, segment: Segment, step: &mut Step) {
        if self.speech.is_some_and(|(first, _)| segment.end > first) {
            self.hearing.add(lane, segment, self.last_position());
            self.reread(step);
        }
    }

    /// Makes this the second half of `first`, whose reply had hardly begun.
    pub(crate) fn join_after(&mut self, first: Turn, step: &mut Step) {
        step.notify(Notice::Discarded(self.id));
        (self.id, self.began) = (first.id, first.began);
        self.earlier = join(&first.text, &self.earlier);
        self.keys.insert_str(0, &first.keys);
        self.lost.splice(0..0, first.lost);
        self.reread(step);
    }

    pub(crate) fn lose_attempt(&mut self, loss: Loss, step: &mut Step) {
        self.lost.extend(self.attempt.take().map(|attempt| attempt.lose(loss, step)));
    }

    fn end_input(&mut self, input: Latest, step: &mut Step) {
        let finalizing = self.endpoint.take().and_then(|endpoint| endpoint.finalizing);
        self.go_on(input, step);
        if !self.speaking {
            self.endpoint = Some(Endpoint::new(step.now, finalizing, step));
        }
    }

    /// New input takes back the commit, and everything that was built on it. A reply that tells of a write is kept
    /// until there are new words, since a cough must not lose it.
    fn go_on(&mut self, input: Latest, step: &mut Step) {
        self.latest = input;
        self.endpoint = None;
        if !self.has_written() {
            self.lose_attempt(Loss::CallerWentOn, step);
        }
        self.stop_acknowledgement(step);
    }

    pub(crate) fn stop_acknowledgement(&mut self, step: &mut Step) {
        if self.acknowledgement.take().is_some_and(|line| !line.playback.finished) {
            step.act(Action::Clear);
        }
    }

    fn reread(&mut self, step: &mut Step) {
        let text = join(&self.earlier, &without_inventions(&self.hearing.text(), self.spoken()));
        if text != self.text {
            step.notify(Notice::CallerWords(self.id, text.clone()));
            (self.text, self.last_word) = (text, self.hearing.end());
            self.weigh(step);
        }
    }

    fn weigh(&mut self, step: &mut Step) {
        self.fit = Fit::Unknown;
        step.act(Action::Weigh(self.input()));
    }

    pub(crate) fn input(&self) -> Input {
        let unasked = (self.latest == Latest::FailedTransfer).then_some(Unasked::FailedTransfer);
        Input { words: self.text.clone(), keys: self.keys.clone(), unasked }
    }

    pub(crate) fn has_written(&self) -> bool {
        self.attempt.as_ref().is_some_and(Attempt::has_written)
    }

    /// When the attempt that is waiting to write may do so, if the caller adds nothing.
    pub(crate) fn write_deadline(&self) -> Option<Moment> {
        let waiting = self.attempt.as_ref().is_some_and(|attempt| attempt.writing.wants_to_write());
        let endpoint = self.endpoint.as_ref().filter(|_| waiting && self.coverage() == Coverage::Final)?;
        let silence = if self.latest == Latest::Speech { SILENCE_BEFORE_A_WRITE } else { Duration::ZERO };
        endpoint.committed.map(|committed| committed.max(endpoint.last + silence))
    }

    /// How long the caller has been speaking, short pauses included.
    pub(crate) fn spoken(&self) -> Duration {
        self.speech.map_or(Duration::ZERO, |(first, last)| {
            (if self.speaking { last.max(self.hearing.end()) } else { last }).saturating_sub(first)
        })
    }

    /// How much sound the recogniser has heard since its last new word.
    pub(crate) fn wordless(&self) -> Duration {
        self.speech.map_or(Duration::ZERO, |(first, _)| self.hearing.end().saturating_sub(self.last_word.max(first)))
    }

    pub(crate) fn last_position(&self) -> Option<Duration> {
        self.speech.filter(|_| !self.speaking).map(|(_, last)| last)
    }

    /// Tells the recogniser that this turn's audio is dealt with.
    pub(crate) fn settle(&self, step: &mut Step) {
        if let Some((_, last)) = self.speech {
            step.act(Action::Settle(last));
        }
    }

    pub(crate) fn coverage(&self) -> Coverage {
        if self.speech.is_none() { Coverage::Final } else { self.hearing.coverage(self.last_position()) }
    }

    pub(crate) fn finalizing(&self) -> Option<&Finalizing> {
        self.endpoint.as_ref()?.finalizing.as_ref()
    }

    /// No better transcript is on its way.
    pub(crate) fn is_transcribed(&self) -> bool {
        self.coverage() == Coverage::Final || self.finalizing().is_some_and(|stt| stt.timed_out)
    }

    /// A reply to the present text may be played.
    pub(crate) fn is_accounted_for(&self) -> bool {
        self.is_transcribed() || self.coverage() == Coverage::Partial
    }

    pub(crate) fn is_stable_and_finished(&self) -> bool {
        self.hearing.is_stable() && Reading::of(&self.text) == Reading::Finished
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.keys.is_empty() && self.latest != Latest::FailedTransfer
    }

    /// It holds more than speech, so it cannot be a noise or a murmur.
    pub(crate) fn is_deliberate(&self) -> bool {
        !self.keys.is_empty() || !self.earlier.is_empty()
    }

    /// `None` for a message, a `#` or the last key that is expected, which end the turn by themselves.
    pub(crate) fn reading(&self) -> Option<Reading> {
        match self.latest {
            Latest::Message | Latest::FailedTransfer => None,
            Latest::Key => {
                (!self.keys.ends_with('#') && self.fit != Fit::Complete).then_some(Reading::UnfinishedDigits)
            }
            // A transcript that is behind always looks unfinished.
            Latest::Speech if !self.is_accounted_for() => Some(Reading::Unsure),
            Latest::Speech => Some(match (self.fit, Reading::of(&self.text)) {
                (Fit::Unfinished, _) => Reading::UnfinishedDigits,
                // "Tuesday at three, or" is not whole, whatever was asked.
                (Fit::Complete, Reading::Unsure | Reading::UnfinishedDigits) => Reading::Finished,
                (Fit::Unknown, _) if self.rhythm.is_dictation(&self.text, self.spoken()) => Reading::UnfinishedDigits,
                (_, reading) => reading,
            }),
        }
    }

    /// The caller's input as the LLM is told it.
    pub(crate) fn message(&self) -> String {
        match self.latest {
            Latest::FailedTransfer => "(the transfer failed)".to_owned(),
            _ if self.keys.is_empty() => self.text.clone(),
            _ => join(&self.text, &format!("(keypad: {})", self.keys)),
        }
    }

    pub(crate) fn advance_endpoint(&mut self, habit: Duration, step: &mut Step) {
        let (coverage, lane) = (self.coverage(), self.hearing.lane());
        if let Some(finalizing) = self.endpoint.as_mut().and_then(|endpoint| endpoint.finalizing.as_mut()) {
            finalizing.advance(coverage, lane, step);
        }
        let (reading, budget) = (self.reading(), &step.settings.budget);
        // A whole answer to the open step is whole however it sounded.
        let when_finished = wait_when_finished(self.fade.filter(|_| self.fit != Fit::Complete), habit, budget);
        if let Some(endpoint) = &mut self.endpoint {
            endpoint.weigh(reading, when_finished, step);
        }
    }

    /// The stamps up to `now`, before any sound of the reply has left.
    pub(crate) fn timing(&self, now: Moment, budget: &Budget) -> Timing {
        let [vad, stt] = self.endpoint.as_ref().map(|endpoint| endpoint.stages(now)).unwrap_or_default();
        let [dispatch, ttft, tts] = self.attempt.as_ref().map(|attempt| attempt.stages(now)).unwrap_or_default();
        let mut stages = [vad, stt, dispatch, ttft, tts, StageTiming::default()];
        for (stage, timing) in Stage::ALL.into_iter().zip(&mut stages).skip(1) {
            let over = timing.interval.is_some_and(|interval| interval.duration() > budget.ceiling(stage));
            timing.action = timing.action.or(over.then_some(CeilingAction::Recorded));
        }
        let last = self.endpoint.as_ref().map_or(now, |endpoint| endpoint.last);
        let acknowledgement = self.acknowledgement.as_ref().and_then(|line| line.playback.sent);
        Timing {
            speech: Interval::new(self.began.min(last), last),
            last_position: self.last_position().filter(|_| self.latest == Latest::Speech),
            first_sound: acknowledgement.map(|sent| sent.start),
            answer: None,
            acknowledgement,
            stages,
            winner: None,
            clip: None,
            lost: self.lost.clone(),
        }
    }
}

pub(crate) fn join(first: &str, second: &str) -> String {
    format!("{first} {second}").trim().to_owned()
}
