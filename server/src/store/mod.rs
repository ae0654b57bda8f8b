//! What a server keeps: calls' records, messages, webhooks that are owed, idempotency keys and agents' switches.
//!
//! A record is held in memory until it is whole and written, and no call waits for the disk. All the rest is a promise
//! to somebody, so its methods block until it is on the disk.

mod calls;
mod keys;
mod messages;
mod number;
mod outbox;
mod query;
mod sql;
mod sqlite;
mod switches;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use antiphon_runtime::CallRecord;
pub use calls::Ending;
use jiff::Timestamp;
pub use keys::Claim;
pub use messages::MessageQuery;
pub use outbox::Delivery;
use parking_lot::{Condvar, Mutex, MutexGuard};
pub use query::{Before, Query};
use sqlite::{Database, Survives};

/// Calls that may wait for a disk that is failing. Past this, the oldest that has ended is dropped and counted.
const MOST_HELD: usize = 100_000;
const FILE: &str = "calls.sqlite";
const RETRY_AFTER: Duration = Duration::from_secs(1);

type SharedRecord = Arc<Mutex<CallRecord>>;
type Owed = dyn Fn(&CallRecord) -> Vec<Delivery> + Send + Sync;

#[derive(Default)]
struct Held {
    calls: BTreeMap<String, SharedRecord>,
    unwritten: BTreeMap<String, SharedRecord>,
    closing: bool,
}

#[derive(Default)]
struct Shared {
    held: Mutex<Held>,
    wake: Condvar,
    debts: OnceLock<Debts>,
}

/// The webhooks that are owed for a call that has ended, and who is told once they are in the outbox.
struct Debts {
    owed: Box<Owed>,
    on_stored: Box<dyn Fn() + Send + Sync>,
}

pub struct Store {
    folder: PathBuf,
    shared: Arc<Shared>,
    reader: Mutex<Database>,
    /// For promises, which must not wait behind a search.
    ledger: Arc<Mutex<Database>>,
    writer: Mutex<Option<JoinHandle<()>>>,
    on_dropped: Box<dyn Fn() + Send + Sync>,
}

impl Store {
    pub fn open(folder: &Path, on_dropped: impl Fn() + Send + Sync + 'static) -> Result<Self, String> {
        create_private(&folder.join("recordings")).map_err(|cause| {
            format!("cannot use {} for data: {cause}; choose a folder with --data", folder.display())
        })?;
        let path = folder.join(FILE);
        let (written, reader) = (Database::open(&path, Survives::Kill)?, Database::open(&path, Survives::Kill)?);
        let ledger = Arc::new(Mutex::new(Database::open(&path, Survives::PowerCut)?));
        let shared = Arc::new(Shared::default());
        let watched = shared.clone();
        let writer = std::thread::spawn(move || write_changes(&watched, written));
        let (reader, writer) = (Mutex::new(reader), Mutex::new(Some(writer)));
        Ok(Self { folder: folder.to_owned(), shared, reader, ledger, writer, on_dropped: Box::new(on_dropped) })
    }

    /// Ends the calls that were live when a server was killed, and keeps the webhooks that are `owed` for each.
    pub fn end_lost_calls(&self, owed: impl Fn(&CallRecord) -> Vec<Delivery>) -> Result<(), String> {
        self.ledger.lock().write(|sql| calls::end_lost(sql)?.iter().try_for_each(|call| outbox::add(sql, &owed(call))))
    }

    /// From now on, a call that has ended is written in one transaction with the webhooks that are `owed` for it.
    pub fn owe_for_ended_calls(
        &self,
        owed: impl Fn(&CallRecord) -> Vec<Delivery> + Send + Sync + 'static,
        on_stored: impl Fn() + Send + Sync + 'static,
    ) {
        let _ = self.shared.debts.set(Debts { owed: Box::new(owed), on_stored: Box::new(on_stored) });
    }

    pub fn recording(&self, id: &str) -> PathBuf {
        self.folder.join("recordings").join(format!("{id}.wav"))
    }

    /// Makes a call readable, and writes it as it stands.
    pub fn hold(&self, record: SharedRecord) {
        let id = record.lock().id.clone();
        let mut held = self.shared.held.lock();
        if held.calls.len() >= MOST_HELD
            && let Some(oldest) = held.calls.iter().find(|(_, call)| call.lock().ended_at.is_some())
        {
            let oldest = oldest.0.clone();
            held.calls.remove(&oldest);
            held.unwritten.remove(&oldest);
            (self.on_dropped)();
        }
        held.calls.insert(id.clone(), record);
        drop(held);
        self.changed(&id);
    }

    pub fn changed(&self, id: &str) {
        let mut held = self.shared.held.lock();
        if let Some(record) = held.calls.get(id).cloned() {
            held.unwritten.insert(id.to_owned(), record);
            self.shared.wake.notify_one();
        }
    }

    /// Newest first. It blocks.
    pub fn find(&self, query: &Query) -> Result<Vec<CallRecord>, String> {
        // Memory is read first: a call that leaves it meanwhile is on disk by then.
        let held: Vec<_> = self.shared.held.lock().calls.values().rev().cloned().collect();
        let matching = held.iter().filter_map(|call| Some(call.lock()).filter(|call| query.matches(call)));
        let mut found: BTreeMap<_, _> =
            matching.take(query.limit).map(|call| (call.id.clone(), call.clone())).collect();
        if !query.live {
            let add = |call: CallRecord| _ = found.entry(call.id.clone()).or_insert(call);
            self.reader.lock().read(|sql| calls::scan(sql, query, Some(query.limit), add))?;
        }
        Ok(found.into_values().rev().take(query.limit).collect())
    }

    /// Counts the written calls that match, by how they ended. The query's limit is not heeded. It blocks.
    pub fn endings(&self, query: &Query) -> Result<Vec<Ending>, String> {
        self.reader.lock().read(|sql| calls::endings(sql, query))
    }

    /// Writes what is waiting. It blocks.
    pub fn close(&self) {
        self.shared.held.lock().closing = true;
        self.shared.wake.notify_one();
        if let Some(writer) = self.writer.lock().take() {
            let _ = writer.join();
        }
    }
}

/// Shows `each` every call on disk that matches, newest first, and changes nothing. The query's limit is not heeded.
pub fn read_all(folder: &Path, query: &Query, each: impl FnMut(CallRecord)) -> Result<(), String> {
    let path = folder.join(FILE);
    if !path.try_exists().map_err(|cause| format!("cannot read {}: {cause}", path.display()))? {
        return Err(format!("{} holds no calls; name the server's folder with --data", folder.display()));
    }
    Database::open_to_read(&path)?.read(|sql| calls::scan(sql, query, None, each))
}

/// Transcripts are for the server's user alone.
fn create_private(folder: &Path) -> std::io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).recursive(true).create(folder)
}

fn write_changes(shared: &Shared, mut database: Database) {
    let (mut held, mut failing) = (shared.held.lock(), false);
    loop {
        shared.wake.wait_while(&mut held, |held| held.unwritten.is_empty() && !held.closing);
        let (batch, is_last) = (std::mem::take(&mut held.unwritten), held.closing);
        let written = MutexGuard::unlocked(&mut held, || {
            let records: Vec<_> = batch.values().map(|record| record.lock().clone()).collect();
            let now = Timestamp::now();
            let (debts, ended) = (shared.debts.get(), records.iter().filter(|call| call.ended_at.is_some()));
            let owed: Vec<_> = ended.filter_map(|call| Some((debts?.owed)(call))).flatten().collect();
            database.write(|sql| {
                records.iter().try_for_each(|call| calls::put(sql, call, now))?;
                outbox::add(sql, &owed)
            })?;
            if let Some(debts) = debts.filter(|_| !owed.is_empty()) {
                (debts.on_stored)();
            }
            Ok::<_, String>(records)
        });
        match &written {
            Ok(records) => {
                for call in records.iter().filter(|call| call.ended_at.is_some()) {
                    // A later copy may have taken its place.
                    if held.calls.get(&call.id).is_some_and(|record| Arc::ptr_eq(record, &batch[&call.id])) {
                        held.calls.remove(&call.id);
                        // Written again, it would owe its webhooks again.
                        held.unwritten.remove(&call.id);
                    }
                }
            }
            Err(error) if is_last => tracing::error!("{error}; the records of {} calls are lost", batch.len()),
            Err(error) => {
                if !failing {
                    tracing::warn!("{error}; calls go on, and their records are kept until it works again");
                }
                held.unwritten.extend(batch);
                shared.wake.wait_while_for(&mut held, |held| !held.closing, RETRY_AFTER);
            }
        }
        failing = written.is_err();
        if is_last {
            return;
        }
    }
}
