//! Feeds one recogniser as the caller speaks. When it is late or fails, another is given what has not been dealt with.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{Frame, SampleRate};
use antiphon_core::Segment;
use antiphon_core::speech::Language;
use antiphon_providers::{FailureKind, ProviderError, RealtimeCall, SttEvent, SttInput, SttSignal, Transcript};
use tokio::sync::mpsc;

use super::lane::Lane;
use crate::Agent;
use crate::call::Delivery;

/// Kept from before speech begins, since soft first sounds come before the detector is sure.
const LEAD_IN: Duration = Duration::from_millis(300);
/// The most audio that is kept for a replay.
const LONGEST_REPLAY: Duration = Duration::from_secs(30);
/// The longest wait for a retry while no lane is open.
const LONGEST_DEAFNESS: Duration = Duration::from_secs(1);
/// A hosted recogniser gets audio in runs, since a write to its socket costs more than all else that is done with a
/// frame. At a pause it gets what is waiting, and then each frame at once, so no reply is later for it.
const RUN_BETWEEN_TURNS: Duration = Duration::from_millis(100);
const RUN_IN_SPEECH: Duration = Duration::from_millis(40);
/// Recognisers round their positions.
const ROUNDING: Duration = Duration::from_millis(5);

/// What a recogniser has said, in the line's positions.
pub(super) enum News {
    Words(Segment),
    TurnEnded(Duration),
    TurnResumed,
}

/// Positions are in samples.
pub(super) struct Recognisers {
    agent: Arc<Agent>,
    rate: SampleRate,
    deliver: mpsc::Sender<Delivery>,
    session: Option<RealtimeCall>,
    lanes: Vec<Lane>,
    /// That of the open streams, and that of the call.
    language: Language,
    wanted_language: Language,
    pub live: usize,
    preferred: usize,
    /// The latest audio, ending at `position`.
    kept: VecDeque<i16>,
    position: usize,
    /// The end of it, which the live lane has yet to be given.
    run: Vec<i16>,
    feeds_in_runs: bool,
    /// Where the speech that is not yet settled began, and where it ended if it has.
    unsettled: Option<usize>,
    paused: Option<Duration>,
    /// When the live lane, which owes a final, is taken for dead.
    give_up_at: Option<Instant>,
    pub finalize_sent: Option<Instant>,
    hint: String,
}

impl Recognisers {
    /// Connects every lane at once, so that a standby is warm when it is needed.
    pub fn new(
        agent: Arc<Agent>,
        rate: SampleRate,
        deliver: mpsc::Sender<Delivery>,
        session: Option<RealtimeCall>,
    ) -> Self {
        let mut recognisers = Self {
            lanes: agent.stt.iter().map(|_| Lane::default()).collect(),
            language: agent.file.language(),
            wanted_language: agent.file.language(),
            live: 0,
            preferred: 0,
            kept: VecDeque::new(),
            position: 0,
            run: Vec::new(),
            feeds_in_runs: agent.stt.iter().all(|stt| !stt.info().embedded),
            unsettled: None,
            paused: None,
            give_up_at: None,
            finalize_sent: None,
            hint: String::new(),
            agent,
            rate,
            deliver,
            session,
        };
        (0..recognisers.lanes.len()).for_each(|lane| recognisers.open(lane));
        recognisers
    }

    pub fn position(&self) -> Duration {
        self.rate.duration(self.position)
    }

    pub fn hear(&mut self, frame: &Frame) {
        // The detector reports a beginning late, so more than the lead-in is kept between turns.
        let lead_in = self.rate.samples(LEAD_IN);
        let wanted = self.unsettled.map_or(2 * lead_in, |began| self.position.saturating_sub(began) + lead_in);
        self.keep_only(wanted.min(self.rate.samples(LONGEST_REPLAY)));
        self.kept.extend(frame.samples());
        self.position += frame.samples().len();
        self.run.extend_from_slice(frame.samples());
        let longest = match (self.unsettled, self.paused) {
            (None, _) => RUN_BETWEEN_TURNS,
            (Some(_), None) => RUN_IN_SPEECH,
            (Some(_), Some(_)) => Duration::ZERO,
        };
        if !self.feeds_in_runs || self.run.len() >= self.rate.samples(longest) {
            self.feed();
        }
    }

    /// Brings the live lane up to date.
    fn feed(&mut self) {
        if let Some(stream) = self.lanes.get_mut(self.live).and_then(|lane| lane.stream.as_mut()) {
            stream.fed = self.position;
        }
        Frame::split(self.rate, &self.run).for_each(|frame| self.send(self.live, SttInput::Audio(frame)));
        self.run.clear();
    }

    pub fn on_speech(&mut self, position: Duration) {
        self.feed();
        let (began, is_a_new_turn) = (self.rate.samples(position), self.unsettled.is_none());
        self.unsettled.get_or_insert(began);
        (self.paused, self.give_up_at) = (None, None);
        self.send_position(self.live, began, SttInput::SpeechBegan);
        // A lane that refused us is not tried again, except that each turn deserves one try.
        if is_a_new_turn && self.lanes.get(self.live).is_some_and(|lane| lane.stream.is_none()) {
            self.catch_up(self.live);
        }
    }

    pub fn on_pause(&mut self, position: Duration) {
        self.feed();
        self.paused = Some(position);
    }

    pub fn finalize(&mut self) {
        self.feed();
        self.finalize_sent = None;
        self.send(self.live, SttInput::Finalize);
        self.await_a_final();
    }

    pub fn hint(&mut self, hint: &str) {
        hint.clone_into(&mut self.hint);
        (0..self.lanes.len()).for_each(|lane| self.send(lane, SttInput::Hint(hint.to_owned())));
    }

    pub fn listen_in(&mut self, language: Language) {
        self.wanted_language = language;
        self.change_language();
    }

    pub fn race(&mut self, lane: usize) {
        if lane != self.live && self.lanes[lane].stream.is_some() {
            self.catch_up(lane);
        }
    }

    pub fn prefer(&mut self, lane: usize) {
        self.preferred = lane;
        self.return_to_the_preferred();
    }

    pub fn settle(&mut self, position: Duration) {
        self.feed();
        let position = self.rate.samples(position);
        (self.unsettled, self.give_up_at) = (None, None);
        self.keep_only(self.position.saturating_sub(position));
        (0..self.lanes.len()).for_each(|lane| self.send_position(lane, position, SttInput::Settled));
        self.change_language();
        self.return_to_the_preferred();
    }

    pub fn on_result(&mut self, lane: usize, id: u32, event: SttEvent) -> Option<News> {
        let stream = self.lanes[lane].stream.as_ref().filter(|stream| stream.id == id)?;
        let (origin, run_began) = (self.rate.duration(stream.origin), self.rate.duration(stream.run_began));
        match event {
            SttEvent::Transcript(Transcript { text, start, end, is_final }) => {
                let (start, end) = (start.saturating_add(origin), end.saturating_add(origin));
                if is_final {
                    self.lanes[lane].failures = 0;
                }
                if lane == self.live && self.give_up_at.take().is_some() {
                    let is_the_answer = is_final && self.paused.is_none_or(|paused| end + ROUNDING >= paused);
                    if !is_the_answer {
                        self.await_a_final();
                    }
                }
                // The first result of a replay stands in for everything that the lane said before it.
                let start = if start <= run_began { Duration::ZERO } else { start };
                return Some(News::Words(Segment { text, start, end, is_final }));
            }
            SttEvent::Signal(_) if lane != self.live => {}
            SttEvent::Signal(SttSignal::FinalizeSent(at)) => self.finalize_sent = Some(at),
            SttEvent::Signal(SttSignal::TurnEnded(at)) => return Some(News::TurnEnded(at.saturating_add(origin))),
            SttEvent::Signal(SttSignal::TurnResumed) => return Some(News::TurnResumed),
            SttEvent::Failed(error) => self.fail(lane, &error),
        }
        None
    }

    pub fn next_wake(&self) -> Option<Instant> {
        self.lanes.iter().filter_map(|lane| lane.retry_at).chain(self.give_up_at).min()
    }

    pub fn on_timer(&mut self, now: Instant) {
        if self.give_up_at.take_if(|at| *at <= now).is_some() {
            self.report_failure(self.live, "it did not answer a request for a transcript");
        }
        for lane in 0..self.lanes.len() {
            if self.lanes[lane].retry_at.is_some_and(|at| at <= now) {
                match self.lanes[self.live].stream {
                    Some(_) => self.open(lane),
                    None => self.go_live(lane),
                }
            }
        }
    }

    /// A dead stream must be found while a replay can still beat the stage's timeout. One that does its work only when
    /// asked may be merely slow, and gets nearly all of it.
    fn await_a_final(&mut self) {
        let Some(stt) = self.agent.stt.get(self.live).filter(|stt| !stt.info().embedded) else { return };
        let share = if stt.keeps_pace() { 0.5 } else { 0.9 };
        self.give_up_at = Some(Instant::now() + self.agent.file.stt.timeout.mul_f64(share));
    }

    fn keep_only(&mut self, samples: usize) {
        self.kept.drain(..self.kept.len().saturating_sub(samples));
    }

    fn return_to_the_preferred(&mut self) {
        let is_ready = self.lanes.get(self.preferred).is_some_and(Lane::is_trusted);
        if self.live != self.preferred && self.unsettled.is_none() && is_ready {
            self.go_live(self.preferred);
        }
    }

    /// A speech-to-speech session hears every language, and holds the conversation, so it stays.
    fn change_language(&mut self) {
        if self.language != self.wanted_language && self.unsettled.is_none() {
            self.language = self.wanted_language;
            (usize::from(self.session.is_some())..self.lanes.len()).for_each(|lane| self.open(lane));
            if !self.lanes.is_empty() {
                self.go_live(self.live);
            }
        }
    }

    fn go_live(&mut self, lane: usize) {
        (self.live, self.give_up_at) = (lane, None);
        self.catch_up(lane);
        if self.unsettled.is_some() && self.paused.is_some() {
            self.await_a_final();
        }
    }

    fn open(&mut self, lane: usize) {
        let stt = &self.agent.tongue(self.language).stt[lane];
        let stream =
            self.session.as_ref().filter(|_| lane == 0).map_or_else(|| stt.listen(self.rate), RealtimeCall::listen);
        self.lanes[lane].open(stream, stt.info().name, lane, self.deliver.clone());
        if !self.hint.is_empty() {
            self.send(lane, SttInput::Hint(self.hint.clone()));
        }
    }

    /// Gives a lane the kept audio that it has not had, and tells it where the caller has got to.
    fn catch_up(&mut self, lane: usize) {
        if self.lanes[lane].stream.is_none() {
            self.open(lane);
        }
        let (kept_from, position) = (self.position - self.kept.len(), self.position);
        let Some(stream) = &mut self.lanes[lane].stream else { return };
        let from = stream.fed.max(kept_from);
        if from > stream.fed {
            stream.origin += from - stream.fed;
            stream.run_began = from;
        }
        stream.fed = position;
        if lane == self.live {
            self.run.clear();
        }
        let audio: Vec<i16> = self.kept.range(from - kept_from..).copied().collect();
        let began = self.unsettled.map(|began| began.clamp(from, position));
        let (before, after) = audio.split_at(began.map_or(audio.len(), |began| began - from));
        Frame::split(self.rate, before).for_each(|frame| self.send(lane, SttInput::Audio(frame)));
        if let Some(began) = began {
            self.send_position(lane, began, SttInput::SpeechBegan);
            Frame::split(self.rate, after).for_each(|frame| self.send(lane, SttInput::Audio(frame)));
            if self.paused.is_some() {
                self.send(lane, SttInput::Finalize);
            }
        }
    }

    fn send_position(&self, lane: usize, position: usize, input: fn(Duration) -> SttInput) {
        if let Some(stream) = self.lanes.get(lane).and_then(|lane| lane.stream.as_ref()) {
            self.send(lane, input(self.rate.duration(position.min(stream.fed).saturating_sub(stream.origin))));
        }
    }

    fn send(&self, lane: usize, input: SttInput) {
        let Some(stream) = self.lanes.get(lane).and_then(|lane| lane.stream.as_ref()) else { return };
        // A stream that has closed says why through its forwarder.
        if let Err(mpsc::error::TrySendError::Full(_)) = stream.input.try_send(input) {
            self.report_failure(lane, "it stopped taking audio");
        }
    }

    /// It goes the way of a failure that the stream reports, so that the provider's health is told too.
    fn report_failure(&self, lane: usize, cause: &str) {
        let Some(stream) = &self.lanes[lane].stream else { return };
        let error = ProviderError::new(self.agent.stt[lane].info().name, FailureKind::Unavailable, cause);
        let _ = self.deliver.try_send(Delivery::Recognised { lane, stream: stream.id, event: SttEvent::Failed(error) });
    }

    /// The open lane that has failed least takes over at once. With none, the first to be reopened does.
    fn fail(&mut self, lane: usize, error: &ProviderError) {
        if self.lanes[lane].failures == 0 {
            tracing::warn!("{error}");
        }
        self.lanes[lane].fail(error.kind);
        let open = (0..self.lanes.len()).filter(|&other| self.lanes[other].stream.is_some());
        match open.min_by_key(|&other| (self.lanes[other].failures, other != self.preferred)) {
            Some(next) if lane == self.live => self.go_live(next),
            Some(_) => {}
            None => {
                let latest = Instant::now() + LONGEST_DEAFNESS;
                self.lanes.iter_mut().for_each(|lane| lane.retry_at = lane.retry_at.map(|at| at.min(latest)));
            }
        }
    }
}
