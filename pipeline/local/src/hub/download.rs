//! Downloads one file into the hub's cache, and resumes where an earlier try broke off.
//!
//! It asks as the hub's Python client does, with HEAD and then GET. hf-hub's own client wants the revision in the
//! answer to a ranged GET, which mirrors leave out.

use std::fs::{File, TryLockError};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_providers::FailureKind::{self, Garbled, Refused, Unavailable};
use hub_http::redirect::{Attempt, Policy};
use hub_http::{Client, Method, RequestBuilder, StatusCode};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Hub, is_plain_name};

/// Why a download failed, and what to do about it.
pub struct Failure(pub FailureKind, pub String);

impl From<hub_http::Error> for Failure {
    fn from(error: hub_http::Error) -> Self {
        match error.status().map(|status| status.as_u16()) {
            Some(status @ (401 | 403 | 404)) => {
                Self(Refused, format!("the hub answered {status}; check the name, and that you have access to it"))
            }
            Some(status) => Self(Unavailable, format!("the hub answered {status}; try again later")),
            None if error.is_builder() => Self(Refused, "the request is malformed; check HF_ENDPOINT".into()),
            None if error.is_timeout() => Self(Unavailable, "the hub stopped sending; try again to resume".into()),
            None => {
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                Self(Unavailable, format!("{cause}; check the network and try again, or name a folder with the model"))
            }
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self(Refused, format!("{error}; set HF_HOME to a folder that has room and can be written"))
    }
}

impl Hub {
    fn request(&self, method: Method, path: &str, redirects: Policy) -> Result<RequestBuilder, Failure> {
        let client = Client::builder().connect_timeout(self.stall).read_timeout(self.stall).redirect(redirects);
        let request = client.build()?.request(method, format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        Ok(match self.cache.token() {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    /// The newest revision, and the file's size in it if the hub says.
    async fn revision(&self, model: &str, name: &str) -> Result<(String, Option<u64>), Failure> {
        // Large files redirect to a store that knows nothing of revisions.
        let within_the_hub = |next: Attempt| match next.previous() {
            [first, rest @ ..] if rest.len() < 5 && first.origin() == next.url().origin() => next.follow(),
            _ => next.stop(),
        };
        let head =
            self.request(Method::HEAD, &format!("{model}/resolve/main/{name}"), Policy::custom(within_the_hub))?;
        let head = head.send().await?.error_for_status()?;
        let header = |name| head.headers().get(name).and_then(|value| value.to_str().ok());
        let size = header("x-linked-size").or(header("content-length").filter(|_| head.status().is_success()));
        match header("x-repo-commit").filter(|commit| is_plain_name(commit)) {
            Some(commit) => Ok((commit.into(), size.and_then(|size| size.parse().ok()))),
            None => Err(Failure(Garbled, "the answer is not a model hub's; check HF_ENDPOINT and any proxy".into())),
        }
    }

    /// Gives the file's place in the cache, where it appears only when it is whole.
    pub(super) async fn download(&self, model: &str, name: &str) -> Result<PathBuf, Failure> {
        let (commit, size) = self.revision(model, name).await?;
        let cache = self.cache.model(model.into());
        let path = cache.pointer_path(&commit).join(name);
        let part = path.with_added_extension("part");
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        let mut file = File::options().create(true).append(true).open(&part)?;
        // Another process may be fetching it. If that one stalls, it gives up and lets go.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        if path.is_file() {
            return Ok(path);
        }

        tracing::info!("downloading {name} of {model}");
        let mut get = self.request(Method::GET, &format!("{model}/resolve/main/{name}"), Policy::default())?;
        let held = file.metadata()?.len();
        if held > 0 && Some(held) < size {
            get = get.header("range", format!("bytes={held}-"));
        }
        let mut body = get.send().await?.error_for_status()?;
        if body.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0)?;
        }
        let bar = progress_bar(model, size).with_position(file.metadata()?.len());
        while let Some(chunk) = body.chunk().await? {
            file.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
        if size.is_some_and(|size| size != bar.position()) {
            return Err(Failure(Unavailable, "the hub sent only part of it; try again to resume".into()));
        }
        std::fs::rename(&part, &path)?;
        cache.create_ref(&commit)?;
        Ok(path)
    }
}

fn progress_bar(model: &str, size: Option<u64>) -> ProgressBar {
    let bar = if std::io::stderr().is_terminal() { ProgressBar::new(size.unwrap_or(0)) } else { ProgressBar::hidden() };
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
    let bar = bar.with_style(style.expect("the template is well formed"));
    bar.with_message(model.to_owned()).with_finish(ProgressFinish::AndClear)
}
