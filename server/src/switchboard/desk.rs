//! An agent's place on the server, with its own lines and its switch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use antiphon_agent::AgentFile;
use antiphon_runtime::Agent;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::store::Store;

pub struct Desk {
    pub file: AgentFile,
    /// It is there once it is warm.
    pub agent: OnceLock<Arc<Agent>>,
    /// Its own limit, or the server's if that is lower.
    pub max_calls: usize,
    pub(super) lines: Arc<Semaphore>,
    is_on: AtomicBool,
    /// Keeps the stored switch and this one alike when two requests cross.
    switching: Mutex<()>,
}

impl Desk {
    pub(super) fn new(file: AgentFile, is_on: bool, server_limit: u32) -> Self {
        let max_calls = file.max_calls.unwrap_or(u32::MAX).min(server_limit) as usize;
        let lines = Arc::new(Semaphore::new(max_calls));
        Self { file, agent: OnceLock::new(), max_calls, lines, is_on: is_on.into(), switching: Mutex::new(()) }
    }

    pub fn calls(&self) -> usize {
        self.max_calls - self.lines.available_permits()
    }

    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    /// Live calls go on. It blocks until the change is stored.
    pub fn switch(&self, store: &Store, on: bool) -> Result<(), String> {
        let _alone = self.switching.lock();
        store.switch_agent(&self.file.tenant, &self.file.name, on)?;
        self.is_on.store(on, Ordering::Relaxed);
        Ok(())
    }
}
