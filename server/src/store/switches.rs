//! Agents that have been switched off, on every node and after a restart.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};

use super::database::{Database, Work};
use super::sql::{Done, cells};
use super::{Store, spool};

/// Each one's tenant and name.
type Off = BTreeSet<(String, String)>;

/// A copy of the table, so that no call waits for the database.
pub(super) struct Switches {
    off: RwLock<Off>,
    /// Counts this node's changes, so that a reading from before one of them does not undo it.
    changes: Mutex<u64>,
    /// Keeps the copy for a start while the database is down.
    file: Option<PathBuf>,
}

impl Switches {
    pub(super) fn last_known(file: Option<PathBuf>) -> Self {
        let off = file.as_ref().and_then(|file| serde_json::from_slice::<Off>(&std::fs::read(file).ok()?).ok());
        Self { off: RwLock::new(off.unwrap_or_default()), changes: Mutex::new(0), file }
    }

    pub(super) fn refresh(&self, database: &Database) -> Done<()> {
        let (before, statement) = (*self.changes.lock(), "SELECT tenant, agent FROM agents_off");
        let off =
            database.transact(Work::Read, |sql| sql.all(statement, &[], |mut row| Ok((row.text()?, row.text()?))))?;
        if let Some(_unchanged) = self.changes.try_lock().filter(|changes| **changes == before) {
            self.set(off.into_iter().collect());
        }
        Ok(())
    }

    fn set(&self, off: Off) {
        if *self.off.read() == off {
            return;
        }
        let json = serde_json::to_vec(&off).unwrap_or_default();
        if let Some((file, folder)) = self.file.as_ref().and_then(|file| Some((file, file.parent()?)))
            && let Err(cause) = spool::draft(folder, &json).and_then(|draft| Ok(draft.persist(file)?))
        {
            tracing::warn!("cannot write {}: {cause}", file.display());
        }
        *self.off.write() = off;
    }
}

impl Store {
    /// Other nodes follow within a second or so. It blocks.
    pub fn switch_agent(&self, tenant: &str, agent: &str, on: bool) -> Result<(), String> {
        let switches = &self.shared.switches;
        let mut changes = switches.changes.lock();
        *changes += 1;
        let insert = "INSERT INTO agents_off (tenant, agent, since_ms) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.write(|sql| match on {
            true => sql.run("DELETE FROM agents_off WHERE tenant = $1 AND agent = $2", cells![tenant, agent]),
            false => sql.run(insert, cells![tenant, agent, Timestamp::now()]),
        })?;
        let (mut off, switched) = (switches.off.read().clone(), (tenant.to_owned(), agent.to_owned()));
        let _ = if on { off.remove(&switched) } else { off.insert(switched) };
        switches.set(off);
        Ok(())
    }

    pub fn is_switched_off(&self, tenant: &str, agent: &str) -> bool {
        self.shared.switches.off.read().iter().any(|off| off.0 == tenant && off.1 == agent)
    }
}
