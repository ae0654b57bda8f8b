//! A model in the layout of Transformers: `config.json`, `tokenizer.json` and `model.safetensors`.

use antiphon_providers::ProviderError;
use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;

use crate::hub::{Hub, ModelFile};
use crate::nn::Checkpoint;
use crate::refused;

/// The `config.json` of a family of models.
pub trait Architecture: DeserializeOwned + Sync {
    /// Its `model_type`.
    const TYPE: &str;
    /// The model that an agent gets unless it names one.
    const DEFAULT: &str;

    /// Whether the kernels can run it.
    fn is_supported(&self) -> bool;

    /// How many tokens there are.
    fn vocabulary(&self) -> usize;
}

/// A model's files, on this machine.
pub struct Pretrained<A> {
    pub name: String,
    pub config: A,
    tokenizer: ModelFile,
    weights: ModelFile,
}

impl<A: Architecture> Pretrained<A> {
    /// Finds the files. A model that cannot run is refused before its weights are downloaded.
    pub async fn fetch(name: &str) -> Result<Self, ProviderError> {
        let hub = Hub::from_env()?;
        let config: serde_json::Value = hub.file(name, "config.json").await?.json()?;
        let unsupported =
            |why: String| refused(format!("{name} is not supported ({why}); use a model like {}", A::DEFAULT));
        if config["model_type"] != A::TYPE {
            return Err(unsupported(format!("its model_type is {}, not \"{}\"", config["model_type"], A::TYPE)));
        }
        let config = A::deserialize(config).map_err(|error| unsupported(format!("config.json: {error}")))?;
        if !config.is_supported() {
            return Err(unsupported("attention heads must be 64 wide, and positions unscaled".into()));
        }
        let (tokenizer, weights) =
            (hub.file(name, "tokenizer.json").await?, hub.file(name, "model.safetensors").await?);
        Ok(Self { name: name.into(), config, tokenizer, weights })
    }

    /// Reads the tokenizer, and has `build` read the weights.
    pub fn read<N: Send>(
        &self,
        build: impl FnOnce(&A, &Checkpoint) -> Result<N, String> + Send,
    ) -> Result<(N, Tokenizer), ProviderError> {
        let (bytes, tokenizer) = rayon::join(|| self.weights.bytes(), || self.tokenizer());
        let (bytes, tokenizer) = (bytes?, tokenizer?);
        let network = Checkpoint::new(&bytes).and_then(|checkpoint| build(&self.config, &checkpoint));
        Ok((network.map_err(|cause| self.weights.damaged(cause))?, tokenizer))
    }

    fn tokenizer(&self) -> Result<Tokenizer, ProviderError> {
        let tokenizer: Tokenizer = self.tokenizer.json()?;
        match tokenizer.get_vocab(true).values().all(|&token| (token as usize) < self.config.vocabulary()) {
            true => Ok(tokenizer),
            false => Err(self.tokenizer.damaged("it has more tokens than the model")),
        }
    }
}
