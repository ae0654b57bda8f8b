//! What the store shares with its two threads.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use antiphon_runtime::CallRecord;
use parking_lot::{Condvar, Mutex};

use super::Delivery;
use super::backlog::Backlog;
use super::database::Database;
use super::spool::Spool;
use super::sql::Done;
use super::switches::Switches;

/// Gives the webhooks that are owed for a call that has ended.
pub(super) type Owed = dyn Fn(&CallRecord) -> Vec<Delivery> + Send + Sync;

pub(super) struct Debts {
    pub(super) owed: Box<Owed>,
    /// It is told when the outbox may have grown.
    pub(super) on_stored: Box<dyn Fn() + Send + Sync>,
}

pub(super) struct Shared {
    pub(super) node: String,
    pub(super) backlog: Mutex<Backlog>,
    /// The backlog or the spool has changed.
    pub(super) moved: Condvar,
    /// A command has none.
    pub(super) spool: Option<Spool>,
    pub(super) switches: Switches,
    pub(super) debts: OnceLock<Debts>,
    on_dropped: Box<dyn Fn() + Send + Sync>,
}

impl Shared {
    pub(super) fn new(spool: Option<Spool>, is_remote: bool, on_dropped: Box<dyn Fn() + Send + Sync>) -> Self {
        let node = spool.as_ref().map(|spool| spool.run.clone()).unwrap_or_default();
        let copy = spool.as_ref().filter(|_| is_remote).map(|spool| spool.common_file("agents-off.json"));
        let (switches, debts) = (Switches::last_known(copy), OnceLock::new());
        Self { node, backlog: Mutex::default(), moved: Condvar::new(), spool, switches, debts, on_dropped }
    }

    pub(super) fn add(&self, add: impl FnOnce(&mut Backlog)) {
        let mut backlog = self.backlog.lock();
        let has_dropped = backlog.make_room();
        add(&mut backlog);
        drop(backlog);
        self.moved.notify_all();
        if has_dropped {
            self.count_dropped("neither the database nor the spool takes any, and memory is full");
        }
    }

    pub(super) fn spooled(&self) -> usize {
        self.spool.as_ref().map_or(0, |spool| spool.size().0)
    }

    pub(super) fn owed(&self) -> &Owed {
        match self.debts.get() {
            Some(debts) => &*debts.owed,
            None => &|_| Vec::new(),
        }
    }

    pub(super) fn wake_webhooks(&self) {
        if let Some(debts) = self.debts.get() {
            (debts.on_stored)();
        }
    }

    pub(super) fn count_dropped(&self, why: impl Display) {
        tracing::error!("a record is lost: {why}");
        self.backlog.lock().has_dropped = true;
        (self.on_dropped)();
    }

    /// An outage is logged when it begins and when it ends.
    pub(super) fn note_health(&self, database: &Database, result: &Done<()>) {
        let mut backlog = self.backlog.lock();
        let was_failing = std::mem::replace(&mut backlog.is_failing, result.is_err());
        backlog.failures += u64::from(result.is_err());
        drop(backlog);
        match (result, was_failing) {
            (Err(cause), false) if self.spool.is_none() => tracing::warn!("cannot write to {database}: {cause}"),
            (Err(cause), false) => {
                tracing::warn!("cannot use {database}: {cause}; calls go on, and their records wait in the spool");
            }
            (Ok(()), true) => tracing::warn!("{database} works again"),
            _ => {}
        }
        self.moved.notify_all();
    }

    pub(super) fn has_written(&self, backlog: &Backlog, changed_by: Instant) -> bool {
        backlog.oldest().is_none_or(|oldest| oldest > changed_by) && self.spooled() == 0
    }

    /// Whether all that has changed so far reached the database within `patience`, and before it next failed.
    pub(super) fn flush(&self, patience: Duration) -> bool {
        let (asked, mut backlog) = (Instant::now(), self.backlog.lock());
        let is_written = |backlog: &Backlog| self.has_written(backlog, asked);
        let failures = backlog.failures;
        self.moved.notify_all();
        self.moved.wait_while_for(
            &mut backlog,
            |backlog| !is_written(backlog) && backlog.failures == failures,
            patience,
        );
        is_written(&backlog)
    }

    /// The spooler has ended.
    pub(super) fn close(&self) {
        let backlog = self.backlog.lock();
        let (lost, may_have_live_calls) = (backlog.len(), backlog.has_dropped || !backlog.calls.is_empty());
        drop(backlog);
        if lost > 0 {
            tracing::error!("{lost} records could not be written, and are lost");
            (0..lost).for_each(|_| (self.on_dropped)());
        }
        if self.spooled() > 0 {
            tracing::warn!("{} records stay in the spool, for the next server with this --data", self.spooled());
        }
        if let Some(spool) = &self.spool {
            spool.close(may_have_live_calls);
        }
    }
}
