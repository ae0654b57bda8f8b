//! The caller's audio: finds speech in it, and feeds it to the recognisers.

mod lane;
mod recognisers;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{Heard, SampleRate, Sent, SpeechDetector, SpeechEdge};
use antiphon_core::speech::Language;
use antiphon_core::{Event, Mark};
use antiphon_providers::SttEvent;
use recognisers::{News, Recognisers};
use tokio::sync::mpsc;

use super::Delivery;
use super::speech_to_speech::SpeechToSpeech;
use crate::Agent;
use crate::clock::Clock;

/// A line that brings no frames for this long is on hold.
const HOLD_AFTER: Duration = Duration::from_secs(1);
/// A recogniser that ends a turn this soon after speech began is late, and means the pause before it.
const SHORTEST_OVERRULED: Duration = Duration::from_millis(500);

pub(super) struct Ears {
    clock: Clock,
    detector: SpeechDetector,
    recognisers: Recognisers,
    /// Where the speech that is going on began.
    speech: Option<Duration>,
    /// The turn has been ended for the caller, and nothing more is reported until it is settled.
    deaf: bool,
    /// The recogniser says that the caller has finished, so the sound that the detector still hears is not theirs.
    overruled: bool,
    last_frame: Instant,
    on_hold: bool,
}

impl Ears {
    pub(super) fn new(
        agent: Arc<Agent>,
        rate: SampleRate,
        clock: Clock,
        deliver: mpsc::Sender<Delivery>,
        model: Option<&SpeechToSpeech>,
    ) -> Self {
        Self {
            clock,
            detector: SpeechDetector::new(rate, agent.file.budget.pause),
            recognisers: Recognisers::new(agent, rate, deliver, model.and_then(SpeechToSpeech::as_recogniser)),
            speech: None,
            deaf: false,
            overruled: false,
            last_frame: Instant::now(),
            on_hold: false,
        }
    }

    pub(super) fn position(&self) -> Duration {
        self.recognisers.position()
    }

    pub(super) fn hear(&mut self, heard: &Heard, events: &mut VecDeque<Event>) {
        self.last_frame = heard.ends_at;
        if std::mem::take(&mut self.on_hold) {
            events.push_back(Event::Hold(false));
        }
        // A frame is too short to hold more.
        let mut edges = [None, None];
        self.detector.hear(&heard.frame, heard.concealed, |edge| edges[usize::from(edges[0].is_some())] = Some(edge));
        if self.detector.heard_only_echo() {
            let mut silence = heard.frame.clone();
            silence.samples_mut().fill(0);
            self.recognisers.hear(&silence);
        } else {
            self.recognisers.hear(&heard.frame);
        }
        for edge in edges.into_iter().flatten() {
            match edge {
                _ if self.deaf => {}
                _ if std::mem::take(&mut self.overruled) && matches!(edge, SpeechEdge::Paused(_)) => {}
                SpeechEdge::Began(position) => events.push_back(self.begin(position)),
                SpeechEdge::Paused(position) => {
                    events.extend(self.pause(position));
                    events.push_back(Event::Faded(self.detector.fade()));
                }
            }
        }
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

    pub(super) fn finalize(&mut self) {
        self.recognisers.finalize();
    }

    pub(super) fn hint(&mut self, hint: &str) {
        self.recognisers.hint(hint);
    }

    /// Changes to the recognisers of another language, once no speech is unsettled.
    pub(super) fn listen_in(&mut self, language: Language) {
        self.recognisers.listen_in(language);
    }

    pub(super) fn race(&mut self, lane: usize) {
        self.recognisers.race(lane);
    }

    /// The lane that is fed as the caller speaks.
    pub(super) fn live_lane(&self) -> usize {
        self.recognisers.live
    }

    /// Makes this the live lane, once no speech is unsettled.
    pub(super) fn prefer(&mut self, lane: usize) {
        self.recognisers.prefer(lane);
    }

    /// When the latest request for a final was written to a hosted recogniser.
    pub(super) fn finalize_sent(&self) -> Option<Instant> {
        self.recognisers.finalize_sent
    }

    pub(super) fn settle(&mut self, position: Duration) {
        if std::mem::take(&mut self.deaf) | std::mem::take(&mut self.overruled) {
            self.detector.end_speech();
        }
        self.recognisers.settle(position);
    }

    pub(super) fn on_result(&mut self, lane: usize, id: u32, event: SttEvent) -> Option<Event> {
        match self.recognisers.on_result(lane, id, event)? {
            News::Words(segment) => Some(Event::Transcript(lane, segment)),
            News::TurnEnded(position) => {
                self.speech.filter(|&began| began + SHORTEST_OVERRULED <= position)?;
                self.overruled = true;
                self.pause(position)
            }
            News::TurnResumed => std::mem::take(&mut self.overruled).then(|| self.begin(self.position())),
        }
    }

    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.recognisers.next_wake().into_iter().chain((!self.on_hold).then(|| self.last_frame + HOLD_AFTER)).min()
    }

    pub(super) fn on_timer(&mut self, events: &mut VecDeque<Event>) {
        let now = Instant::now();
        self.recognisers.on_timer(now);
        if !self.on_hold && self.last_frame + HOLD_AFTER <= now {
            self.on_hold = true;
            events.push_back(Event::Hold(true));
            events.extend(self.end_speech());
        }
    }

    fn begin(&mut self, position: Duration) -> Event {
        self.speech = Some(position);
        self.recognisers.on_speech(position);
        Event::SpeechBegan(self.mark(position))
    }

    fn pause(&mut self, position: Duration) -> Option<Event> {
        self.speech.take()?;
        self.recognisers.on_pause(position);
        Some(Event::SpeechPaused(self.mark(position)))
    }

    fn end_speech(&mut self) -> Option<Event> {
        self.detector.end_speech();
        self.overruled = false;
        self.pause(self.position())
    }

    fn mark(&self, position: Duration) -> Mark {
        let at = self.last_frame.checked_sub(self.position().saturating_sub(position)).unwrap_or(self.last_frame);
        Mark { at: self.clock.moment(at), position }
    }
}
