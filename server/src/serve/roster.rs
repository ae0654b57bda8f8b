//! Keeps the switchboard's agents as their files have them: warms them at the start, and again after SIGHUP.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use antiphon_agent::{AgentFile, TenantKeys};
use futures_util::FutureExt;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::signal::unix::Signal;

use super::Args;
use super::quotas::Quotas;
use super::warming::{Occasion, Warmer};
use crate::check;
use crate::switchboard::{Desk, Switchboard};

pub(super) struct Roster<'a> {
    board: &'a Switchboard,
    args: &'a Args,
    warmer: Warmer,
}

impl<'a> Roster<'a> {
    pub(super) fn new(board: &'a Switchboard, args: &'a Args) -> Self {
        Self { board, args, warmer: Warmer::new(args) }
    }

    /// Warms the agents that the server began with. One whose vendor is down keeps no other from its calls, and one
    /// that a reload replaces meanwhile is let go.
    pub(super) async fn warm(&self, quotas: Quotas) -> Result<(), String> {
        let warm = async |desk: Arc<Desk>| {
            let warming = self.warmer.warm(&desk, &quotas, Occasion::Start, &self.board.console);
            desk.retired.run_until_cancelled(warming).await.unwrap_or(Ok(()))
        };
        let warming: Vec<_> = self.board.desks().iter().cloned().map(warm).collect();
        try_join_all(warming).await.map(drop)
    }

    /// One reload at a time: signals that come during one lead to one more. `beside` is whatever else SIGHUP renews.
    pub(super) async fn follow(&self, mut hang_ups: Signal, mut quotas: Quotas, beside: impl Fn()) -> Infallible {
        while hang_ups.recv().await.is_some() {
            beside();
            let reloaded = AssertUnwindSafe(self.reload(&mut quotas)).catch_unwind().await;
            let reloaded = reloaded.unwrap_or_else(|_| Err("it stopped on an internal error".into()));
            self.board.metrics.reloaded(reloaded.is_ok());
            match reloaded {
                Ok(changed) => self.announce(&changed),
                Err(cause) => tracing::error!("the reload failed, and no agent has changed: {cause}"),
            }
        }
        std::future::pending().await
    }

    /// All or nothing. Gives the names of the agents that are new.
    async fn reload(&self, quotas: &mut Quotas) -> Result<Vec<String>, String> {
        let files = check::load_together(&self.args.agents).map_err(|failure| failure.to_string())?;
        self.args.sip.trunks(&files)?;
        let before = self.board.desks();
        files.iter().try_for_each(|file| check_tenant(file, &before))?;
        let next_quotas = quotas.following(&files)?;

        let (mut desks, mut fresh) = (Vec::new(), Vec::new());
        for (file, old) in files.into_iter().zip(before.iter()) {
            if is_unchanged(&old.file, &file) && quotas.is_same_for(&file.tenant, &next_quotas) {
                desks.push(old.clone());
            } else {
                let desk = self.board.desk_for(file);
                desks.push(desk.clone());
                fresh.push(desk);
            }
        }
        let _reloading = self.board.admission.reloading();
        let warm = |desk| self.warmer.warm(desk, &next_quotas, Occasion::Reload, &self.board.console);
        try_join_all(fresh.iter().map(Arc::as_ref).map(warm)).await?;
        self.board.replace_desks(desks.into())?;
        *quotas = next_quotas;
        Ok(fresh.iter().map(|desk| desk.file.name.clone()).collect())
    }

    fn announce(&self, changed: &[String]) {
        let line = match changed {
            [] => "Reloaded. No agent's file has changed.".into(),
            names => format!("Reloaded `{}`. Live calls keep the agent that they began with.", names.join("`, `")),
        };
        self.board.console.announce("reloaded", line, json!({"changed": changed}));
    }
}

/// Webhooks go by an agent's name, so one tenant would be told of the other's live calls.
fn check_tenant(file: &AgentFile, before: &[Arc<Desk>]) -> Result<(), String> {
    match before.iter().find(|old| old.file.name == file.name && old.file.tenant != file.tenant) {
        Some(old) => Err(format!(
            "{}: `{}` is an agent of the tenant `{}`, and to give it to another takes a restart",
            file.path.display(),
            file.name,
            old.file.tenant
        )),
        None => Ok(()),
    }
}

/// An agent that is kept keeps its breakers, its cache and its connections. The hash leaves out a file of keys.
fn is_unchanged(old: &AgentFile, new: &AgentFile) -> bool {
    old.hash == new.hash && TenantKeys::of_agent(&new.path, &|name| std::env::var(name).ok()).is_err()
}
