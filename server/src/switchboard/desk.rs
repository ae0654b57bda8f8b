//! An agent's place on the server, with its own lines and its switch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use antiphon_agent::AgentFile;
use antiphon_runtime::Agent;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::store::Store;

/// Probes the agent's providers until the desk and the last of its calls are gone.
type Probing = Arc<OnceLock<AbortOnDropHandle<()>>>;

/// One reading of an agent's file. A reload puts another in its place.
pub struct Desk {
    pub file: AgentFile,
    /// It is there once it is warm.
    pub agent: OnceLock<Arc<Agent>>,
    /// Its own limit, or the server's if that is lower.
    pub max_calls: usize,
    /// A reload has replaced it.
    pub retired: CancellationToken,
    /// Shared with the desks before and after it, so that its limit holds through a reload.
    calls: Arc<AtomicUsize>,
    probing: Probing,
    store: Arc<Store>,
}

/// One of an agent's lines, which is free again when this is dropped.
pub(super) struct DeskLine {
    calls: Arc<AtomicUsize>,
    _probing: Probing,
}

impl Drop for DeskLine {
    fn drop(&mut self) {
        self.calls.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Desk {
    pub(super) fn new(file: AgentFile, before: Option<&Self>, server_limit: u32, store: Arc<Store>) -> Self {
        let max_calls = file.max_calls.unwrap_or(u32::MAX).min(server_limit) as usize;
        let calls = before.map(|desk| desk.calls.clone()).unwrap_or_default();
        let (agent, retired, probing) = Default::default();
        Self { file, agent, max_calls, retired, calls, probing, store }
    }

    /// Gives it its agent, which is warm.
    pub fn staff(&self, agent: Agent) {
        let agent = self.agent.get_or_init(|| Arc::new(agent));
        self.probing.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(agent.clone().watch_providers())));
    }

    /// With those that began before a reload.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    pub(super) fn take_line(&self) -> Option<DeskLine> {
        let one_more = |calls| (calls < self.max_calls).then_some(calls + 1);
        let taken = self.calls.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more);
        taken.ok().map(|_| DeskLine { calls: self.calls.clone(), _probing: self.probing.clone() })
    }

    pub fn is_on(&self) -> bool {
        !self.store.is_switched_off(&self.file.tenant, &self.file.name)
    }

    /// Live calls go on. It blocks until the change is stored.
    pub fn switch(&self, store: &Store, on: bool) -> Result<(), String> {
        store.switch_agent(&self.file.tenant, &self.file.name, on)
    }
}
