//! Rings the person that a caller is to be bridged to, and tells them why.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{ClipId, Line, LineEvent, Resampler, SampleRate, SpeechDetector, SpeechEdge};
use antiphon_core::{Hello, Stage};
use tokio::time::{timeout, timeout_at};

use crate::call::keypad::reach_extension;
use crate::clock::Clock;
use crate::stored::synthesize;
use crate::{Agent, DialFailure, Dialling};

/// Short of the 30 s after which their voicemail would take the call.
pub(super) const RING: Duration = Duration::from_secs(25);
const TIME_TO_ACCEPT: Duration = Duration::from_secs(8);
/// How much longer than its own length an announcement may take to leave.
const SLACK: Duration = Duration::from_secs(3);
/// It is voiced before the line's own rate is known.
const RATE: SampleRate = SampleRate::SUPER_WIDE;

pub(super) struct Introduction {
    pub(super) agent: Arc<Agent>,
    pub(super) keys: String,
    /// In its spoken form. It may be empty.
    pub(super) announcement: String,
    pub(super) accept_key: Option<char>,
}

impl Introduction {
    /// Gives the person's line once they are ready for the caller, or else the transfer's result.
    pub(super) async fn reach(self, dialling: Dialling) -> Result<Line, &'static str> {
        let ringing = async {
            let mut line = dialling.connect.await.map_err(DialFailure::name)?;
            reach_extension(&mut line, &self.keys).await;
            Ok(line)
        };
        let (mut line, announcement) = tokio::try_join!(ringing, async { Ok::<_, &str>(self.voice().await) })?;
        let (events, ending) = (&mut line.events, &mut line.ending);
        let introduce = async {
            if self.announcement.is_empty() && self.accept_key.is_none() {
                return true;
            }
            let mut listener = Listener { events, accept_key: self.accept_key, accepted: false };
            listener.hear_hello(SpeechDetector::new(line.heard_rate, self.agent.file.budget.pause)).await;
            line.playout.play(ClipId(1), &Resampler::convert_all(RATE, line.playout.rate(), &announcement));
            line.playout.finish(ClipId(1));
            let accepted = listener.await_acceptance(RATE.duration(announcement.len())).await;
            line.playout.clear();
            accepted
        };
        tokio::select! {
            biased;
            _ = ending => return Err("refused"),
            accepted = introduce => accepted.then_some(()).ok_or("no_answer")?,
        }
        Ok(line)
    }

    /// With every voice down, the caller is still put through.
    async fn voice(&self) -> Vec<i16> {
        if self.announcement.is_empty() {
            return Vec::new();
        }
        let lineup = self.agent.health().standing(Stage::Tts).lineup;
        for tts in lineup.into_iter().filter_map(|lane| self.agent.tts.get(lane)) {
            let session = tts.session(RATE);
            let voicing = synthesize(&*session, RATE, tts.info().name, self.announcement.clone());
            match timeout(self.agent.file.tts.timeout + SLACK, voicing).await {
                Ok(Ok(samples)) => return samples,
                Ok(Err(error)) => tracing::warn!("{error}"),
                Err(_) => tracing::warn!("{}: it did not voice a transfer's announcement in time", tts.info().name),
            }
        }
        Vec::new()
    }
}

struct Listener<'a> {
    events: &'a mut tokio::sync::mpsc::Receiver<LineEvent>,
    accept_key: Option<char>,
    accepted: bool,
}

impl Listener<'_> {
    /// `None` once `until` has come, or the call has been accepted.
    async fn next(&mut self, until: Instant) -> Option<LineEvent> {
        if self.accepted {
            return None;
        }
        let event = timeout_at(until.into(), self.events.recv()).await.ok()??;
        self.accepted = matches!(event, LineEvent::Key(key) if Some(key) == self.accept_key);
        Some(event)
    }

    async fn hear_hello(&mut self, mut detector: SpeechDetector) {
        let clock = Clock::since(Instant::now());
        let mut hello = Hello::after(clock.now());
        while let Some(event) = self.next(clock.instant(hello.over())).await {
            if let LineEvent::Heard(heard) = event {
                detector.hear(&heard.frame, heard.concealed, |edge| match edge {
                    SpeechEdge::Began(_) => hello.on_speech(),
                    SpeechEdge::Paused(_) => hello.on_pause(clock.now()),
                });
            }
        }
    }

    /// With no key to press, hearing the announcement out is enough.
    async fn await_acceptance(&mut self, announcement: Duration) -> bool {
        let until = Instant::now() + announcement + if self.accept_key.is_some() { TIME_TO_ACCEPT } else { SLACK };
        while let Some(event) = self.next(until).await {
            let is_over = matches!(event, LineEvent::Sent(sent) if sent.progress.is_some_and(|it| it.finished));
            if is_over && self.accept_key.is_none() {
                break;
            }
        }
        self.accepted || self.accept_key.is_none()
    }
}
