//! Loads each model once, and hands out its providers.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use antiphon_providers::{Embedder, Llm, ProviderError, Stt, Tts, Urgency};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::hub::ModelFile;
use crate::llama::{self, Generator, Llama};
use crate::minilm::{self, Encoder, MiniLm};
use crate::multilingual::Multilingual;
use crate::ner::{self, Labeller, NameFinder};
use crate::piper::formant::{self, Formant};
use crate::piper::{self, Piper, Voice};
use crate::pretrained::{Architecture, Pretrained};
use crate::scheduler::{Priority, Scheduler, Stage};
use crate::whisper::{self, OtherLanguage, Transcriber, Whisper};

const ENGLISH_VOICE: &str = "en_US-ljspeech-medium";
const SPANISH_VOICE: &str = "es_MX-ald-medium";
/// It stands in for a Spanish voice that cannot be downloaded.
const PLAIN_SPANISH_VOICE: &str = "espeak-es-419";

/// Loaded models of one kind, by name. A load that fails is tried again by the next to ask.
type Loaded<T> = Mutex<HashMap<String, Arc<OnceCell<Arc<T>>>>>;

/// The embedded models and the threads that run them. One copy of each model serves every call and agent.
///
/// A model is named as on the model hub, from which it is downloaded once, or by the absolute path of its folder.
#[derive(Default)]
pub struct Models {
    scheduler: OnceLock<Result<Scheduler, ProviderError>>,
    transcribers: Loaded<Transcriber>,
    generators: Loaded<Generator>,
    voices: Loaded<Voice>,
    formants: Loaded<Formant>,
    encoders: Loaded<Encoder>,
    multilingual: OnceLock<Arc<Multilingual>>,
    labellers: Loaded<Labeller>,
    refuses_stand_ins: bool,
}

impl Models {
    /// Loads nothing and starts no thread until a model is asked for.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, but a voice that cannot be downloaded is an error in every language.
    pub fn without_stand_ins() -> Self {
        Self { refuses_stand_ins: true, ..Self::default() }
    }

    /// A Whisper model, by default `openai/whisper-base`. `language` is a BCP 47 tag, by default `en`.
    pub async fn stt(&self, model: Option<&str>, language: Option<&str>) -> Result<Arc<dyn Stt>, ProviderError> {
        self.stt_among(model, language, &[]).await
    }

    /// The same, but speech that is plainly in one of the `others` is written in that language.
    pub async fn stt_among(
        &self,
        model: Option<&str>,
        language: Option<&str>,
        others: &[OtherLanguage],
    ) -> Result<Arc<dyn Stt>, ProviderError> {
        let name = model.unwrap_or(whisper::Config::DEFAULT);
        let model = self.load(&self.transcribers, name, Pretrained::fetch(name), Transcriber::load).await?;
        Ok(Arc::new(Whisper::new(name, model, language.unwrap_or("en"), self.scheduler()?)?.among(others)))
    }

    /// A chat model, by default `HuggingFaceTB/SmolLM2-360M-Instruct`.
    pub async fn llm(&self, model: Option<&str>) -> Result<Arc<dyn Llm>, ProviderError> {
        let name = model.unwrap_or(llama::Config::DEFAULT);
        let model = self.load(&self.generators, name, Pretrained::fetch(name), Generator::load).await?;
        Ok(Arc::new(Llama::new(name, model, self.scheduler()?)))
    }

    /// The default chat model's perplexity on `text`, which shows what quantizing it has cost.
    pub async fn perplexity(&self, text: String) -> Result<f64, ProviderError> {
        let name = llama::Config::DEFAULT;
        let model = self.load(&self.generators, name, Pretrained::fetch(name), Generator::load).await?;
        let priority = Priority::new(Stage::Llm, Urgency::Partial);
        self.scheduler()?.run(priority, async move { model.perplexity(&text).await }).await
    }

    /// A Piper voice, by default `en_US-ljspeech-medium`. A path may name the `.onnx` file or its folder. A name
    /// such as `espeak-es-419` is one of espeak-ng's own.
    pub async fn tts(&self, voice: Option<&str>) -> Result<Arc<dyn Tts>, ProviderError> {
        let (name, scheduler) = (voice.unwrap_or(ENGLISH_VOICE), self.scheduler()?);
        if let Some(own) = name.strip_prefix(formant::PREFIX).map(String::from) {
            let voice = self.load(&self.formants, name, async { Ok(own) }, |own| Formant::load(&own)).await?;
            return Ok(Arc::new(Piper::new(name, voice, scheduler)));
        }
        let options = scheduler.run_options();
        let load = |[onnx, json]: [ModelFile; 2]| Voice::load(&onnx, &json, options);
        Ok(Arc::new(Piper::new(name, self.load(&self.voices, name, piper::files(name), load).await?, scheduler)))
    }

    /// A voice for `language`, a BCP 47 tag. Spanish has a default of its own, and does not keep an agent from
    /// starting when the hub cannot give its voice.
    pub async fn tts_for(&self, voice: Option<&str>, language: Option<&str>) -> Result<Arc<dyn Tts>, ProviderError> {
        if language.and_then(|tag| tag.split('-').next()).is_none_or(|code| !code.eq_ignore_ascii_case("es")) {
            return self.tts(voice).await;
        }
        let name = voice.unwrap_or(SPANISH_VOICE);
        if name.starts_with("es_")
            && !self.refuses_stand_ins
            && let Err(error) = piper::files(name).await
        {
            tracing::warn!("{}. Spanish is spoken by the robotic voice {PLAIN_SPANISH_VOICE} instead", error.cause);
            return self.tts(Some(PLAIN_SPANISH_VOICE)).await;
        }
        self.tts(Some(name)).await
    }

    /// A sentence embedding model, by default `Xenova/all-MiniLM-L6-v2`.
    pub async fn embedder(&self, model: Option<&str>) -> Result<Arc<dyn Embedder>, ProviderError> {
        let (name, scheduler) = (model.unwrap_or(minilm::DEFAULT), self.scheduler()?);
        let options = scheduler.run_options();
        let load = |[onnx, json]: [ModelFile; 2]| Encoder::load(&onnx, &json, options);
        Ok(Arc::new(MiniLm::new(name, self.load(&self.encoders, name, minilm::files(name), load).await?, scheduler)))
    }

    /// The embedding model for languages other than English. Nothing is fetched or loaded until it is used.
    pub fn multilingual_embedder(&self) -> Result<Arc<dyn Embedder>, ProviderError> {
        let scheduler = self.scheduler()?;
        Ok(self.multilingual.get_or_init(|| Multilingual::new(scheduler).into()).clone())
    }

    /// A model that finds names, by default `dslim/bert-base-NER`.
    pub async fn name_finder(&self, model: Option<&str>) -> Result<NameFinder, ProviderError> {
        let name = model.unwrap_or(ner::DEFAULT);
        Ok(NameFinder::new(
            self.load(&self.labellers, name, ner::files(name), Labeller::load).await?,
            self.scheduler()?,
        ))
    }

    /// For tests: gives the model threads work that panics.
    #[doc(hidden)]
    pub fn panic_on_cue(&self) {
        if let Ok(scheduler) = self.scheduler() {
            scheduler.spawn(Priority::new(Stage::Llm, Urgency::Attempt), async { panic!("on cue") });
        }
    }

    fn scheduler(&self) -> Result<Scheduler, ProviderError> {
        self.scheduler.get_or_init(Scheduler::start).clone()
    }

    async fn load<T: Send + Sync + 'static, F: Send + 'static>(
        &self,
        loaded: &Loaded<T>,
        name: &str,
        files: impl Future<Output = Result<F, ProviderError>>,
        load: impl FnOnce(F) -> Result<T, ProviderError> + Send + 'static,
    ) -> Result<Arc<T>, ProviderError> {
        let slot = loaded.lock().entry(name.into()).or_default().clone();
        let first = || async {
            let files = files.await?;
            let priority = Priority::new(Stage::Llm, Urgency::Partial);
            self.scheduler()?.run(priority, async move { load(files).map(Arc::new) }).await?
        };
        slot.get_or_try_init(first).await.cloned()
    }
}
