//! As much of the server's switchboard as finds an agent by its number.

use std::sync::Arc;

use antiphon_agent::AgentFile;
pub(crate) use directory::dial_key;

#[allow(dead_code, reason = "the server uses the rest")]
#[path = "../../../server/src/switchboard/directory.rs"]
mod directory;

pub struct Desk {
    pub file: AgentFile,
}

pub struct Switchboard {
    pub desks: Arc<[Arc<Desk>]>,
}

impl Switchboard {
    pub fn desks(&self) -> Arc<[Arc<Desk>]> {
        self.desks.clone()
    }
}
