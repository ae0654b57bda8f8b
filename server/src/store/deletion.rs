//! Deletes a call, or all of one caller's, for good.

use std::collections::BTreeSet;

use antiphon_runtime::MessageRecord;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::sql::{Conditions, Done, Engine, Sql, cells};
use super::{Caller, Query, Store, calls, number, texts, timings, tombstones};

/// Calls that are deleted in one transaction, so that no writer waits long.
pub(super) const BATCH: usize = 10;
const MOST_KEPT_LISTED: usize = 100;

/// What was deleted, or in a dry run would be.
#[derive(Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Deleted {
    /// The ids of the calls, newest first.
    pub calls: Vec<String>,
    /// How many messages for staff.
    pub messages: usize,
    /// Up to 100 calls that were left, though a search for the number finds them: it was given in a call from another
    /// phone, or their number only ends alike.
    pub kept: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NotDeleted {
    #[error("no call has this id")]
    Unknown,
    #[error(
        "call {0} is live, so nothing was deleted; end it, or wait until it has ended; if its server was killed, start that again"
    )]
    Live(String),
    #[error("this could be any of {}, so nothing was deleted; give the country code", .0.join(", "))]
    Ambiguous(Vec<String>),
    #[error("{0}")]
    Failed(String),
}

impl From<String> for NotDeleted {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

/// Whose calls are to go.
#[derive(Clone, Debug)]
pub enum Subject {
    Call(String),
    Caller(Caller),
}

/// All that is stored of a subject.
#[derive(Default)]
struct Traces {
    calls: Vec<String>,
    messages: Vec<MessageRecord>,
    kept: Vec<String>,
    live: Option<String>,
    /// The numbers that matched by having a country code where the subject has none.
    completions: BTreeSet<String>,
}

impl Store {
    /// With a `tenant`, nothing of another's is seen. It blocks.
    pub fn delete(&self, subject: &Subject, tenant: Option<&str>, dry_run: bool) -> Result<Deleted, NotDeleted> {
        let began = Timestamp::now();
        // A call that is only in memory or in the spool must be found too.
        self.flush()?;
        let traces = self.read(|sql| trace(sql, subject, tenant))?;
        if traces.completions.len() > 1 {
            return Err(NotDeleted::Ambiguous(traces.completions.into_iter().collect()));
        } else if let Some(id) = traces.live {
            return Err(NotDeleted::Live(id));
        } else if traces.calls.is_empty() && matches!(subject, Subject::Call(_)) {
            return Err(NotDeleted::Unknown);
        } else if !dry_run {
            if let Subject::Caller(caller) = subject {
                self.write(|sql| tombstones::bury_caller(sql, caller, tenant, began))?;
            }
            self.erase(&traces)?;
            tracing::info!(
                "{} calls and {} messages were deleted on request",
                traces.calls.len(),
                traces.messages.len()
            );
        }
        Ok(Deleted { calls: traces.calls, messages: traces.messages.len(), kept: traces.kept })
    }

    fn erase(&self, traces: &Traces) -> Result<(), String> {
        self.write(|sql| traces.messages.iter().try_for_each(|message| erase_message(sql, message)))?;
        for batch in traces.calls.chunks(BATCH) {
            self.write(|sql| batch.iter().try_for_each(|id| tombstones::bury_call(sql, id)))?;
        }
        self.scrub();
        let removed = self.remove_files(traces.calls.iter());
        removed.map_err(|cause| format!("the records are deleted, but {cause}; a server will keep trying"))
    }

    /// Empties SQLite's log, which still has the pages as they were. A long reader may prevent it, until the next time.
    pub(super) fn scrub(&self) {
        let _ = self.read(|sql| match sql.engine() {
            Engine::Sqlite => sql.each("PRAGMA wal_checkpoint(TRUNCATE)", &[], &mut |_| Ok(())),
            Engine::Postgres => Ok(()),
        });
    }
}

fn trace(sql: &dyn Sql, subject: &Subject, tenant: Option<&str>) -> Done<Traces> {
    let mut query = Query { tenant: tenant.map(str::to_owned), ..Query::default() };
    let mut messages = Conditions::default();
    messages.add("tenant = ?", tenant);
    let caller = match subject {
        Subject::Call(id) => {
            query.id = Some(id.clone());
            messages.add("call_id = ?", Some(id));
            None
        }
        Subject::Caller(caller) => {
            query.number = Some(caller.digits.clone());
            Some(caller)
        }
    };
    let (mut traces, mut completions) = (Traces::default(), BTreeSet::new());
    let mut is_theirs = |written: &str| {
        let Some(caller) = caller else { return true };
        let Some(same) = Caller::read(written).filter(|other| caller.is(other)) else { return false };
        completions.extend((same.digits.len() > caller.digits.len()).then(|| format!("+{}", same.digits)));
        true
    };
    calls::scan(sql, &query, |call| {
        if is_theirs(number::other_party(&call)) {
            traces.live = traces.live.take().or(call.ended_at.is_none().then(|| call.id.clone()));
            traces.calls.push(call.id);
        } else if traces.kept.len() < MOST_KEPT_LISTED {
            traces.kept.push(call.id);
        }
    })?;
    // A message can outlive its call, and one from the text endpoint has no call and no number but the one to ring.
    let calls: BTreeSet<_> = traces.calls.iter().collect();
    sql.each(&format!("SELECT record FROM messages {}", messages.clause()), &messages.parameters, &mut |mut row| {
        let message: MessageRecord = row.json()?;
        let number = if message.call_id.is_empty() { &message.call_back } else { &message.from };
        if calls.contains(&message.call_id) || is_theirs(number) {
            traces.messages.push(message);
        }
        Ok(())
    })?;
    Ok(Traces { completions, ..traces })
}

/// The call, and all that names it. Its idempotency key is left to expire, or a repeated request would dial again.
pub(super) fn erase_call(sql: &dyn Sql, id: &str) -> Done<()> {
    sql.run("DELETE FROM messages WHERE call_id = $1", cells![id])?;
    erase_record(sql, id)?.map_or(Ok(()), |started| timings::delete(sql, id, started))
}

/// Leaves its messages and timings, which may be kept for longer. Returns when it began, if it was there.
pub(super) fn erase_record(sql: &dyn Sql, id: &str) -> Done<Option<Timestamp>> {
    let started = sql.all("DELETE FROM calls WHERE id = $1 RETURNING started_ms", cells![id], |mut row| row.time())?;
    sql.run("DELETE FROM call_numbers WHERE call_id = $1", cells![id])?;
    sql.run("DELETE FROM outbox WHERE call_id = $1", cells![id])?;
    texts::delete(sql, id)?;
    Ok(started.first().copied())
}

/// With the webhooks that are still owed for it.
pub(super) fn erase_message(sql: &dyn Sql, message: &MessageRecord) -> Done<()> {
    sql.run("DELETE FROM messages WHERE id = $1", cells![&message.id])?;
    let mut owed = Conditions::default();
    owed.add("call_id = ?", Some(&message.call_id));
    texts::require_in(sql, &mut owed, "body", &format!("\"{}\"", message.id));
    sql.run(&format!("DELETE FROM outbox {}", owed.clause()), &owed.parameters)?;
    // Numbers that were indexed under no call lead to none.
    sql.run("DELETE FROM call_numbers WHERE call_id = ''", &[]).map(drop)
}
