//! What a deletion leaves, so that no node's memory or spool brings a call back, and every node removes its files.

use antiphon_runtime::CallRecord;
use jiff::{SignedDuration, Timestamp};

use super::sql::{Done, Sql, cells};
use super::{Caller, Store, deletion, number};
use crate::digest::fingerprint;

/// A number can be guessed from its digest, so that is kept only for as long as a node is likely to stay down.
const CALLER_KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(super) fn bury_call(sql: &dyn Sql, id: &str) -> Done<()> {
    let statement = "INSERT INTO deleted_calls (id, deleted_ms) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    sql.run(statement, cells![id, Timestamp::now()])?;
    deletion::erase_call(sql, id)
}

/// For their calls that are in a spool, and which nobody else has heard of.
pub(super) fn bury_caller(sql: &dyn Sql, caller: &Caller, tenant: Option<&str>, now: Timestamp) -> Done<()> {
    let statement = "INSERT INTO deleted_callers (digest, tenant, deleted_ms) VALUES ($1, $2, $3)";
    caller.spellings().iter().try_for_each(|it| sql.run(statement, cells![fingerprint(it), tenant, now]).map(drop))
}

pub(super) fn is_deleted(sql: &dyn Sql, call_id: &str) -> Done<bool> {
    Ok(!sql.all("SELECT id FROM deleted_calls WHERE id = $1", cells![call_id], |_| Ok(()))?.is_empty())
}

/// Whether the call has been deleted. One that began before its caller was deleted is deleted now.
pub(super) fn cover(sql: &dyn Sql, call: &CallRecord) -> Done<bool> {
    if is_deleted(sql, &call.id)? {
        return Ok(true);
    }
    let Some(caller) = Caller::read(number::other_party(call)).filter(|_| call.ended_at.is_some()) else {
        return Ok(false);
    };
    let statement = "SELECT digest FROM deleted_callers
                     WHERE digest = $1 AND (tenant IS NULL OR tenant = $2) AND deleted_ms > $3";
    let wanted = cells![fingerprint(&caller.spelling()), &call.tenant, call.started_at];
    if sql.all(statement, wanted, |_| Ok(()))?.is_empty() { Ok(false) } else { bury_call(sql, &call.id).map(|()| true) }
}

impl Store {
    /// Removes this node's files of the calls that any node has deleted since then.
    pub(super) fn follow_deletions(&self, since: Timestamp) -> Result<(), String> {
        let statement = "SELECT id, (SELECT count(*) FROM calls WHERE calls.id = deleted_calls.id)
                         FROM deleted_calls WHERE deleted_ms >= $1";
        let deleted =
            self.read(|sql| sql.all(statement, cells![since], |mut row| Ok((row.text()?, row.integer::<u8>()?))))?;
        // On PostgreSQL, a write that began before the deletion can land after it.
        for (id, _) in deleted.iter().filter(|(_, rows)| *rows > 0) {
            self.write(|sql| deletion::erase_call(sql, id))?;
        }
        self.remove_files(deleted.iter().map(|(id, _)| id))
    }

    pub(super) fn forget_deleted_callers(&self, now: Timestamp) -> Result<(), String> {
        let old = cells![now - CALLER_KEPT_FOR];
        // Asked first, so that a store with none is not written to.
        if !self
            .read(|sql| sql.all("SELECT digest FROM deleted_callers WHERE deleted_ms < $1", old, |_| Ok(())))?
            .is_empty()
        {
            self.write(|sql| sql.run("DELETE FROM deleted_callers WHERE deleted_ms < $1", old))?;
        }
        Ok(())
    }
}
