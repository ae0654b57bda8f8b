//! Idempotency keys, by which a request that is repeated dials once.

use antiphon_runtime::CallRecord;
use jiff::{SignedDuration, Timestamp};

use super::sql::{Done, Sql, cells};
use super::{Store, ending};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

/// What a key has been used for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    New,
    /// The same request, which made the call with this id.
    Repeated(String),
    /// Another request.
    Different,
}

fn oldest_kept(now: Timestamp) -> Timestamp {
    now.checked_sub(KEPT_FOR).unwrap_or(Timestamp::MIN)
}

fn earlier(sql: &dyn Sql, tenant: &str, key: &str, fingerprint: &str, now: Timestamp) -> Done<Claim> {
    let statement =
        "SELECT fingerprint, call_id FROM idempotency_keys WHERE tenant = $1 AND name = $2 AND claimed_ms >= $3";
    let mut found = sql.all(statement, cells![tenant, key, oldest_kept(now)], |mut row| {
        Ok(if row.text()? == fingerprint { Claim::Repeated(row.text()?) } else { Claim::Different })
    })?;
    Ok(found.pop().unwrap_or(Claim::New))
}

impl Store {
    /// Of all who bring one key within 24 hours, to any node, one has `admit` called and is told that it is new. The
    /// others wait for it, and find its call stored. If `admit` gives no call, the key stays free.
    pub fn once_for_key(
        &self,
        tenant: &str,
        key: &str,
        fingerprint: &str,
        now: Timestamp,
        admit: impl FnOnce() -> Option<CallRecord>,
    ) -> Result<Claim, String> {
        let claim = "INSERT INTO idempotency_keys (tenant, name, fingerprint, call_id, claimed_ms)
                     VALUES ($1, $2, $3, '', $4) ON CONFLICT DO NOTHING";
        self.write(|sql| {
            sql.run("DELETE FROM idempotency_keys WHERE claimed_ms < $1", cells![oldest_kept(now)])?;
            if sql.run(claim, cells![tenant, key, fingerprint, now])? == 0 {
                return earlier(sql, tenant, key, fingerprint, now);
            }
            let Some(call) = admit() else {
                sql.run("DELETE FROM idempotency_keys WHERE tenant = $1 AND name = $2", cells![tenant, key])?;
                return Ok(Claim::New);
            };
            let name_call = "UPDATE idempotency_keys SET call_id = $1 WHERE tenant = $2 AND name = $3";
            sql.run(name_call, cells![&call.id, tenant, key])?;
            ending::keep(sql, &call, self.node(), now, self.shared.owed()).map(|()| Claim::New)
        })
    }
}
