//! Finds a model's files: in a folder, in the cache, or on the model hub.

mod download;

use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_providers::ProviderError;
use hf_hub::{Cache, Repo};
use serde::de::DeserializeOwned;

use crate::{NAME, refused};

/// A download that brings nothing for this long has failed.
const STALL: Duration = Duration::from_secs(60);

/// One of a model's files.
pub struct ModelFile {
    path: PathBuf,
    downloaded: bool,
}

impl ModelFile {
    /// A file that the user named.
    pub fn at(path: PathBuf) -> Result<Self, ProviderError> {
        match path.is_file() {
            true => Ok(Self { path, downloaded: false }),
            false => Err(refused(format!("{} does not exist; check the model's path", path.display()))),
        }
    }

    /// Its contents.
    pub fn bytes(&self) -> Result<Vec<u8>, ProviderError> {
        std::fs::read(&self.path).map_err(|error| refused(format!("cannot read {}: {error}", self.path.display())))
    }

    /// Its contents as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ProviderError> {
        let bytes = self.bytes()?;
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(|e| self.damaged(e))
    }

    /// The error for contents that make no sense.
    pub fn damaged(&self, cause: impl ToString) -> ProviderError {
        let advice = if self.downloaded { "delete it, and it will be downloaded again" } else { "get a fresh copy" };
        let cause: String = cause.to_string().lines().next().unwrap_or_default().chars().take(200).collect();
        refused(format!("{} is damaged or incomplete ({cause}); {advice}", self.path.display()))
    }
}

/// The model hub and its cache.
pub struct Hub {
    cache: Cache,
    endpoint: String,
    stall: Duration,
}

impl Hub {
    /// Follows `HF_HOME` and `HF_ENDPOINT`.
    pub fn from_env() -> Result<Self, ProviderError> {
        if std::env::var("HF_HOME").is_err() && std::env::home_dir().is_none() {
            return Err(refused("there is no home folder to keep models in; set HF_HOME"));
        }
        let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        Ok(Self { cache: Cache::from_env(), endpoint, stall: STALL })
    }

    /// The file `name` of `model`, which is a hub name or the absolute path of a folder.
    pub async fn file(&self, model: &str, name: &str) -> Result<ModelFile, ProviderError> {
        if Path::new(model).is_absolute() {
            return ModelFile::at(Path::new(model).join(name));
        }
        if model.split('/').count() != 2 || !model.split('/').all(is_plain_name) {
            return Err(refused(format!("{model:?} is neither a hub name such as owner/model nor an absolute path")));
        }
        let path = match self.cached(model, name) {
            Some(path) => path,
            None => self.download(model, name).await.map_err(|download::Failure(kind, cause)| {
                ProviderError::new(NAME, kind, format!("cannot download {name} of {model}: {cause}"))
            })?,
        };
        Ok(ModelFile { path, downloaded: true })
    }

    fn cached(&self, model: &str, name: &str) -> Option<PathBuf> {
        // Fetching a second voice moves the cache to the hub's newest revision, and leaves the first in an older one.
        self.cache.model(model.into()).get(name).or_else(|| {
            let snapshots = self.cache.path().join(Repo::model(model.into()).folder_name()).join("snapshots");
            snapshots.read_dir().ok()?.flatten().map(|snapshot| snapshot.path().join(name)).find(|path| path.is_file())
        })
    }
}

/// Whether `name` can be one part of a path or an argument, and mean nothing else.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests;
