//! The call's requests to synthesisers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use antiphon_core::speech::Language;
use antiphon_core::{AttemptId, Event, Sound, VoiceEvent};
use antiphon_providers::{Job, TtsEvent, TtsSession, WordTime};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Delivery;
use super::phrase_book::PhraseBook;
use super::speech_to_speech::SpeechToSpeech;
use crate::Agent;

struct Speech {
    /// `None` once the last phrase has been sent.
    phrases: Option<mpsc::Sender<String>>,
    _forwarder: AbortOnDropHandle<()>,
}

/// The synthesisers of one language, by lane.
struct Cast {
    sessions: Vec<Arc<dyn TtsSession>>,
    /// `None` for an agent that has only an LLM's words.
    book: Option<Arc<PhraseBook>>,
}

impl Cast {
    fn connect(agent: &Arc<Agent>, language: Language, rate: SampleRate) -> Self {
        let sessions: Vec<Arc<dyn TtsSession>> =
            agent.tongue(language).tts.iter().map(|tts| tts.session(rate).into()).collect();
        let primary = sessions.first().filter(|_| agent.is_scripted());
        let book = primary.map(|primary| Arc::new(PhraseBook::new(agent.clone(), language, primary.clone(), rate)));
        Self { sessions, book }
    }
}

pub(super) struct Voices {
    agent: Arc<Agent>,
    /// Each is connected when its language is first spoken.
    casts: HashMap<Language, Cast>,
    /// That of the call.
    pub(super) language: Language,
    /// The attempts that have named their own, which is not the call's until they are played.
    languages: HashMap<AttemptId, Language>,
    model: Option<SpeechToSpeech>,
    rate: SampleRate,
    speeches: HashMap<(AttemptId, usize), Speech>,
    deliver: mpsc::Sender<Delivery>,
}

impl Voices {
    pub(super) fn new(
        agent: &Arc<Agent>,
        rate: SampleRate,
        deliver: mpsc::Sender<Delivery>,
        model: Option<SpeechToSpeech>,
    ) -> Self {
        let (agent, language) = (agent.clone(), agent.file.language());
        let casts = HashMap::from([(language, Cast::connect(&agent, language, rate))]);
        Self { agent, casts, language, languages: HashMap::new(), model, rate, speeches: HashMap::new(), deliver }
    }

    pub(super) fn phrase_book(&self) -> Option<Arc<PhraseBook>> {
        self.casts.get(&self.language)?.book.clone()
    }

    pub(super) fn set_language_of(&mut self, attempt: AttemptId, language: Language) {
        // Only the latest attempts can still speak.
        self.languages.retain(|earlier, _| self.speeches.keys().any(|(owner, _)| owner == earlier));
        self.languages.insert(attempt, language);
    }

    /// Returns a failure if the synthesiser can take no more.
    pub(super) fn speak(&mut self, attempt: AttemptId, lane: usize, text: String, job: Job) -> Option<Event> {
        let language = self.languages.get(&attempt).copied().unwrap_or(self.language);
        let cast = self.casts.entry(language).or_insert_with(|| Cast::connect(&self.agent, language, self.rate));
        let speech = self.speeches.entry((attempt, lane)).or_insert_with(|| {
            let utterance = match &cast.book {
                Some(book) if lane == 0 => book.clone().speak(job.clone()),
                _ => cast.sessions[lane].speak(job.clone()),
            };
            let utterance = match &self.model {
                Some(model) if lane == 0 => model.speak(&job, utterance),
                _ => utterance,
            };
            let forwarding = forward(utterance.events, self.rate, (attempt, lane), self.deliver.clone());
            Speech {
                phrases: Some(utterance.phrases),
                _forwarder: AbortOnDropHandle::new(antiphon_providers::spawn_in_call(forwarding)),
            }
        });
        let is_full = matches!(speech.phrases.as_ref()?.try_send(text), Err(mpsc::error::TrySendError::Full(_)));
        is_full.then_some(Event::Voice(attempt, lane, VoiceEvent::Failed))
    }

    pub(super) fn end(&mut self, attempt: AttemptId, lane: usize) {
        self.speeches.get_mut(&(attempt, lane)).and_then(|speech| speech.phrases.take());
    }

    pub(super) fn stop(&mut self, attempt: AttemptId, lane: usize) {
        self.speeches.remove(&(attempt, lane));
    }

    pub(super) fn drop_attempt(&mut self, attempt: AttemptId) {
        self.speeches.retain(|(owner, _), _| *owner != attempt);
    }
}

/// Passes an utterance on without its leading silence, which the caller would only wait through.
async fn forward(
    mut events: mpsc::Receiver<TtsEvent>,
    rate: SampleRate,
    (attempt, lane): (AttemptId, usize),
    deliver: mpsc::Sender<Delivery>,
) {
    let report = async |event| _ = deliver.send(Delivery::Engine(Event::Voice(attempt, lane, event))).await;
    let mut has_sounded = false;
    // The silence cut from this phrase's start, and the words that were timed while it was still being cut.
    let (mut trimmed, mut early_words) = (Duration::ZERO, Vec::new());
    let timed = |word: WordTime, trimmed| VoiceEvent::Word {
        letters: word.letters,
        middle: word.middle.saturating_sub(trimmed),
    };
    while let Some(event) = events.recv().await {
        match event {
            TtsEvent::Audio(mut samples) => {
                let start = if has_sounded { Some(0) } else { first_audible(rate, &samples) };
                trimmed += rate.duration(start.unwrap_or(samples.len()));
                let Some(start) = start.filter(|_| !samples.is_empty()) else { continue };
                has_sounded = true;
                samples.drain(..start);
                report(VoiceEvent::Sound(Sound { length: rate.duration(samples.len()), samples })).await;
                for word in std::mem::take(&mut early_words) {
                    report(timed(word, trimmed)).await;
                }
            }
            TtsEvent::Word(word) if has_sounded => report(timed(word, trimmed)).await,
            TtsEvent::Word(word) => early_words.push(word),
            TtsEvent::PhraseDone => {
                (trimmed, early_words) = (Duration::ZERO, Vec::new());
                report(VoiceEvent::PhraseDone).await;
            }
            TtsEvent::Failed(error) => {
                tracing::warn!("{error}");
                break;
            }
        }
    }
    // The engine ignores this once every phrase is done.
    report(VoiceEvent::Failed).await;
}
