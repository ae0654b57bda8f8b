//! The agent's side of a turn, from the moment that it passes the gate: what is playing, and what has been heard.

use std::time::Duration;

use crate::attempt::{Attempt, Question};
use crate::playback::{Packet, Playback, StoredPlayback};
use crate::speech::Phrase;
use crate::step::{Step, Tally};
use crate::turn::{Turn, join};
use crate::{
    Action, AttemptId, BargeIn, CeilingAction, HangUpCause, Input, Interval, Loss, Moment, Notice, Said, Sequel,
    Settings, Source, Stage, StageTiming, Stored, Timing, TurnId, TurnReport, Unasked,
};

/// A "yes" this close to the end of a question is its answer.
const QUESTION_TAIL: Duration = Duration::from_millis(700);
/// A reply that is stopped this close to its end has had all its words heard.
const LAST_BREATH: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    id: TurnId,
    /// `None` for a prompt. What the agent says unasked has an empty one, which only holds the attempt.
    pub(crate) turn: Option<Turn>,
    /// The sound of the turn's attempt. `None` when the reply is only a stored line.
    answer: Option<Playback>,
    answer_ended: bool,
    /// A prompt, or the apology that stands in for or follows a broken answer.
    stored: Option<StoredPlayback>,
    /// The stages as they stood at the gate.
    timing: Option<Timing>,
    /// How many words the last notice held.
    words_noticed: usize,
    pub(crate) barge_ins: Vec<BargeIn>,
    pub(crate) then_hang_up: Option<HangUpCause>,
    /// The transfer that follows the last apology, or a remark.
    pub(crate) then: Option<Sequel>,
    pub(crate) unasked: Option<Unasked>,
    /// It is the greeting, or what stands in its place.
    pub(crate) opens: bool,
    /// Nothing that the caller does stops it. What they say meanwhile is answered after it.
    pub(crate) in_full: bool,
    /// It will be said again, so what it led to does not count.
    pub(crate) taken_back: bool,
    /// What was said by whoever picked up, if this is the first thing that they hear.
    pub(crate) greeted_with: String,
}

impl Reply {
    pub(crate) fn prompt(line: Stored, step: &mut Step) -> Option<Self> {
        let stored = StoredPlayback::start(line, step)?;
        let id = step.open_turn();
        Some(Self { stored: Some(stored), ..Self::new(id, None, None) })
    }

    /// Says a text that nobody asked for.
    pub(crate) fn remark(phrases: Vec<Phrase>, step: &mut Step) -> Self {
        let turn = Turn::open(step.now, step);
        Self::without_a_gate(Attempt::recite(turn.id, phrases, step), turn, step)
    }

    /// Has a reply written that answers nobody.
    pub(crate) fn unasked(why: Unasked, conversation: Vec<Said>, step: &mut Step) -> Self {
        let turn = Turn::open(step.now, step);
        let question =
            Question { turn: turn.id, conversation, input: Input { unasked: Some(why), ..Input::default() } };
        let attempt = Attempt::start(question, String::new(), 0, step);
        Self { unasked: Some(why), ..Self::without_a_gate(attempt, turn, step) }
    }

    fn without_a_gate(mut attempt: Attempt, mut turn: Turn, step: &mut Step) -> Self {
        attempt.commit(step);
        turn.attempt = Some(attempt);
        Self { answer: Some(Playback::new(step)), ..Self::new(turn.id, Some(turn), None) }
    }

    /// Plays the turn's attempt.
    pub(crate) fn answer(turn: Turn, step: &mut Step) -> Self {
        let timing = turn.timing(step.now, &step.settings.budget);
        Self { answer: Some(Playback::new(step)), ..Self::new(turn.id, Some(turn), Some(timing)) }
    }

    /// Plays a stored line in place of an answer.
    pub(crate) fn fallback(mut turn: Turn, line: Stored, step: &mut Step) -> Self {
        let mut timing = turn.timing(step.now, &step.settings.budget);
        turn.lose_attempt(Loss::Failed, step);
        timing.lost.clone_from(&turn.lost);
        Self { stored: StoredPlayback::start(line, step), ..Self::new(turn.id, Some(turn), Some(timing)) }
    }

    pub(crate) fn played_in_full(self) -> Self {
        Self { in_full: true, ..self }
    }

    fn new(id: TurnId, turn: Option<Turn>, timing: Option<Timing>) -> Self {
        let (words_noticed, barge_ins) = (0, Vec::new());
        Self {
            id,
            turn,
            answer: None,
            answer_ended: false,
            stored: None,
            timing,
            words_noticed,
            barge_ins,
            then_hang_up: None,
            then: None,
            unasked: None,
            opens: false,
            taken_back: false,
            in_full: false,
            greeted_with: String::new(),
        }
    }

    /// Passes on the sound that has come. What was said of a broken answer stands, and an apology follows it.
    pub(crate) fn advance(&mut self, step: &mut Step) {
        let attempt = self.turn.as_mut().and_then(|turn| turn.attempt.as_mut());
        let (Some(attempt), Some(answer), false) = (attempt, &self.answer, self.answer_ended) else { return };
        attempt.writing.is_playing = true;
        attempt.advance(step);
        attempt.voicing.take_sound().into_iter().for_each(|sound| step.act(Action::Play(answer.clip, sound)));
        if attempt.voicing.is_done() {
            self.answer_ended = true;
            step.act(Action::EndClip(answer.clip));
            step.act(Action::Drop(attempt.id));
            match (attempt.failure(), &mut self.timing) {
                (Some(stage), Some(timing)) => {
                    timing.stages[stage as usize].action = Some(CeilingAction::Failed);
                    self.stored = StoredPlayback::start(Stored::Apology, step);
                }
                // Nobody asked, so there is nothing to apologise for.
                (Some(_), None) => self.then_hang_up = self.then_hang_up.map(|_| HangUpCause::Failures),
                (None, _) => {}
            }
        }
    }

    pub(crate) fn next_deadline(&self, settings: &Settings, tally: &Tally) -> Option<Moment> {
        self.attempt().filter(|_| !self.answer_ended)?.next_deadline(settings, tally)
    }

    pub(crate) fn running_attempt(&self) -> Option<AttemptId> {
        Some(self.attempt().filter(|_| !self.answer_ended)?.id)
    }

    pub(crate) fn on_packet(&mut self, packet: Packet, step: &mut Step) {
        let had_begun = self.began().is_some();
        if let Some(answer) = &mut self.answer {
            let previous = answer.sent.map_or(answer.queued, |sent| sent.end);
            if answer.on_packet(packet)
                && let Some(attempt) = self.turn.as_mut().and_then(|turn| turn.attempt.as_mut())
            {
                attempt.voicing.on_played(packet.played, previous, packet.at);
            }
        }
        let acknowledgement = self.turn.as_mut().and_then(|turn| turn.acknowledgement.as_mut());
        for line in acknowledgement.into_iter().chain(&mut self.stored) {
            line.playback.on_packet(packet);
        }
        if !had_begun && self.began().is_some() {
            step.notify(Notice::Answering(self.report(false, step)));
        }
        let count = self.count_played_words();
        if std::mem::replace(&mut self.words_noticed, count) != count {
            step.notify(Notice::AgentWords(self.id, self.played_words()));
        }
    }

    /// It runs for every packet, so it does not allocate.
    fn count_played_words(&self) -> usize {
        let lines = self.acknowledgement().into_iter().chain(&self.stored).flat_map(StoredPlayback::heard_words);
        let answer = self.attempt().zip(self.answer.as_ref());
        lines.count() + answer.map_or(0, |(attempt, answer)| attempt.voicing.heard_words(answer.played).count())
    }

    fn playbacks(&self) -> impl Iterator<Item = &Playback> {
        self.answer.iter().chain(self.stored.iter().map(|line| &line.playback))
    }

    /// When its first packet left, an acknowledgement aside.
    pub(crate) fn began(&self) -> Option<Moment> {
        self.playbacks().find_map(Playback::first_packet)
    }

    /// The caller's turn that it answers.
    pub(crate) fn answers(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|_| self.timing.is_some())
    }

    fn attempt(&self) -> Option<&Attempt> {
        self.turn.as_ref()?.attempt.as_ref()
    }

    pub(crate) fn source(&self) -> Source {
        match (&self.turn, self.attempt()) {
            (None, _) => Source::Prompt,
            (_, Some(_)) if self.timing.is_none() => Source::Prompt,
            (_, Some(attempt)) => attempt.writing.source,
            (_, None) => Source::Fallback,
        }
    }

    pub(crate) fn sequel(&self) -> Option<&Sequel> {
        self.then.as_ref().or_else(|| self.attempt()?.writing.sequel.as_ref())
    }

    pub(crate) fn keys(&self) -> Option<&String> {
        self.attempt()?.writing.keys.as_ref()
    }

    /// A flow that opens the call would be lost if it were stopped before it had come to its first question.
    pub(crate) fn is_unstoppable(&self) -> bool {
        self.in_full || (self.unasked.is_some() && self.attempt().is_some_and(|attempt| attempt.writing.is_open()))
    }

    /// What answers nobody has no words to wait for.
    pub(crate) fn unasked_write(&self) -> Option<Moment> {
        self.attempt().filter(|attempt| attempt.writing.wants_to_write()).map(|attempt| attempt.started)
    }

    pub(crate) fn played(&self) -> Duration {
        self.playbacks().map(|playback| playback.played).sum()
    }

    fn is_all_but_heard(&self) -> bool {
        let answer = self.attempt().zip(self.answer.as_ref());
        self.answer_ended && answer.is_some_and(|(attempt, sent)| attempt.voicing.length() <= sent.played + LAST_BREATH)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.playbacks().all(|playback| playback.finished)
    }

    pub(crate) fn is_ending_a_question(&self) -> bool {
        let attempt = self.attempt();
        match (&self.stored, attempt.zip(self.answer.as_ref())) {
            (Some(line), _) => line.is_a_question() && line.left() <= QUESTION_TAIL,
            (None, Some((attempt, answer))) => {
                let left = attempt.voicing.length().saturating_sub(answer.played);
                self.answer_ended && attempt.voicing.ends_in_a_question() && left <= QUESTION_TAIL
            }
            (None, None) => false,
        }
    }

    /// The words that the caller has heard, for the history: an acknowledgement is no part of it.
    pub(crate) fn heard(&self) -> String {
        let attempt = self.attempt();
        let answer = attempt.zip(self.answer.as_ref()).map(|(attempt, answer)| attempt.voicing.heard(answer.played));
        join(&answer.unwrap_or_default(), &self.stored.as_ref().map(StoredPlayback::heard).unwrap_or_default())
    }

    fn acknowledgement(&self) -> Option<&StoredPlayback> {
        self.turn.as_ref()?.acknowledgement.as_ref()
    }

    fn played_words(&self) -> String {
        join(&self.acknowledgement().map(StoredPlayback::heard).unwrap_or_default(), &self.heard())
    }

    pub(crate) fn report(&self, interrupted: bool, step: &Step) -> Box<TurnReport> {
        let sent = || self.playbacks().filter_map(|playback| playback.sent);
        Box::new(TurnReport {
            id: self.id,
            caller_text: join(&self.greeted_with, self.turn.as_ref().map_or("", |turn| &turn.text)),
            keys: self.turn.as_ref().map(|turn| turn.keys.clone()).unwrap_or_default(),
            agent_text: self.played_words(),
            source: self.source(),
            author: self.attempt().filter(|_| !self.taken_back).map(|attempt| (attempt.id, attempt.writing.lane())),
            interrupted,
            cut_short: if interrupted {
                !self.is_all_but_heard()
            } else {
                self.stored.is_some() && self.turn.is_some()
            },
            sequel: self.then_hang_up.map(|_| Sequel::HangUp).or(self.sequel().cloned()).filter(|_| !interrupted),
            playout: sent().next().zip(sent().last()).map(|(first, last)| Interval::new(first.start, last.end)),
            barge_ins: self.barge_ins.clone(),
            timing: self.timing.clone().map(|timing| self.with_sound(timing, step)),
        })
    }

    /// Adds the stamps that come after the gate.
    fn with_sound(&self, mut timing: Timing, step: &Step) -> Timing {
        timing.acknowledgement = self.acknowledgement().and_then(|line| line.playback.sent);
        timing.first_sound = timing.acknowledgement.map(|sent| sent.start).or(self.began());
        let is_an_answer = self.attempt().is_some_and(|attempt| attempt.writing.source != Source::Fallback);
        timing.answer = self.answer.as_ref().filter(|_| is_an_answer).and_then(Playback::first_packet);
        if let Some(first) = self.playbacks().next()
            && let Some(sent) = first.first_packet()
        {
            // Waiting behind an acknowledgement is no fault of the packet path; its last packet lasts 20 ms.
            let free = timing.acknowledgement.map(|played| played.end + Duration::from_millis(20));
            let interval = Interval::new(free.map_or(first.queued, |free| free.max(first.queued)).min(sent), sent);
            let action = (interval.duration() > step.settings.budget.rtp).then_some(CeilingAction::Counted);
            timing.stages[Stage::Rtp as usize] = StageTiming { interval: Some(interval), action, lane: 0 };
            timing.clip = Some(first.clip);
        }
        if let Some(Turn { attempt: Some(attempt), endpoint: Some(endpoint), .. }) = &self.turn {
            timing.winner = endpoint.committed.map(|committed| attempt.as_winner(endpoint.noticed, committed));
        }
        timing
    }
}
