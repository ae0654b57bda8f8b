//! Times every request of a call to a provider, lost attempts and races included, by watching the engine.

use std::time::Duration;

use crate::{Action, AttemptId, Event, Moment, Stage, VoiceEvent, WriterEvent};

/// Recognisers round their positions.
const ROUNDING: Duration = Duration::from_millis(5);

/// What became of a request. One that succeeds gives `FirstByte` and then `Whole`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The final transcript, the first token or the first sound came after this long.
    FirstByte(Duration),
    /// A standby answered first, when it had been silent for this long.
    Outrun(Duration),
    /// It was a standby's, and was raced in vain.
    Spare,
    /// It ended without a fault.
    Whole,
    /// It failed, or reached the hard timeout.
    Failed,
}

/// News of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial {
    /// `Stt`, `Ttft` or `Tts`.
    pub stage: Stage,
    /// The attempt that it was for. `None` for a transcript.
    pub attempt: Option<AttemptId>,
    /// The provider.
    pub lane: usize,
    /// What became of it.
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    /// The attempt is `None` for a transcript.
    work: (Stage, Option<AttemptId>),
    lane: usize,
    /// `None` until it has gone to the provider, which a flow's reply never does.
    sent: Option<Moment>,
    is_challenger: bool,
    answered: bool,
}

/// Is shown each event before the engine handles it, and each action that follows.
#[derive(Debug)]
pub struct Stopwatch {
    stt_timeout: Duration,
    last_speech: Duration,
    requests: Vec<Request>,
    trials: Vec<Trial>,
}

const TRANSCRIPT: (Stage, Option<AttemptId>) = (Stage::Stt, None);

impl Stopwatch {
    /// A final transcript that has not come in `stt_timeout` has failed.
    pub fn new(stt_timeout: Duration) -> Self {
        Self { stt_timeout, last_speech: Duration::ZERO, requests: Vec::new(), trials: Vec::new() }
    }

    /// The news since it was last asked.
    pub fn trials(&mut self) -> impl Iterator<Item = Trial> {
        self.trials.drain(..)
    }

    /// Takes an event.
    pub fn on_event(&mut self, now: Moment, event: &Event) {
        match *event {
            Event::SpeechPaused(mark) => self.last_speech = mark.position,
            Event::Transcript(lane, ref segment) if segment.is_final && segment.end + ROUNDING >= self.last_speech => {
                self.on_final(now, lane);
            }
            Event::Writer(attempt, lane, ref event) => {
                let work = (Stage::Ttft, Some(attempt));
                let Some(request) = self.find(work, lane).filter(|request| !request.answered) else { return };
                match event {
                    WriterEvent::Prepared => _ = request.sent.get_or_insert(now),
                    WriterEvent::RequestWritten(at) => request.sent = Some(*at),
                    WriterEvent::Text(_) | WriterEvent::Working(_) => self.on_first_byte(now, work, lane),
                    _ => {}
                }
            }
            Event::Voice(attempt, lane, VoiceEvent::Sound(_)) => {
                self.on_first_byte(now, (Stage::Tts, Some(attempt)), lane);
            }
            _ => {}
        }
    }

    /// Takes an action. `listening` is the recogniser's lane that is being fed.
    pub fn on_action(&mut self, now: Moment, action: &Action, listening: usize) {
        match *action {
            Action::Finalize => {
                self.requests.retain(|request| request.work != TRANSCRIPT);
                self.begin(TRANSCRIPT, listening, Some(now));
            }
            Action::RaceRecogniser(lane) => self.begin(TRANSCRIPT, lane, Some(now)),
            Action::Settle(_) => {
                let timeout = self.stt_timeout;
                let is_overdue = |request: &Request| request.sent.is_some_and(|sent| now - sent >= timeout);
                self.end(|request| request.work == TRANSCRIPT && is_overdue(request), |_| Some(Outcome::Failed));
            }
            Action::Ask { attempt, lane, .. } => self.begin((Stage::Ttft, Some(attempt)), lane, None),
            Action::Speak(attempt, lane, _) => self.begin((Stage::Tts, Some(attempt)), lane, Some(now)),
            Action::StopWriter(attempt, lane) => self.on_stopped(now, (Stage::Ttft, Some(attempt)), lane),
            Action::StopVoice(attempt, lane) => self.on_stopped(now, (Stage::Tts, Some(attempt)), lane),
            Action::Drop(attempt) => self
                .end(|request| request.work.1 == Some(attempt), |request| request.answered.then_some(Outcome::Whole)),
            _ => {}
        }
    }

    /// A recogniser's stream broke, in a turn or between two.
    pub fn on_recogniser_failed(&mut self, lane: usize) {
        self.requests.retain(|request| (request.work, request.lane) != (TRANSCRIPT, lane));
        self.trials.push(Trial { stage: Stage::Stt, attempt: None, lane, outcome: Outcome::Failed });
    }

    fn find(&mut self, work: (Stage, Option<AttemptId>), lane: usize) -> Option<&mut Request> {
        self.requests.iter_mut().find(|request| (request.work, request.lane) == (work, lane))
    }

    fn begin(&mut self, work: (Stage, Option<AttemptId>), lane: usize, sent: Option<Moment>) {
        if self.find(work, lane).is_none() {
            let is_challenger = self.requests.iter().any(|request| request.work == work);
            self.requests.push(Request { work, lane, sent, is_challenger, answered: false });
        }
    }

    fn on_first_byte(&mut self, now: Moment, work: (Stage, Option<AttemptId>), lane: usize) {
        if let Some(request) = self.find(work, lane).filter(|request| !request.answered)
            && let Some(sent) = request.sent
        {
            request.answered = true;
            self.trials.push(Trial { stage: work.0, attempt: work.1, lane, outcome: Outcome::FirstByte(now - sent) });
        }
    }

    fn on_final(&mut self, now: Moment, lane: usize) {
        if self.find(TRANSCRIPT, lane).is_some() {
            self.on_first_byte(now, TRANSCRIPT, lane);
            let outcome = |request: &Request| if request.answered { Some(Outcome::Whole) } else { request.loss(now) };
            self.end(|request| request.work == TRANSCRIPT, outcome);
        }
    }

    /// The engine stops a lane that has lost a race, and one that has failed.
    fn on_stopped(&mut self, now: Moment, work: (Stage, Option<AttemptId>), lane: usize) {
        let has_lost = self.requests.iter().any(|other| other.work == work && other.lane != lane && other.answered);
        let outcome =
            |request: &Request| if has_lost { request.loss(now) } else { request.sent.and(Some(Outcome::Failed)) };
        self.end(|request| (request.work, request.lane) == (work, lane), outcome);
    }

    fn end(&mut self, is_over: impl Fn(&Request) -> bool, outcome: impl Fn(&Request) -> Option<Outcome>) {
        for request in self.requests.extract_if(.., |request| is_over(request)) {
            let Request { work: (stage, attempt), lane, .. } = request;
            self.trials.extend(outcome(&request).map(|outcome| Trial { stage, attempt, lane, outcome }));
        }
    }
}

impl Request {
    fn loss(&self, now: Moment) -> Option<Outcome> {
        self.sent.map(|sent| if self.is_challenger { Outcome::Spare } else { Outcome::Outrun(now - sent) })
    }
}
