//! Makes a desk's agent ready for calls.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use antiphon_runtime::{Agent, FailureKind, Models, ProviderError};

use super::quotas::Quotas;
use super::{Args, Console};
use crate::switchboard::Desk;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub(super) enum Occasion {
    /// Calls are waiting for the agent, and a vendor that is down is waited for.
    Start,
    /// The old agent takes the calls, and stays if a vendor is down.
    Reload,
}

/// It lasts as long as the server, so that a reload finds the models loaded.
pub(super) struct Warmer {
    models: Arc<Models>,
    data: PathBuf,
    panics_on_cue: bool,
}

impl Warmer {
    pub(super) fn new(args: &Args) -> Self {
        Self { models: Arc::default(), data: args.data.clone(), panics_on_cue: args.running.panic_on_cue }
    }

    pub(super) async fn warm(
        &self,
        desk: &Desk,
        quotas: &Quotas,
        occasion: Occasion,
        console: &Console,
    ) -> Result<(), String> {
        let (file, name) = (&desk.file, &desk.file.name);
        let failed = |error: ProviderError| format!("agent `{name}`: {error}");
        let mut agent = Agent::load(file.clone(), &self.models, &self.data).await.map_err(failed)?;
        if let Some(quota) = quotas.of(&file.tenant) {
            agent.share_quota(quota.clone());
        }
        if self.panics_on_cue {
            agent.panic_on_cue(&self.models);
        }
        console.say(format!("Warming `{name}`. Its fixed sentences are voiced once, which can take a minute."));
        let phrases = self.data.join("phrases");
        let warmed = match occasion {
            Occasion::Start => warm_patiently(&agent, &phrases).await,
            Occasion::Reload => agent.warm_fully(Some(&phrases)).await,
        };
        warmed.map(|()| desk.staff(agent)).map_err(failed)
    }
}

async fn warm_patiently(agent: &Agent, phrases: &Path) -> Result<(), ProviderError> {
    let (mut wait, mut reported) = (FIRST_RETRY, String::new());
    while let Err(error) = agent.warm(Some(phrases)).await {
        if error.kind != FailureKind::Unavailable {
            return Err(error);
        }
        if reported != error.cause {
            tracing::warn!("agent `{}` is not ready, and will be tried until it is: {error}", agent.file().name);
            reported = error.cause;
        }
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(LONGEST_RETRY);
    }
    Ok(())
}
