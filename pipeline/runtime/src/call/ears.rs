//! The caller's audio: finds speech in it, feeds it to a recogniser, and replays it to another when that one fails.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{Frame, Heard, SampleRate, Sent, SpeechDetector, SpeechEdge};
use antiphon_core::{Event, Mark, Segment};
use antiphon_providers::{FailureKind, ProviderError, SttEvent, SttInput};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Delivery;
use crate::Agent;
use crate::clock::Clock;

/// Kept from before speech begins, since soft first sounds come before the detector is sure.
const LEAD_IN: Duration = Duration::from_millis(300);
/// The most audio that is kept for a replay.
const LONGEST_REPLAY: Duration = Duration::from_secs(30);
/// A line that brings no frames for this long is on hold.
const HOLD_AFTER: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

/// An open stream. Positions are in samples.
struct Stream {
    id: u32,
    input: mpsc::Sender<SttInput>,
    /// The line's position of the stream's first sample, had it been fed without gaps.
    origin: usize,
    /// The line's position up to which it has been fed.
    fed: usize,
    /// Where its latest gapless run began.
    run_began: usize,
    _forwarder: AbortOnDropHandle<()>,
}

pub(super) struct Ears {
    agent: Arc<Agent>,
    rate: SampleRate,
    clock: Clock,
    deliver: mpsc::Sender<Delivery>,
    detector: SpeechDetector,
    streams: Vec<Option<Stream>>,
    streams_opened: u32,
    /// The lane that is fed live.
    active: usize,
    failures: u32,
    retry_at: Option<Instant>,
    /// The latest audio, ending at `position`.
    kept: VecDeque<i16>,
    position: usize,
    /// Where the speech that is not yet settled began.
    unsettled: Option<usize>,
    speaking: bool,
    /// The turn has been ended for the caller, and nothing more is reported until it is settled.
    deaf: bool,
    last_frame: Instant,
    on_hold: bool,
    hint: String,
}

impl Ears {
    /// Connects every lane at once, so that a standby is warm when it is needed.
    pub(super) fn new(agent: Arc<Agent>, rate: SampleRate, clock: Clock, deliver: mpsc::Sender<Delivery>) -> Self {
        let mut ears = Self {
            detector: SpeechDetector::new(rate, agent.file.budget.pause),
            streams: agent.stt.iter().map(|_| None).collect(),
            streams_opened: 0,
            active: 0,
            failures: 0,
            retry_at: None,
            kept: VecDeque::new(),
            position: 0,
            unsettled: None,
            speaking: false,
            deaf: false,
            last_frame: Instant::now(),
            on_hold: false,
            hint: String::new(),
            agent,
            rate,
            clock,
            deliver,
        };
        (0..ears.streams.len()).for_each(|lane| ears.open(lane));
        ears
    }

    pub(super) fn position(&self) -> Duration {
        self.rate.duration(self.position)
    }

    pub(super) fn hear(&mut self, heard: &Heard, events: &mut VecDeque<Event>) {
        self.last_frame = heard.ends_at;
        if std::mem::take(&mut self.on_hold) {
            events.push_back(Event::Hold(false));
        }
        self.position += heard.frame.samples().len();
        let (first_new, end, ends_at) = (events.len(), self.position(), heard.ends_at);
        let mark = |position: Duration| {
            let at = ends_at.checked_sub(end.saturating_sub(position)).unwrap_or(ends_at);
            Mark { at: self.clock.moment(at), position }
        };
        self.detector.hear(&heard.frame, heard.concealed, |edge| {
            events.push_back(match edge {
                SpeechEdge::Began(position) => Event::SpeechBegan(mark(position)),
                SpeechEdge::Paused(position) => Event::SpeechPaused(mark(position)),
            });
        });
        if self.deaf {
            events.truncate(first_new);
        }
        let mut frame = heard.frame.clone();
        if self.detector.heard_only_echo() {
            frame.samples_mut().fill(0);
        }
        self.kept.extend(frame.samples());
        if let Some(Some(stream)) = self.streams.get_mut(self.active) {
            stream.fed = self.position;
        }
        self.send(self.active, SttInput::Audio(frame));
        for event in events.range(first_new..) {
            self.speaking = matches!(event, Event::SpeechBegan(_));
            if let Event::SpeechBegan(mark) = event {
                let began = self.rate.samples(mark.position);
                self.unsettled.get_or_insert(began);
                self.send_position(self.active, began, SttInput::SpeechBegan);
            }
        }
        // The detector reports a beginning late, so more than the lead-in is kept between turns.
        let lead_in = self.rate.samples(LEAD_IN);
        let wanted = self.unsettled.map_or(2 * lead_in, |began| self.position.saturating_sub(began) + lead_in);
        self.kept.drain(..self.kept.len().saturating_sub(wanted.min(self.rate.samples(LONGEST_REPLAY))));
    }

    pub(super) fn on_sent(&mut self, sent: Sent) {
        if let Some(progress) = sent.progress {
            let (after, before) = (sent.at - self.last_frame, self.last_frame - sent.at);
            self.detector.on_sent((self.position() + after).saturating_sub(before), progress.level);
        }
    }

    pub(super) fn tighten(&mut self, tight: bool) {
        self.detector.listen_to_nearest_only(tight);
    }

    pub(super) fn end_turn(&mut self) -> Option<Event> {
        self.deaf = true;
        self.end_speech()
    }

    fn end_speech(&mut self) -> Option<Event> {
        self.detector.end_speech();
        let mark = Mark { at: self.clock.moment(self.last_frame), position: self.position() };
        std::mem::take(&mut self.speaking).then_some(Event::SpeechPaused(mark))
    }

    pub(super) fn finalize(&mut self) {
        self.send(self.active, SttInput::Finalize);
    }

    pub(super) fn hint(&mut self, hint: &str) {
        hint.clone_into(&mut self.hint);
        (0..self.streams.len()).for_each(|lane| self.send(lane, SttInput::Hint(hint.to_owned())));
    }

    pub(super) fn race(&mut self, lane: usize) {
        if lane != self.active {
            self.catch_up(lane);
        }
    }

    pub(super) fn settle(&mut self, position: Duration) {
        self.unsettled = None;
        if std::mem::take(&mut self.deaf) {
            self.detector.end_speech();
        }
        for lane in 0..self.streams.len() {
            self.send_position(lane, self.rate.samples(position), SttInput::Settled);
        }
    }

    pub(super) fn on_result(&mut self, lane: usize, id: u32, event: SttEvent) -> Option<Event> {
        let stream = self.streams[lane].as_ref().filter(|stream| stream.id == id)?;
        match event {
            SttEvent::Transcript(transcript) => {
                if lane == self.active {
                    self.failures = 0;
                }
                let on_line = |position: Duration| position.saturating_add(self.rate.duration(stream.origin));
                // The first result of a replay stands in for everything that the lane said before it.
                let restarts = on_line(transcript.start) <= self.rate.duration(stream.run_began);
                let start = if restarts { Duration::ZERO } else { on_line(transcript.start) };
                let (end, is_final) = (on_line(transcript.end), transcript.is_final);
                Some(Event::Transcript(lane, Segment { text: transcript.text, start, end, is_final }))
            }
            SttEvent::Failed(error) => {
                self.fail(lane, &error);
                None
            }
        }
    }

    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.retry_at.into_iter().chain((!self.on_hold).then(|| self.last_frame + HOLD_AFTER)).min()
    }

    pub(super) fn on_timer(&mut self, events: &mut VecDeque<Event>) {
        let now = Instant::now();
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.catch_up(self.active);
        }
        if !self.on_hold && self.last_frame + HOLD_AFTER <= now {
            self.on_hold = true;
            events.push_back(Event::Hold(true));
            events.extend(self.end_speech());
        }
    }

    fn open(&mut self, lane: usize) {
        let stream = self.agent.stt[lane].listen(self.rate);
        self.streams_opened += 1;
        let (id, deliver, mut results) = (self.streams_opened, self.deliver.clone(), stream.events);
        let name = self.agent.stt[lane].info().name;
        let _forwarder = AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                let closed =
                    || SttEvent::Failed(ProviderError::new(name, FailureKind::Unavailable, "the stream closed"));
                let event = results.recv().await.unwrap_or_else(closed);
                let is_last = matches!(event, SttEvent::Failed(_));
                if deliver.send(Delivery::Recognised { lane, stream: id, event }).await.is_err() || is_last {
                    return;
                }
            }
        }));
        self.streams[lane] = Some(Stream { id, input: stream.input, origin: 0, fed: 0, run_began: 0, _forwarder });
        if !self.hint.is_empty() {
            self.send(lane, SttInput::Hint(self.hint.clone()));
        }
    }

    /// Gives a lane the kept audio that it has not had, and tells it where the caller has got to.
    fn catch_up(&mut self, lane: usize) {
        if self.streams[lane].is_none() {
            self.open(lane);
        }
        let (kept_from, position) = (self.position - self.kept.len(), self.position);
        let Some(stream) = &mut self.streams[lane] else { return };
        let from = stream.fed.max(kept_from);
        if from > stream.fed {
            stream.origin += from - stream.fed;
            stream.run_began = from;
        }
        stream.fed = position;
        let audio: Vec<i16> = self.kept.range(from - kept_from..).copied().collect();
        let began = self.unsettled.map(|began| began.clamp(from, position));
        let (before, after) = audio.split_at(began.map_or(audio.len(), |began| began - from));
        Frame::split(self.rate, before).for_each(|frame| self.send(lane, SttInput::Audio(frame)));
        if let Some(began) = began {
            self.send_position(lane, began, SttInput::SpeechBegan);
            Frame::split(self.rate, after).for_each(|frame| self.send(lane, SttInput::Audio(frame)));
            if !self.speaking {
                self.send(lane, SttInput::Finalize);
            }
        }
    }

    fn send_position(&mut self, lane: usize, position: usize, input: fn(Duration) -> SttInput) {
        if let Some(Some(stream)) = self.streams.get(lane) {
            self.send(lane, input(self.rate.duration(position.min(stream.fed).saturating_sub(stream.origin))));
        }
    }

    fn send(&mut self, lane: usize, input: SttInput) {
        let Some(Some(stream)) = self.streams.get(lane) else { return };
        // A stream that has closed says why through its forwarder.
        if let Err(mpsc::error::TrySendError::Full(_)) = stream.input.try_send(input) {
            let name = self.agent.stt[lane].info().name;
            self.fail(lane, &ProviderError::new(name, FailureKind::Unavailable, "it stopped taking audio"));
        }
    }

    /// The next lane takes over at once. When all have failed, they are tried again ever less often.
    fn fail(&mut self, lane: usize, error: &ProviderError) {
        self.streams[lane] = None;
        let lanes = self.streams.len() as u32;
        if self.failures < lanes {
            tracing::warn!("{error}");
        }
        if lane == self.active {
            self.failures += 1;
            self.active = (lane + 1) % self.streams.len();
            match self.failures.checked_sub(lanes) {
                None => self.catch_up(self.active),
                Some(rounds) => {
                    self.streams[self.active] = None;
                    self.retry_at = Some(Instant::now() + (FIRST_RETRY * (1 << rounds.min(8))).min(LONGEST_RETRY));
                }
            }
        }
    }
}
