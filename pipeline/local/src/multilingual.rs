//! Sentence embeddings for languages other than English: the mean of a BERT model's last layer.

use std::sync::Arc;

use antiphon_providers::{Embedder, FailureKind, Job, Provider, ProviderError, ProviderInfo, Urgency};
use tokenizers::{Tokenizer, TruncationParams};
use tokio::sync::OnceCell;

use crate::NAME;
use crate::bert::{self, Bert};
use crate::minilm::{BYTES, unit_mean};
use crate::pretrained::{Architecture, Pretrained};
use crate::scheduler::{Priority, Scheduler, Stage};

impl Architecture for bert::Config {
    const TYPE: &str = "bert";
    const DEFAULT: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

    fn is_supported(&self) -> bool {
        bert::Config::is_supported(self)
    }

    fn vocabulary(&self) -> usize {
        self.vocab_size as usize
    }
}

/// The model. It is large, so it is fetched and loaded only when it is first asked for an embedding.
pub struct Multilingual {
    info: ProviderInfo,
    scheduler: Scheduler,
    loaded: OnceCell<Arc<(Bert, Tokenizer)>>,
}

impl Multilingual {
    pub fn new(scheduler: Scheduler) -> Self {
        Self { info: crate::info(bert::Config::DEFAULT), scheduler, loaded: OnceCell::new() }
    }

    async fn load(&self) -> Result<Arc<(Bert, Tokenizer)>, ProviderError> {
        let files = Pretrained::<bert::Config>::fetch(&self.info.model).await?;
        let read = async move {
            let (bert, mut tokenizer) = files.read(|config, weights| Bert::load(config, weights, ""))?;
            let truncation = TruncationParams { max_length: bert::POSITIONS, ..Default::default() };
            tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(crate::refused)?;
            tokenizer.set_encode_special_tokens(true);
            Ok(Arc::new((bert, tokenizer)))
        };
        self.scheduler.run(Priority::new(Stage::Llm, Urgency::Partial), read).await?
    }
}

#[async_trait::async_trait]
impl Provider for Multilingual {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        self.embed("Hola.", Job::new(Urgency::Partial, None)).await.map(drop)
    }
}

#[async_trait::async_trait]
impl Embedder for Multilingual {
    async fn embed(&self, text: &str, job: Job) -> Result<Vec<f32>, ProviderError> {
        let model = self.loaded.get_or_try_init(|| self.load()).await?.clone();
        let text = text[..text.floor_char_boundary(BYTES)].to_owned();
        let work = async move {
            let (bert, tokenizer) = &*model;
            let tokens = tokenizer.encode_fast(text, true)?;
            unit_mean(&bert.encode(&[tokens.get_ids()]).await, bert.width())
        };
        let vector = self.scheduler.run(Priority::of(Stage::Meaning, job), work).await?;
        vector.map_err(|error| ProviderError::new(NAME, FailureKind::Garbled, error))
    }
}
