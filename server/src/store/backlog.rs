//! What is in memory: calls that can be read, and changes that are neither in the database nor in the spool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use antiphon_runtime::CallRecord;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::entry::{Entry, name_of_call};

/// Changes that may wait for a disk that is failing. Past this, one that is final is dropped and counted.
const MOST_WAITING: usize = 20_000;
/// Calls that are in the spool stay readable while memory holds no more than this many.
const MOST_READABLE: usize = 1_000;

pub(super) type SharedRecord = Arc<Mutex<CallRecord>>;

#[derive(Clone)]
pub(super) enum Source {
    /// It is read when it is written, so that many changes make one write.
    Call(SharedRecord),
    Fixed(Entry),
}

#[derive(Clone)]
pub(super) struct Change {
    source: Source,
    serial: u64,
    since: Instant,
}

/// A change that is on its way. It stays in the backlog until it has arrived.
pub(super) struct Taken {
    pub(super) entry: Entry,
    serial: u64,
    at: Instant,
}

#[derive(Default)]
pub(super) struct Backlog {
    /// By id: the live ones, and those whose end is not in the database.
    pub(super) calls: BTreeMap<String, SharedRecord>,
    /// By the entry's name.
    changes: BTreeMap<String, Change>,
    serial: u64,
    /// Whether the database failed the last time that it was tried.
    pub(super) is_failing: bool,
    /// How many times it has failed.
    pub(super) failures: u64,
    /// The database may hold as live a call whose end was dropped.
    pub(super) has_dropped: bool,
    pub(super) is_closed: bool,
}

impl Source {
    pub(super) fn entry(&self, node: &str) -> Entry {
        match self {
            Self::Call(call) => {
                Entry::Call { node: node.to_owned(), at: Timestamp::now(), call: Box::new(call.lock().clone()) }
            }
            Self::Fixed(entry) => entry.clone(),
        }
    }
}

impl Change {
    /// It copies a record, so the backlog should not be locked meanwhile.
    pub(super) fn take(&self, node: &str) -> Taken {
        Taken { at: Instant::now(), entry: self.source.entry(node), serial: self.serial }
    }
}

impl Backlog {
    pub(super) fn add(&mut self, name: String, source: Source) {
        self.serial += 1;
        let since = self.changes.get(&name).map_or_else(Instant::now, |change| change.since);
        self.changes.insert(name, Change { source, serial: self.serial, since });
    }

    pub(super) fn len(&self) -> usize {
        self.changes.len()
    }

    pub(super) fn oldest(&self) -> Option<Instant> {
        self.changes.values().map(|change| change.since).min()
    }

    /// Those that have waited longest, if they were made by `made_by`.
    pub(super) fn waiting(&self, made_by: Instant, most: usize) -> Vec<Change> {
        let mut waiting: Vec<_> = self.changes.values().filter(|change| change.since <= made_by).collect();
        waiting.sort_by_key(|change| change.since);
        waiting.into_iter().take(most).cloned().collect()
    }

    /// The change needs no more from memory, unless it has changed again. Returns whether it was still waiting.
    pub(super) fn settle(&mut self, taken: &Taken) -> bool {
        let name = taken.entry.name();
        match self.changes.get_mut(&name) {
            Some(change) if change.serial == taken.serial => return self.changes.remove(&name).is_some(),
            Some(change) => change.since = change.since.max(taken.at),
            None => {}
        }
        false
    }

    /// Lets go of a call whose end this is.
    pub(super) fn release(&mut self, entry: &Entry) {
        if let Some(call) = entry.call().filter(|_| entry.is_final() && !self.changes.contains_key(&entry.name())) {
            self.calls.remove(&call.id);
        }
    }

    pub(super) fn release_if_crowded(&mut self, entry: &Entry) {
        if self.calls.len() > MOST_READABLE {
            self.release(entry);
        }
    }

    /// Returns whether it had to drop one.
    pub(super) fn make_room(&mut self) -> bool {
        let is_final = |change: &Change| match &change.source {
            Source::Call(call) => call.lock().ended_at.is_some(),
            Source::Fixed(_) => true,
        };
        let is_full = self.changes.len() >= MOST_WAITING;
        let Some(name) = is_full.then(|| self.changes.iter().find(|(_, change)| is_final(change))).flatten() else {
            return false;
        };
        if let Some(Change { source: Source::Call(call), .. }) = self.changes.remove(&name.0.clone()) {
            self.calls.remove(&call.lock().id);
        }
        self.has_dropped = true;
        true
    }

    /// Notes that a call which is held has changed.
    pub(super) fn touch(&mut self, id: &str) {
        if let Some(call) = self.calls.get(id).cloned() {
            self.add(name_of_call(id), Source::Call(call));
        }
    }
}
