//! One call's stream: partials while the caller speaks, and a final for each pause.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{Resampler, SampleRate};
use antiphon_providers::{ProviderError, SttEvent, SttInput, Transcript, Urgency};
use tokio::sync::mpsc;

use super::Whisper;
use super::hint::Hint;
use super::transcribe::Words;
use super::utterance::{Stretch, Utterance};
use crate::scheduler::{Priority, Running, Stage};

/// The least new audio between partials.
const PARTIAL_EVERY: Duration = Duration::from_millis(300);
/// With this many segments waiting, input is left in its queue, which fails the stream when it fills.
const BACKLOG: usize = 8;

struct Decode {
    start: Duration,
    end: Duration,
    is_final: bool,
    began: Instant,
    priority: Arc<Priority>,
    words: Running<Words>,
}

/// The state of a stream.
pub struct Stream {
    whisper: Whisper,
    resampler: Resampler,
    resampled: Vec<i16>,
    utterance: Utterance,
    /// Oldest first, and one for each segment.
    decodes: VecDeque<Decode>,
    /// The last tokens decoded, with the start of their segment.
    draft: (Duration, Vec<u32>),
    next_partial: Duration,
    hint: Arc<Hint>,
}

impl Stream {
    /// A stream that takes audio at `rate`.
    pub fn new(whisper: Whisper, rate: SampleRate) -> Self {
        Self {
            whisper,
            resampler: Resampler::new(rate, SampleRate::WIDE),
            resampled: Vec::new(),
            utterance: Utterance::default(),
            decodes: VecDeque::new(),
            draft: Default::default(),
            next_partial: Duration::ZERO,
            hint: Arc::default(),
        }
    }

    /// Serves the stream until either end is dropped.
    pub async fn run(mut self, mut input: mpsc::Receiver<SttInput>, events: mpsc::Sender<SttEvent>) {
        loop {
            let has_room = self.decodes.len() < BACKLOG;
            let oldest = async { Some((&mut self.decodes.front_mut()?.words).await) };
            tokio::select! {
                // Input first: it may have made the result out of date.
                biased;
                message = input.recv(), if has_room => match message {
                    Some(message) => self.take(message),
                    None => return,
                },
                Some(words) = oldest => {
                    let event = self.finish(words);
                    let failed = matches!(event, SttEvent::Failed(_));
                    if events.send(event).await.is_err() || failed {
                        return;
                    }
                }
                () = events.closed() => return,
            }
            let is_due = self.utterance.is_speaking() && self.utterance.heard() >= self.next_partial;
            if is_due && self.decodes.is_empty() && input.is_empty() {
                self.decode(self.utterance.so_far(), false);
            }
        }
    }

    fn take(&mut self, message: SttInput) {
        match message {
            SttInput::Audio(frame) => {
                self.resampled.clear();
                self.resampler.push(frame.samples(), &mut self.resampled);
                if let Some(cut) = self.utterance.push(&self.resampled, frame.duration()) {
                    self.decode(cut, true);
                }
            }
            SttInput::SpeechBegan(at) => {
                let before = self.utterance.start();
                self.utterance.begin(at);
                if self.utterance.start() != before {
                    self.next_partial = at.saturating_add(PARTIAL_EVERY).min(self.utterance.heard() + PARTIAL_EVERY);
                } else if let Some(decode) = self.decodes.back_mut().filter(|decode| Some(decode.start) == before) {
                    decode.is_final = false;
                    decode.priority.demote();
                }
            }
            SttInput::Finalize => {
                let stretch = self.utterance.pause();
                self.decode(stretch, true);
            }
            SttInput::Hint(text) => self.hint = self.whisper.model.hint(&text).into(),
            SttInput::Settled(at) => {
                self.utterance.settle(at);
                let owed = self.decodes.back().is_some_and(|decode| decode.is_final && decode.start < at);
                self.decodes.retain(|decode| decode.start >= at);
                if owed {
                    self.decode(self.utterance.so_far(), !self.utterance.is_speaking());
                }
            }
        }
    }

    fn decode(&mut self, Stretch { start, end, audio }: Stretch, is_final: bool) {
        self.decodes.retain(|decode| decode.is_final && decode.start < start);
        let priority = Priority::new(Stage::Stt, if is_final { Urgency::Attempt } else { Urgency::Partial });
        let (model, prompt, hint) = (self.whisper.model.clone(), self.whisper.prompt.clone(), self.hint.clone());
        let draft = if self.draft.0 == start { self.draft.1.clone() } else { Vec::new() };
        let others = self.whisper.others.clone();
        let work = async move { model.transcribe_among(&hint, &prompt, &others, &audio, &draft).await };
        let words = self.whisper.scheduler.run(priority.clone(), work);
        self.decodes.push_back(Decode { start, end, is_final, began: Instant::now(), priority, words });
    }

    fn finish(&mut self, words: Result<Words, ProviderError>) -> SttEvent {
        let Decode { start, end, is_final, began, .. } = self.decodes.pop_front().expect("it gave the words");
        // Partials take at most a third of the time, so they thin out on a busy machine.
        self.next_partial = end + PARTIAL_EVERY.max(3 * began.elapsed());
        words.map_or_else(SttEvent::Failed, |Words { text, tokens }| {
            self.draft = (start, tokens);
            SttEvent::Transcript(Transcript { text, start, end, is_final })
        })
    }
}
