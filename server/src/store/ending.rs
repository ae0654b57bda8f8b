//! Gives each call exactly one end, whichever node writes it and however often.
//!
//! A call's webhooks are owed by the one transaction that finds its row not yet ended, and a row that has ended never
//! goes live again.

use antiphon_runtime::CallRecord;
use jiff::Timestamp;

use super::sql::{Done, Sql, cells};
use super::{Owed, Store, calls, outbox, tombstones};

const LOST: &str = "server_lost";

enum Stored {
    Live,
    /// Its node was taken for dead, perhaps wrongly.
    Lost,
    Ended,
}

/// Writes a call as `node` had it at a time.
pub(super) fn keep(sql: &dyn Sql, call: &CallRecord, node: &str, at: Timestamp, owed: &Owed) -> Done<()> {
    let statement = format!("SELECT live, end_cause FROM calls WHERE id = $1{}", sql.locking());
    let mut stored = sql.all(&statement, cells![&call.id], |mut row| {
        Ok(match (row.integer::<i64>()?, row.text_or_null()?.as_deref()) {
            (1, _) => Stored::Live,
            (_, Some(LOST)) => Stored::Lost,
            _ => Stored::Ended,
        })
    })?;
    match (stored.pop(), call.ended_at.is_some()) {
        (None, false) => {
            calls::put(sql, call, at)?;
            sql.run("UPDATE calls SET node = $1 WHERE id = $2", cells![node, &call.id]).map(drop)
        }
        (Some(Stored::Live), false) | (Some(Stored::Ended), true) => calls::put(sql, call, at),
        (None | Some(Stored::Live), true) => end(sql, call, at, owed),
        (Some(Stored::Lost), false) => calls::put(sql, &lost(call.clone(), at), at),
        (Some(Stored::Lost), true) => calls::put(sql, call, at).and_then(|()| outbox::correct(sql, &owed(call))),
        (Some(Stored::Ended), false) => Ok(()),
    }
}

/// Ends those of a node's live calls whose ids `is_lost` picks, each as it was last written. Returns them.
pub(super) fn end_lost(
    sql: &dyn Sql,
    node: &str,
    is_lost: impl Fn(&str) -> bool,
    owed: &Owed,
) -> Done<Vec<CallRecord>> {
    let live =
        format!("SELECT id, written_ms, record FROM calls WHERE live = 1 AND node = $1 ORDER BY id{}", sql.locking());
    let mut calls = sql.all(&live, cells![node], |mut row| Ok((row.text()?, row.time()?, row.json().ok())))?;
    calls.retain(|(id, ..)| is_lost(id));
    let mut ended = Vec::new();
    for (id, written, call) in calls {
        match call.map(|call| lost(call, written)) {
            Some(call) => end(sql, &call, written, owed).map(|()| ended.push(call))?,
            None => {
                tracing::warn!("the record of call {id} is damaged, so its end is told to nobody");
                sql.run("UPDATE calls SET live = 0, end_cause = $1 WHERE id = $2", cells![LOST, id])?;
            }
        }
    }
    Ok(ended)
}

fn lost(mut call: CallRecord, at: Timestamp) -> CallRecord {
    call.end(Timestamp::from_millisecond(at.as_millisecond()).unwrap_or(at), LOST);
    call
}

fn end(sql: &dyn Sql, call: &CallRecord, at: Timestamp, owed: &Owed) -> Done<()> {
    calls::put(sql, call, at)?;
    let owed = owed(call);
    if owed.is_empty() || tombstones::is_deleted(sql, &call.id)? { Ok(()) } else { outbox::add(sql, &owed) }
}

impl Store {
    /// Ends the live calls of a node that is taken for dead, and returns them. It blocks.
    pub fn end_calls_of(&self, node: &str) -> Result<Vec<CallRecord>, String> {
        let ended = self.write(|sql| end_lost(sql, node, |_| true, self.shared.owed()))?;
        self.shared.wake_webhooks();
        Ok(ended)
    }
}
