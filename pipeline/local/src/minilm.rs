//! Sentence embeddings from a BERT model in ONNX, such as MiniLM: the mean of its last layer.

use std::sync::Arc;

use antiphon_providers::{Embedder, FailureKind, Job, Provider, ProviderError, ProviderInfo, Urgency};
use rten::{Model, ModelOptions, RunOptions};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use crate::NAME;
use crate::hub::{Hub, ModelFile};
use crate::nn::add;
use crate::scheduler::{Priority, Scheduler, Stage};

/// The model that an agent gets unless it names one.
pub const DEFAULT: &str = "Xenova/all-MiniLM-L6-v2";
/// Only the start of a longer text is read. It is about 40 s of speech.
const TOKENS: usize = 128;
/// More than [`TOKENS`] can hold, so that no text takes long to tokenize.
pub const BYTES: usize = 4_096;

/// Finds the graph and the tokenizer. The graph is the one in `f32`, whose scores are the same on every CPU.
pub async fn files(model: &str) -> Result<[ModelFile; 2], ProviderError> {
    let hub = Hub::from_env()?;
    let tokenizer = hub.file(model, "tokenizer.json").await?;
    Ok([hub.file(model, "onnx/model.onnx").await?, tokenizer])
}

/// A loaded model.
pub struct Encoder {
    graph: Model,
    tokenizer: Tokenizer,
    options: RunOptions,
}

impl Encoder {
    /// Reads the model, and tries it.
    pub fn load(onnx: &ModelFile, json: &ModelFile, options: RunOptions) -> Result<Self, ProviderError> {
        let mut tokenizer: Tokenizer = json.json()?;
        let truncation = TruncationParams { max_length: TOKENS, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| json.damaged(error))?;
        tokenizer.set_encode_special_tokens(true);
        let graph = ModelOptions::with_all_ops().prepack_weights(true).load(onnx.bytes()?);
        let encoder = Self { graph: graph.map_err(|error| onnx.damaged(error))?, tokenizer, options };
        encoder.embed("Hello.").map_err(|error| onnx.damaged(error))?;
        Ok(encoder)
    }

    fn embed(&self, text: &str) -> Result<Vec<f32>, tokenizers::Error> {
        let tokens: Vec<i32> = self.tokenizer.encode_fast(text, true)?.get_ids().iter().map(|&id| id as i32).collect();
        let shape = [1, tokens.len()];
        let mut inputs = vec![
            (self.graph.node_id("input_ids")?, NdTensor::from_data(shape, tokens).into()),
            (self.graph.node_id("attention_mask")?, NdTensor::full(shape, 1_i32).into()),
        ];
        inputs.extend(self.graph.find_node("token_type_ids").map(|id| (id, NdTensor::full(shape, 0_i32).into())));
        let output = *self.graph.output_ids().first().ok_or("it has no output")?;
        let [rows] = self.graph.run_n(inputs, [output], Some(self.options.clone()))?;
        let rows = NdTensor::<f32, 3>::try_from(rows)?;
        unit_mean(&rows.to_vec(), rows.size(2))
    }
}

/// The mean of rows of `width`, scaled to a length of 1.
pub fn unit_mean(rows: &[f32], width: usize) -> Result<Vec<f32>, tokenizers::Error> {
    let mut sum = vec![0.0; width];
    rows.chunks(sum.len().max(1)).for_each(|row| add(&mut sum, row));
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
    match length.is_normal() {
        true => Ok(sum.into_iter().map(|value| value / length).collect()),
        false => Err("its output is empty or not a number".into()),
    }
}

/// An embedding model.
pub struct MiniLm {
    info: ProviderInfo,
    encoder: Arc<Encoder>,
    scheduler: Scheduler,
}

impl MiniLm {
    /// Serves `encoder` on `scheduler`.
    pub fn new(name: &str, encoder: Arc<Encoder>, scheduler: Scheduler) -> Self {
        Self { info: crate::info(name), encoder, scheduler }
    }
}

#[async_trait::async_trait]
impl Provider for MiniLm {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        self.embed("Hello.", Job::new(Urgency::Partial, None)).await.map(drop)
    }
}

#[async_trait::async_trait]
impl Embedder for MiniLm {
    async fn embed(&self, text: &str, job: Job) -> Result<Vec<f32>, ProviderError> {
        let (encoder, text) = (self.encoder.clone(), text[..text.floor_char_boundary(BYTES)].to_owned());
        let vector = self.scheduler.run(Priority::of(Stage::Meaning, job), async move { encoder.embed(&text) }).await?;
        vector.map_err(|error| ProviderError::new(NAME, FailureKind::Garbled, error))
    }
}
