//! Puts the agent's sound on the line, and in the recording.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{ClipId, Heard, Playout, Sent};
use antiphon_core::speech::Language;
use antiphon_core::{Clip, Stored};

use super::recorder::Recorder;
use super::speech_to_speech::SpeechToSpeech;
use crate::Agent;

pub(super) struct Mouth {
    agent: Arc<Agent>,
    /// That of the stored lines.
    pub(super) language: Language,
    playout: Playout,
    recorder: Option<Recorder>,
    /// A recording that has been stopped, and whether it was written.
    stopped: Option<tokio::task::JoinHandle<bool>>,
    injected_delay: Duration,
    latest: Option<Clip>,
    delayed_until: Option<Instant>,
    /// A model that must know what was played of its replies.
    model: Option<SpeechToSpeech>,
    /// The clip of the answer that is playing, and how much of it has left.
    answer: Option<(Clip, Duration)>,
}

impl Mouth {
    pub(super) fn new(
        agent: Arc<Agent>,
        playout: Playout,
        injected_delay: Duration,
        recorder: Option<Recorder>,
        model: Option<SpeechToSpeech>,
    ) -> Self {
        let (stopped, latest, delayed_until, answer) = Default::default();
        Self {
            language: agent.file.language(),
            agent,
            playout,
            recorder,
            stopped,
            injected_delay,
            latest,
            delayed_until,
            model,
            answer,
        }
    }

    pub(super) fn play(&mut self, clip: Clip, samples: Vec<i16>) {
        if self.latest != Some(clip) {
            self.answer = Some((clip, Duration::ZERO));
        }
        self.queue(clip, samples);
    }

    fn queue(&mut self, clip: Clip, samples: Vec<i16>) {
        if self.latest.replace(clip) != Some(clip) {
            self.model.iter().for_each(|model| model.set_playing(true));
            if !self.injected_delay.is_zero() {
                self.playout.pause();
                self.delayed_until = Some(Instant::now() + self.injected_delay);
            }
        }
        self.playout.play(ClipId(clip.0), &samples);
        if let Some(recorder) = &mut self.recorder {
            recorder.on_queued(ClipId(clip.0), &samples);
        }
    }

    pub(super) fn play_stored(&mut self, clip: Clip, line: Stored) {
        let samples = self.agent.tongue(self.language).stored.map(|stored| stored.samples(line, self.playout.rate()));
        self.queue(clip, samples.unwrap_or_default());
        self.end(clip);
    }

    pub(super) fn end(&self, clip: Clip) {
        self.playout.finish(ClipId(clip.0));
    }

    pub(super) fn clear(&mut self) {
        self.playout.clear();
        self.recorder.iter_mut().for_each(Recorder::on_cleared);
        if let Some(model) = &self.model {
            self.answer.take().inspect(|&(_, played)| model.cut(played));
            model.set_playing(false);
        }
    }

    pub(super) fn on_heard(&mut self, heard: &Heard) {
        self.recorder.iter_mut().for_each(|recorder| recorder.on_heard(heard));
    }

    pub(super) fn on_sent(&mut self, sent: Sent) {
        self.recorder.iter_mut().for_each(|recorder| recorder.on_sent(sent));
        let (Some(model), Some(progress)) = (&self.model, sent.progress) else { return };
        let clip = Clip(progress.clip.0);
        if self.answer.is_some_and(|(answer, _)| answer == clip) {
            self.answer = (!progress.finished).then_some((clip, progress.played));
        }
        if progress.finished && self.latest == Some(clip) {
            model.set_playing(false);
        }
    }

    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.delayed_until
    }

    pub(super) fn on_timer(&mut self) {
        if self.delayed_until.take_if(|until| *until <= Instant::now()).is_some() {
            self.playout.resume();
        }
    }

    /// Keeps what has been recorded so far, and records no more.
    pub(super) fn stop_recording(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            self.stopped = Some(antiphon_providers::spawn_in_call(recorder.finish()));
        }
    }

    /// Returns whether there is a recording.
    pub(super) async fn close(mut self) -> bool {
        self.stop_recording();
        match self.stopped {
            Some(writing) => writing.await.unwrap_or(false),
            None => false,
        }
    }
}
