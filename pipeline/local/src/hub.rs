//! Finds a model's files: in a folder, in the cache, or on the model hub.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_providers::{FailureKind, ProviderError};
use hf_hub::api::tokio::{ApiBuilder, ApiError, Progress};
use hf_hub::{Cache, Repo};
use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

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
    endpoint: Option<String>,
    stall: Duration,
}

#[derive(Clone)]
struct Meter(ProgressBar);

impl Progress for Meter {
    async fn init(&mut self, size: usize, _: &str) {
        self.0.set_length(size as u64);
    }

    async fn update(&mut self, size: usize) {
        self.0.inc(size as u64);
    }

    async fn finish(&mut self) {}
}

impl Hub {
    /// Follows `HF_HOME` and `HF_ENDPOINT`.
    pub fn from_env() -> Result<Self, ProviderError> {
        if std::env::var("HF_HOME").is_err() && std::env::home_dir().is_none() {
            return Err(refused("there is no home folder to keep models in; set HF_HOME"));
        }
        Ok(Self { cache: Cache::from_env(), endpoint: std::env::var("HF_ENDPOINT").ok(), stall: STALL })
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
            None => self.download(model, name).await?,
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

    async fn download(&self, model: &str, name: &str) -> Result<PathBuf, ProviderError> {
        let failed =
            |kind, cause: &str| ProviderError::new(NAME, kind, format!("cannot download {name} of {model}: {cause}"));
        let explained = |error| {
            let (kind, cause) = self.explain(&error);
            failed(kind, &cause)
        };
        let mut api = ApiBuilder::from_cache(self.cache.clone());
        if let Some(endpoint) = &self.endpoint {
            api = api.with_endpoint(endpoint.trim_end_matches('/').into());
        }
        let repo = api.build().map_err(explained)?.model(model.into());

        tracing::info!("downloading {name} of {model}");
        let bar = if std::io::stderr().is_terminal() { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
        let bar = bar.with_style(style.expect("the template is well formed")).with_message(model.to_owned());
        // In a task of its own, since the client panics on some malformed answers.
        let (mut transfer, file, meter) = (JoinSet::new(), name.to_owned(), Meter(bar.clone()));
        transfer.spawn(async move { repo.download_with_progress(&file, meter).await });
        let outcome = loop {
            let before = bar.position();
            match tokio::time::timeout(self.stall, transfer.join_next()).await {
                Ok(Some(Ok(outcome))) => break outcome.map_err(explained),
                Ok(_) => break Err(failed(FailureKind::Garbled, "the hub's answer is malformed; check HF_ENDPOINT")),
                Err(_) if bar.position() > before => {}
                Err(_) => break Err(failed(FailureKind::Unavailable, "the hub stopped sending; try again to resume")),
            }
        };
        let whole = Some(bar.position()) >= bar.length();
        bar.finish_and_clear();
        let path = outcome?;
        if !whole {
            // The client fills what never came with zeros, which would load as weights.
            let _ = path.canonicalize().and_then(std::fs::remove_file);
            let _ = std::fs::remove_file(&path);
            return Err(failed(FailureKind::Unavailable, "the hub sent only part of it; try again"));
        }
        Ok(path)
    }

    fn explain(&self, error: &ApiError) -> (FailureKind, String) {
        use FailureKind::{Garbled, Refused, Unavailable};
        match error {
            ApiError::RequestError(error) => match error.status().map(|status| status.as_u16()) {
                Some(status @ (401 | 403 | 404)) => {
                    (Refused, format!("the hub answered {status}; check the name, and that you have access to it"))
                }
                Some(status) => (Unavailable, format!("the hub answered {status}; try again later")),
                None => {
                    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
                    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                    (Unavailable, format!("{cause}; check the network and try again, or name a folder with the model"))
                }
            },
            ApiError::IoError(error) => {
                (Refused, format!("{error}; make room in {} or set HF_HOME", self.cache.path().display()))
            }
            ApiError::LockAcquisition(_) => (Unavailable, "another process is fetching it; try again after it".into()),
            other => (Garbled, format!("{other}; check HF_ENDPOINT and any proxy")),
        }
    }
}

/// Whether `name` can be one part of a path or an argument, and mean nothing else.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests;
