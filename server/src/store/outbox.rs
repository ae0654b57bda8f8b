//! Webhooks that have not been delivered.

use std::time::Duration;

use jiff::Timestamp;

use super::Store;
use super::sql::{Done, Row, Sql, cells};

const COLUMNS: &str = "id, tenant, agent, call_id, event, url, created_ms, due_ms, attempts, body";

/// One event, for one endpoint. Its secret stays in the agent's file.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub id: String,
    pub tenant: String,
    pub agent: String,
    pub call_id: String,
    pub event: String,
    pub url: String,
    pub body: String,
    pub created_at: Timestamp,
    pub due_at: Timestamp,
    /// How often it has been claimed.
    pub attempts: u32,
}

/// One that is there already is left as it is.
pub(super) fn add(sql: &dyn Sql, deliveries: &[Delivery]) -> Done<()> {
    let statement = format!(
        "INSERT INTO outbox ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING"
    );
    for Delivery { id, tenant, agent, call_id, event, url, body, created_at, due_at, attempts } in deliveries {
        let attempts = *attempts as usize;
        sql.run(&statement, cells![id, tenant, agent, call_id, event, url, *created_at, *due_at, attempts, body])?;
    }
    Ok(())
}

fn read(mut row: Row) -> Done<Delivery> {
    Ok(Delivery {
        id: row.text()?,
        tenant: row.text()?,
        agent: row.text()?,
        call_id: row.text()?,
        event: row.text()?,
        url: row.text()?,
        created_at: row.time()?,
        due_at: row.time()?,
        attempts: row.integer()?,
        body: row.text()?,
    })
}

impl Store {
    /// An endpoint's deliveries that are due, oldest first. Each counts an attempt, and is not due again for `lease`.
    pub fn claim_due(
        &self,
        agent: &str,
        url: &str,
        now: Timestamp,
        lease: Duration,
        limit: usize,
    ) -> Result<Vec<Delivery>, String> {
        let due = "SELECT id FROM outbox WHERE agent = $2 AND url = $3 AND due_ms <= $4 ORDER BY due_ms, id LIMIT $5";
        let statement =
            format!("UPDATE outbox SET due_ms = $1, attempts = attempts + 1 WHERE id IN ({due}) RETURNING {COLUMNS}");
        let again = now.checked_add(lease).unwrap_or(Timestamp::MAX);
        let mut claimed =
            self.ledger.lock().write(|sql| sql.all(&statement, cells![again, agent, url, now, limit], read))?;
        claimed.sort_by(|a, b| (a.created_at, &a.id).cmp(&(b.created_at, &b.id)));
        Ok(claimed)
    }

    pub fn next_due(&self, agent: &str, url: &str) -> Result<Option<Timestamp>, String> {
        let statement = "SELECT due_ms FROM outbox WHERE agent = $1 AND url = $2 ORDER BY due_ms LIMIT 1";
        self.ledger.lock().read(|sql| Ok(sql.all(statement, cells![agent, url], |mut row| row.time())?.pop()))
    }

    pub fn retry_at(&self, id: &str, due: Timestamp) -> Result<(), String> {
        self.ledger
            .lock()
            .write(|sql| sql.run("UPDATE outbox SET due_ms = $1 WHERE id = $2", cells![due, id]).map(drop))
    }

    /// It was delivered, or is given up.
    pub fn forget_delivery(&self, id: &str) -> Result<(), String> {
        self.ledger.lock().write(|sql| sql.run("DELETE FROM outbox WHERE id = $1", cells![id]).map(drop))
    }

    /// Returns how many there were.
    pub fn drop_deliveries_before(&self, created_at: Timestamp) -> Result<usize, String> {
        self.ledger.lock().write(|sql| sql.run("DELETE FROM outbox WHERE created_ms < $1", cells![created_at]))
    }
}
