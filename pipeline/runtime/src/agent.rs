//! An agent file, with its providers made and its stored lines voiced.

mod cues;
pub(crate) mod providers;
mod tongue;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use antiphon_agent::{AgentFile, Choice, StageConfig};
use antiphon_core::speech::Language;
use antiphon_core::{Lane, Lanes, Settings, Stage, StandbyWhen};
use antiphon_dialog::router::CacheCounts;
use antiphon_dialog::{DialogError, Options, Responder};
use antiphon_gateway::Gateway;
use antiphon_local::Models;
use antiphon_providers::{FailureKind, Llm, Provider, ProviderError, ProviderInfo, Stt, Tts};
use futures_util::future::join_all;
use tongue::{Speech, Translation, load_speech, other_languages};

use crate::health::{Health, choose_regions};
use crate::stored::StoredAudio;

/// How long calls are held back for another language's download. After that it goes on beside them.
const WAIT_FOR_TRANSLATIONS: Duration = Duration::from_secs(30);

/// An agent that can take calls once it is warm.
pub struct Agent {
    pub(crate) file: Arc<AgentFile>,
    pub(crate) responder: Responder,
    pub(crate) gateway: Gateway,
    pub(crate) stt: Vec<Arc<dyn Stt>>,
    pub(crate) llm: Vec<Arc<dyn Llm>>,
    pub(crate) tts: Vec<Arc<dyn Tts>>,
    /// The primary LLM, if it hears and speaks too.
    pub(crate) realtime: Option<antiphon_providers::OpenAiRealtime>,
    pub(crate) stored: OnceLock<StoredAudio>,
    /// One for each of the file's translations.
    translations: Vec<Translation>,
    pub(crate) health: OnceLock<Health>,
}

impl Agent {
    /// Makes the providers that the file names, fetching and loading the embedded ones. Its databases go in `data`.
    pub async fn load(mut file: AgentFile, models: &Models, data: &Path) -> Result<Self, ProviderError> {
        choose_regions(&mut file).await;
        for translation in &mut file.translations {
            choose_regions(translation).await;
        }
        let mut speech = Vec::new();
        for own in file.in_each_language() {
            speech.push(load_speech(&file, own, models).await?);
        }
        Self::with_speech(file, models, speech, Options { data: data.to_owned(), ..Options::default() }).await
    }

    /// Adds what decides the replies to ears and a voice that serve for every language.
    pub(crate) async fn assemble(
        file: AgentFile,
        models: &Models,
        stt: Vec<Arc<dyn Stt>>,
        tts: Vec<Arc<dyn Tts>>,
        options: Options,
    ) -> Result<Self, ProviderError> {
        let speech = vec![(stt, tts); file.in_each_language().count()];
        Self::with_speech(file, models, speech, options).await
    }

    /// `speech` has an entry for each language.
    async fn with_speech(
        file: AgentFile,
        models: &Models,
        speech: Vec<Speech>,
        mut options: Options,
    ) -> Result<Self, ProviderError> {
        let mut speech = speech.into_iter();
        let ((stt, tts), translations) = (speech.next().unwrap_or_default(), speech.map(Translation::new).collect());
        let mut llm = Vec::new();
        for choice in choices(&file.llm).filter(|_| Responder::needs_llm(&file)) {
            llm.push(providers::llm(choice, models).await?);
        }
        let small = match &file.gateway.small {
            Some(small) => Some(providers::llm(&small.choice, models).await?),
            None => None,
        };
        let gateway = Gateway::load(&file, models, small).await?;
        for own in file.in_each_language().filter(|own| Responder::needs_embedder(own)) {
            match own.language() {
                Language::English => options.embedder = Some(models.embedder(None).await?),
                _ => options.multilingual_embedder = Some(models.multilingual_embedder()?),
            }
        }
        options.may_keep_waiting = stt.is_empty();
        let file = Arc::new(file);
        let responder = Responder::new(file.clone(), options).await.map_err(dialog_failure)?;
        let realtime = providers::speech_to_speech(&file.llm.primary)?;
        let (stored, health) = Default::default();
        Ok(Self { file, realtime, responder, gateway, stt, llm, tts, stored, translations, health })
    }

    /// Makes only the recogniser that the file names first.
    pub async fn load_stt(file: &AgentFile, models: &Models) -> Result<Arc<dyn Stt>, ProviderError> {
        providers::stt(&file.stt.primary, &other_languages(file, file), models).await
    }

    /// What the agent's file says.
    pub fn file(&self) -> &AgentFile {
        &self.file
    }

    /// Tries every provider and voices the stored lines, which are kept in `cache`. Each stage needs one provider that
    /// works, and none that refuses us. After [`FailureKind::Unavailable`] it may be called again.
    pub async fn warm(&self, cache: Option<&Path>) -> Result<(), ProviderError> {
        self.warm_within(cache, WAIT_FOR_TRANSLATIONS).await
    }

    /// The same, however long its other languages take: for when another agent takes its calls meanwhile.
    pub async fn warm_fully(&self, cache: Option<&Path>) -> Result<(), ProviderError> {
        self.warm_within(cache, Duration::MAX).await
    }

    async fn warm_within(&self, cache: Option<&Path>, for_translations: Duration) -> Result<(), ProviderError> {
        let (stt, llm, tts) = tokio::join!(warm_stage(&self.stt), warm_stage(&self.llm), warm_stage(&self.tts));
        let failures = [stt.as_ref().err(), llm.as_ref().err(), tts.as_ref().err()];
        if let Some(error) = failures.into_iter().flatten().min_by_key(|error| error.kind != FailureKind::Refused) {
            return Err(error.clone());
        }
        self.gateway.warm().await?;
        self.responder.warm().await.map_err(dialog_failure)?;
        let lane = tts?;
        let meanings = tokio::spawn(self.responder.warm_translations());
        let voice = choices(&self.file.tts).nth(lane).map(|choice| &choice.endpoint);
        self.warm_translations(cache).await?;
        let mut stored =
            StoredAudio::voice(&self.file, &self.responder.stored_phrases(), &*self.tts[lane], voice.zip(cache))
                .await?;
        self.add_offers(&mut stored);
        if tokio::time::timeout(for_translations, meanings).await.is_err() {
            tracing::warn!("the model for other languages is not ready yet; until it is, they go by keywords and keys");
        }
        let _ = self.stored.set(stored);
        Ok(())
    }

    /// It is warm, and can take calls.
    pub fn is_ready(&self) -> bool {
        self.stored.get().is_some()
    }

    /// How the cache of the LLM's answers has done, if the agent keeps one.
    pub fn cache_counts(&self) -> Option<CacheCounts> {
        self.responder.cache_counts()
    }

    /// The provider that did a stage's work on a lane. `None` for the stages that are ours.
    pub(crate) fn provider(&self, stage: Stage, lane: usize) -> Option<&ProviderInfo> {
        match stage {
            Stage::Stt => self.stt.get(lane).map(|provider| provider.info()),
            Stage::Ttft => self.llm.get(lane).map(|provider| provider.info()),
            Stage::Tts => self.tts.get(lane).map(|provider| provider.info()),
            Stage::Vad | Stage::Dispatch | Stage::Rtp => None,
        }
    }

    /// Some of its replies come from its file, not from an LLM.
    pub(crate) fn is_scripted(&self) -> bool {
        let script = &self.file.script;
        let has_no_topic = script.flows.is_empty() && script.rules.is_empty() && script.answers.is_empty();
        !(has_no_topic && script.learning.is_none() && self.translations.is_empty())
    }

    pub(crate) fn longest_tool(&self) -> Duration {
        self.file.tools.tools.iter().map(|tool| tool.timeout).max().unwrap_or_default()
    }

    pub(crate) fn settings(&self) -> Settings {
        let mut llm = lanes(&self.file.llm, &self.llm);
        if llm.lanes.is_empty() {
            // The router stands in the LLM's place, and runs on this CPU.
            llm.lanes.push(Lane { when: StandbyWhen::Failed, embedded: true });
        }
        Settings {
            budget: self.file.budget,
            stt: lanes(&self.file.stt, &self.stt),
            llm,
            tts: lanes(&self.file.tts, &self.tts),
            lines: self.stored.get().map(StoredAudio::lines).unwrap_or_default(),
            idle_after: Some(self.file.idle.after),
            writes: self.file.tools.tools.iter().any(|tool| tool.writes) || self.file.script.takes_messages(),
            max_call_length: self.file.max_call_length,
        }
    }
}

fn dialog_failure(error: DialogError) -> ProviderError {
    match error {
        DialogError::Embedder(error) => error,
        other => ProviderError::new("tools", FailureKind::Refused, other),
    }
}

fn choices<P>(stage: &StageConfig<P>) -> impl Iterator<Item = &Choice<P>> {
    std::iter::once(&stage.primary).chain(stage.standbys.iter().map(|standby| &standby.choice))
}

fn lanes<P, T: Provider + ?Sized>(stage: &StageConfig<P>, providers: &[Arc<T>]) -> Lanes {
    let whens = std::iter::once(StandbyWhen::Failed).chain(stage.standbys.iter().map(|standby| standby.when));
    let lanes = whens.zip(providers).map(|(when, provider)| Lane { when, embedded: provider.info().embedded });
    Lanes { lanes: lanes.collect(), timeout: stage.timeout }
}

/// Returns the first lane that works.
async fn warm_stage<T: Provider + ?Sized>(providers: &[Arc<T>]) -> Result<usize, ProviderError> {
    let results = join_all(providers.iter().map(|provider| provider.warm())).await;
    let working = results.iter().position(Result::is_ok);
    let errors = || results.iter().filter_map(|result| result.as_ref().err());
    let refusal = errors().find(|error| error.kind == FailureKind::Refused);
    if let Some(error) = refusal.or(errors().next().filter(|_| working.is_none())) {
        return Err(error.clone());
    }
    errors().for_each(|error| tracing::warn!("{error}; another provider will stand in"));
    Ok(working.unwrap_or_default())
}
