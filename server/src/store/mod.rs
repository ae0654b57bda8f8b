//! What a server keeps, in SQLite or PostgreSQL.
//!
//! No call waits for the database. Records, messages and the access log are written behind the calls' backs, and wait in
//! a spool on disk while the database is away. Every other method needs the database: it blocks, and fails without it.

mod access_log;
mod backlog;
mod caller;
mod calls;
mod database;
mod deletion;
mod ending;
mod entry;
mod extensions;
mod files;
mod formats;
mod import;
mod inbox;
mod keys;
mod location;
mod messages;
mod nodes;
mod number;
mod outbox;
mod postgres;
mod query;
mod retention;
mod search;
mod shared;
mod spool;
mod spooler;
mod sql;
mod sqlite;
mod sweeper;
mod switches;
#[cfg(test)]
mod tests;
mod texts;
mod timings;
mod tokens;
mod tombstones;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

pub use access_log::{AccessQuery, Entry as AccessEntry};
use antiphon_runtime::CallRecord;
use backlog::{SharedRecord, Source};
pub use caller::Caller;
use database::{Address, Database, PATIENCE, Role};
pub use deletion::{Deleted, NotDeleted, Subject};
use entry::Entry;
pub use import::Imported;
pub use keys::Claim;
pub use location::{Args, Location};
pub use messages::MessageQuery;
pub use nodes::NodeRow;
pub use outbox::Delivery;
use parking_lot::Mutex;
pub use query::{Before, Query};
pub use retention::Retention;
pub use search::Ending;
use shared::{Debts, Owed, Shared};
use spool::Spool;
use sql::{Done, Fault, Sql};
pub use sweeper::Sweeper;
pub use timings::{TimedCall, Timing, WHOLE_TURN};
pub use tokens::TokenSet;

pub struct Store {
    folder: PathBuf,
    is_shared: bool,
    shared: Arc<Shared>,
    reader: Database,
    ledger: Arc<Database>,
    spooler: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Health {
    /// The database did what it was last asked.
    pub is_up: bool,
    pub spooled: usize,
    pub spooled_bytes: u64,
}

impl Store {
    fn start(
        folder: &Path,
        address: &Address,
        spool: Option<Spool>,
        on_dropped: Box<dyn Fn() + Send + Sync>,
    ) -> Result<Self, String> {
        let [reader, ledger, writer] =
            [Role::Reader, Role::Ledger, Role::Writer].map(|role| Database::new(address, role));
        let is_shared = matches!(address, Address::Server(_));
        let shared = Arc::new(Shared::new(spool, is_shared, on_dropped));
        let store =
            Self { folder: folder.into(), is_shared, shared, reader, ledger: ledger.into(), spooler: None.into() };

        let opened = [&writer, &store.reader, &store.ledger].into_iter().try_for_each(Database::open);
        match opened.and_then(|()| store.shared.switches.refresh(&writer)) {
            Err(cause) if store.shared.spool.is_none() || !matches!(cause.downcast_ref(), Some(Fault::Away(_))) => {
                return Err(format!("cannot open {writer}: {cause}"));
            }
            opened => store.shared.note_health(&writer, &opened),
        }

        let spawn = |name: &str, work: Box<dyn FnOnce(&Shared) + Send>| {
            let shared = store.shared.clone();
            let spawned = thread::Builder::new().name(name.into()).spawn(move || work(&shared));
            spawned.map_err(|cause| format!("cannot start a thread: {cause}"))
        };
        // Nothing waits for this one to end, since it may be waiting for the database.
        spawn("store", Box::new(move |shared| writer::run(shared, &writer)))?;
        let spooling = |shared: &Shared| shared.spool.iter().for_each(|spool| spooler::run(shared, spool));
        *store.spooler.lock() = Some(spawn("spool", Box::new(spooling))?);
        Ok(store)
    }

    /// From now on, a call's end is written in one transaction with the webhooks that are `owed` for it. It takes over
    /// what earlier runs in this folder have left: their spools, and the calls that they lost. It blocks.
    pub fn owe_for_ended_calls(
        &self,
        owed: impl Fn(&CallRecord) -> Vec<Delivery> + Send + Sync + 'static,
        on_stored: impl Fn() + Send + Sync + 'static,
    ) -> Result<(), String> {
        let _ = self.shared.debts.set(Debts { owed: Box::new(owed), on_stored: Box::new(on_stored) });
        let Some(spool) = &self.shared.spool else { return Ok(()) };
        if let Err(cause) = writer::adopt(spool) {
            tracing::warn!("what an earlier run left in {} is held up: {cause}", self.folder.join("spool").display());
        }
        if self.health().is_up && self.flush().is_ok() && !self.is_shared {
            // The file may have been copied without its spool, or be from a release that had none.
            let statement = "SELECT DISTINCT node FROM calls WHERE live = 1 AND node IS NOT NULL";
            let runs = self.read(|sql| sql.all(statement, &[], |mut row| row.text()))?;
            runs.iter().filter(|run| !spool.has_folder_of(run)).try_for_each(|run| self.end_calls_of(run).map(drop))?;
        }
        Ok(())
    }

    /// This run's id, which the rows of its live calls bear.
    pub fn node(&self) -> &str {
        &self.shared.node
    }

    /// Whether other machines may use it too.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub fn health(&self) -> Health {
        let (spooled, spooled_bytes) = self.shared.spool.as_ref().map(Spool::size).unwrap_or_default();
        Health { is_up: !self.shared.backlog.lock().is_failing, spooled, spooled_bytes }
    }

    /// Whether all that had changed by then is in the database.
    pub fn has_written(&self, changed_by: Instant) -> bool {
        self.shared.has_written(&self.shared.backlog.lock(), changed_by)
    }

    pub fn recording(&self, id: &str) -> PathBuf {
        self.folder.join("recordings").join(format!("{id}.wav"))
    }

    /// Makes a call readable, and writes it as it stands.
    pub fn hold(&self, record: SharedRecord) {
        let id = record.lock().id.clone();
        self.shared.add(|backlog| {
            backlog.calls.insert(id.clone(), record);
            backlog.touch(&id);
        });
    }

    pub fn changed(&self, id: &str) {
        self.shared.backlog.lock().touch(id);
        self.shared.moved.notify_all();
    }

    pub fn log_access(&self, read: access_log::Entry) {
        let entry = Entry::Access(Box::new(read));
        self.shared.add(|backlog| backlog.add(entry.name(), Source::Fixed(entry)));
    }

    /// Writes what is waiting, or else spools it. It blocks, but not for long on a database that is away.
    pub fn close(&self) {
        let spooler = self.spooler.lock().take();
        if spooler.is_some() {
            let _ = self.flush();
        }
        if std::mem::replace(&mut self.shared.backlog.lock().is_closed, true) {
            return;
        }
        self.shared.moved.notify_all();
        let _ = spooler.map(JoinHandle::join);
        self.shared.close();
    }

    /// Waits until all that has changed so far is in the database.
    fn flush(&self) -> Result<(), String> {
        // With no spool, what is not written is lost, which is worth a longer wait.
        let is_written = self.shared.flush(if self.shared.spool.is_some() { PATIENCE } else { 6 * PATIENCE });
        if is_written { Ok(()) } else { Err(format!("some records still wait for {}; try again", self.ledger)) }
    }

    /// The calls that are in memory, newest first. One that leaves memory is in the database or the spool by then.
    fn held(&self) -> Vec<SharedRecord> {
        self.shared.backlog.lock().calls.values().rev().cloned().collect()
    }

    fn read<T>(&self, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Result<T, String> {
        self.reader.read(work)
    }

    fn write<T>(&self, work: impl FnOnce(&dyn Sql) -> Done<T>) -> Result<T, String> {
        self.ledger.write(work)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}
