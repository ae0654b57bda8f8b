//! What an agent hears and speaks with in each of its languages.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use antiphon_agent::AgentFile;
use antiphon_core::speech::Language;
use antiphon_dialog::Responder;
use antiphon_local::{Models, OtherLanguage};
use antiphon_providers::{ProviderError, Stt, Tts};

use super::{Agent, choices, providers, warm_stage};
use crate::stored::StoredAudio;

/// An agent in one language. Each language has the same lanes.
#[derive(Clone, Copy)]
pub(crate) struct Tongue<'a> {
    pub file: &'a AgentFile,
    pub stt: &'a [Arc<dyn Stt>],
    pub tts: &'a [Arc<dyn Tts>],
    /// `None` until the agent is warm.
    pub stored: Option<&'a StoredAudio>,
}

/// The providers of a language in which calls do not begin.
pub(crate) struct Translation {
    stt: Vec<Arc<dyn Stt>>,
    tts: Vec<Arc<dyn Tts>>,
    stored: OnceLock<StoredAudio>,
}

impl Translation {
    pub(super) fn new((stt, tts): Speech) -> Self {
        Self { stt, tts, stored: OnceLock::new() }
    }
}

/// Recognisers and synthesisers, by lane.
pub(super) type Speech = (Vec<Arc<dyn Stt>>, Vec<Arc<dyn Tts>>);

/// Makes the providers of `file`, which is `agent` in one of its languages.
pub(super) async fn load_speech(agent: &AgentFile, file: &AgentFile, models: &Models) -> Result<Speech, ProviderError> {
    let (mut stt, mut tts) = (Vec::new(), Vec::new());
    let others = other_languages(agent, file);
    for choice in choices(&file.stt) {
        stt.push(providers::stt(choice, &others, models).await?);
    }
    for choice in choices(&file.tts) {
        tts.push(providers::tts(choice, models).await?);
    }
    Ok((stt, tts))
}

/// The languages of `agent` but that of `file`. In each, what matters most is to hear an urgent rule's words.
pub(super) fn other_languages(agent: &AgentFile, file: &AgentFile) -> Vec<OtherLanguage> {
    let others = agent.in_each_language().filter(|other| other.language() != file.language()).map(|other| {
        let (script, mut seen) = (&other.script, HashSet::new());
        let urgent = script.rules.iter().filter(|rule| rule.urgent).flat_map(|rule| &rule.keywords);
        let phrases = urgent.chain(script.flows.iter().flat_map(|flow| &flow.cues));
        let words: Vec<_> = phrases.flat_map(|phrase| phrase.split(' ')).filter(|word| seen.insert(*word)).collect();
        OtherLanguage { tag: other.language().tag().into(), hint: words.join(" ") }
    });
    others.collect()
}

impl Agent {
    /// Fetches what `load` leaves for later: the model that matches examples in languages other than English.
    pub async fn fetch_the_rest(&self, models: &Models) -> Result<(), ProviderError> {
        let is_needed = |file: &AgentFile| file.language() != Language::English && Responder::needs_embedder(file);
        if self.file.in_each_language().any(is_needed) { models.multilingual_embedder()?.warm().await } else { Ok(()) }
    }

    /// A language that it lacks gives its first.
    pub(crate) fn tongue(&self, language: Language) -> Tongue<'_> {
        match self.file.translations.iter().zip(&self.translations).find(|(file, _)| file.language() == language) {
            Some((file, own)) => Tongue { file, stt: &own.stt, tts: &own.tts, stored: own.stored.get() },
            None => Tongue { file: &self.file, stt: &self.stt, tts: &self.tts, stored: self.stored.get() },
        }
    }

    /// Voices each further language's own lines and urgent replies. The rest is voiced when it is needed, so that a
    /// second language does not double the first start.
    pub(super) async fn warm_translations(&self, cache: Option<&Path>) -> Result<(), ProviderError> {
        for (file, own) in self.file.translations.iter().zip(&self.translations) {
            let (stt, lane) = tokio::join!(warm_stage(&own.stt), warm_stage(&own.tts));
            let (_, lane) = (stt?, lane?);
            let voice = choices(&file.tts).nth(lane).map(|choice| &choice.endpoint);
            let phrases = self.responder.pressing_phrases(file.language());
            let _ = own.stored.set(StoredAudio::voice(file, &phrases, &*own.tts[lane], voice.zip(cache)).await?);
        }
        Ok(())
    }

    /// Adds "Para español, oprima nueve" and its like, each in its own language's voice, to the first language's sound.
    pub(super) fn add_offers(&self, stored: &mut StoredAudio) {
        for tongue in self.file.translations.iter().map(|file| self.tongue(file.language())) {
            if let Some((offer, own)) = tongue.file.speaking.offer.as_ref().zip(tongue.stored) {
                stored.add_offer(offer, own);
            }
        }
    }
}
