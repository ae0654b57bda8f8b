//! Idempotency keys, by which a request that is repeated dials once.

use jiff::{SignedDuration, Timestamp};

use super::Store;
use super::sql::{Done, Sql, cells};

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
    /// What [`Store::claim_key`] would say, without claiming.
    pub fn earlier_claim(&self, tenant: &str, key: &str, fingerprint: &str, now: Timestamp) -> Result<Claim, String> {
        self.ledger.lock().read(|sql| earlier(sql, tenant, key, fingerprint, now))
    }

    /// Of all who claim one key within 24 hours, one is told that it is new.
    pub fn claim_key(
        &self,
        tenant: &str,
        key: &str,
        fingerprint: &str,
        call_id: &str,
        now: Timestamp,
    ) -> Result<Claim, String> {
        let statement = "INSERT INTO idempotency_keys (tenant, name, fingerprint, call_id, claimed_ms)
                         VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        self.ledger.lock().write(|sql| {
            sql.run("DELETE FROM idempotency_keys WHERE claimed_ms < $1", cells![oldest_kept(now)])?;
            match sql.run(statement, cells![tenant, key, fingerprint, call_id, now])? {
                0 => earlier(sql, tenant, key, fingerprint, now),
                _ => Ok(Claim::New),
            }
        })
    }
}
