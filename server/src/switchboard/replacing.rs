//! Puts reloaded agents in the place of the old, which their live calls keep.

use std::sync::Arc;

use antiphon_agent::AgentFile;

use super::{Desk, Switchboard};

impl Switchboard {
    /// A desk that takes no calls yet. It counts the calls of the agent that has the same name and tenant now.
    pub fn desk_for(&self, file: AgentFile) -> Arc<Desk> {
        let desks = self.desks();
        let before = desks.iter().find(|desk| desk.file.name == file.name && desk.file.tenant == file.tenant);
        Arc::new(Desk::new(file, before.map(Arc::as_ref), self.max_calls, self.store.clone()))
    }

    /// An error changes nothing.
    pub fn replace_desks(&self, desks: Arc<[Arc<Desk>]>) -> Result<(), String> {
        self.webhooks.reload(&desks.iter().map(|desk| desk.file.clone()).collect::<Vec<_>>())?;
        let before = std::mem::replace(&mut *self.desks.lock(), desks.clone());
        let mut retired = self.retired.lock();
        retired.retain(|agent| agent.strong_count() > 0);
        for old in before.iter().filter(|old| !desks.iter().any(|kept| Arc::ptr_eq(old, kept))) {
            old.retired.cancel();
            retired.extend(old.agent.get().map(Arc::downgrade));
        }
        Ok(())
    }

    /// How many agents have been replaced and are still in memory.
    pub fn retired_agents(&self) -> usize {
        self.retired.lock().iter().filter(|agent| agent.strong_count() > 0).count()
    }
}
