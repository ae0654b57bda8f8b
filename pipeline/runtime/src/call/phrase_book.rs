//! The primary synthesiser, with the sentences that need no voicing put in front of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use antiphon_audio::SampleRate;
use antiphon_core::speech::Language;
use antiphon_providers::{Job, TtsEvent, TtsSession, Utterance};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::Agent;
use crate::stored::synthesize;

/// The openings that one call keeps. The oldest makes room.
const MOST_PREPARED: usize = 16;

pub(super) struct PhraseBook {
    agent: Arc<Agent>,
    language: Language,
    session: Arc<dyn TtsSession>,
    rate: SampleRate,
    prepared: Mutex<VecDeque<(String, Vec<i16>)>>,
    prepared_characters: AtomicU64,
}

impl PhraseBook {
    pub(super) fn new(agent: Arc<Agent>, language: Language, session: Arc<dyn TtsSession>, rate: SampleRate) -> Self {
        Self { agent, language, session, rate, prepared: Mutex::default(), prepared_characters: AtomicU64::new(0) }
    }

    /// Voices a sentence that may soon be needed, when there is nothing more urgent to do.
    pub(super) async fn prepare(&self, sentence: String) {
        if self.has(&sentence) {
            return;
        }
        self.prepared_characters.fetch_add(sentence.chars().count() as u64, Ordering::Relaxed);
        if let Ok(samples) = synthesize(&*self.session, self.rate, "tts", sentence.clone()).await {
            let mut prepared = self.prepared.lock();
            prepared.truncate(MOST_PREPARED - 1);
            prepared.push_front((sentence, samples));
        }
    }

    /// The characters that have been voiced in advance since this was last asked.
    pub(super) fn take_prepared_characters(&self) -> u64 {
        self.prepared_characters.swap(0, Ordering::Relaxed)
    }

    pub(super) fn has(&self, sentence: &str) -> bool {
        self.agent.tongue(self.language).stored.is_some_and(|stored| stored.has_sentence(sentence))
            || self.prepared.lock().iter().any(|(text, _)| text == sentence)
    }

    fn find(&self, sentence: &str) -> Option<Vec<i16>> {
        let stored = self.agent.tongue(self.language).stored.and_then(|stored| stored.sentence(sentence, self.rate));
        stored.or_else(|| Some(self.prepared.lock().iter().find(|(text, _)| text == sentence)?.1.clone()))
    }

    pub(super) fn speak(self: Arc<Self>, job: Job) -> Utterance {
        let (phrases, mut waiting) = mpsc::channel::<String>(Utterance::PHRASE_QUEUE);
        let (voiced, events) = mpsc::channel(4);
        let Utterance { phrases: to_voice, events: mut from_voice } = self.session.speak(job);
        // The synthesiser gets each phrase at once, while those before it are still being passed on.
        let (order, mut in_order) = mpsc::channel(Utterance::PHRASE_QUEUE);
        let sort = async move {
            while let Some(phrase) = waiting.recv().await {
                let found = self.find(&phrase);
                if found.is_none() {
                    let _ = to_voice.send(phrase).await;
                }
                let _ = order.send(found).await;
            }
            drop((to_voice, order));
            std::future::pending::<()>().await;
        };
        let listener = voiced.clone();
        let pass_on = async move {
            while let Some(found) = in_order.recv().await {
                if let Some(samples) = found {
                    voiced.send(TtsEvent::Audio(samples)).await.ok()?;
                } else {
                    while let event = from_voice.recv().await?
                        && !matches!(event, TtsEvent::PhraseDone)
                    {
                        voiced.send(event).await.ok()?;
                    }
                }
                voiced.send(TtsEvent::PhraseDone).await.ok()?;
            }
            Some(())
        };
        antiphon_providers::spawn_in_call(async move {
            tokio::select! {
                () = sort => {}
                _ = pass_on => {}
                () = listener.closed() => {}
            }
        });
        Utterance { phrases, events }
    }
}
