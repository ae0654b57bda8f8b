//! An agent's place on the server, with its own lines and its switch.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use antiphon_agent::AgentFile;
use antiphon_runtime::Agent;
use parking_lot::Mutex;

use crate::store::Store;

/// Keeps the stored switches and those in memory alike when two changes cross.
static SWITCHING: Mutex<()> = Mutex::new(());

/// One reading of an agent's file. A reload puts another in its place.
pub struct Desk {
    pub file: AgentFile,
    /// It is there once it is warm.
    pub agent: OnceLock<Arc<Agent>>,
    /// Its own limit, or the server's if that is lower.
    pub max_calls: usize,
    seat: Arc<Seat>,
}

/// What an agent keeps through a reload.
pub(super) struct Seat {
    calls: AtomicUsize,
    is_on: AtomicBool,
}

impl Seat {
    pub(super) fn new(is_on: bool) -> Arc<Self> {
        Arc::new(Self { calls: AtomicUsize::new(0), is_on: is_on.into() })
    }
}

/// One of an agent's lines, which is free again when this is dropped.
pub(super) struct DeskLine(Arc<Seat>);

impl Drop for DeskLine {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Desk {
    pub(super) fn new(file: AgentFile, seat: Arc<Seat>, server_limit: u32) -> Self {
        let max_calls = file.max_calls.unwrap_or(u32::MAX).min(server_limit) as usize;
        Self { file, agent: OnceLock::new(), max_calls, seat }
    }

    /// With those that began before a reload.
    pub fn calls(&self) -> usize {
        self.seat.calls.load(Ordering::Relaxed)
    }

    pub(super) fn take_line(&self) -> Option<DeskLine> {
        let one_more = |calls| (calls < self.max_calls).then_some(calls + 1);
        let taken = self.seat.calls.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more);
        taken.ok().map(|_| DeskLine(self.seat.clone()))
    }

    pub fn is_on(&self) -> bool {
        self.seat.is_on.load(Ordering::Relaxed)
    }

    /// Live calls go on. It blocks until the change is stored.
    pub fn switch(&self, store: &Store, on: bool) -> Result<(), String> {
        let _alone = SWITCHING.lock();
        store.switch_agent(&self.file.tenant, &self.file.name, on)?;
        self.seat.is_on.store(on, Ordering::Relaxed);
        Ok(())
    }
}

/// Sets each desk's switch as the store has it. It blocks.
pub(super) fn follow_switches(desks: &[Arc<Desk>], store: &Store) -> Result<(), String> {
    let _alone = SWITCHING.lock();
    let switched_off = store.switched_off()?;
    for Desk { file, seat, .. } in desks.iter().map(Arc::as_ref) {
        let is_off = switched_off.iter().any(|(tenant, name)| *tenant == file.tenant && *name == file.name);
        seat.is_on.store(!is_off, Ordering::Relaxed);
    }
    Ok(())
}
