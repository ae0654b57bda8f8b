//! Webhooks that have not been delivered.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use super::sql::{Done, Engine, Row, Sql, cells};

const COLUMNS: &str = "id, tenant, agent, call_id, event, url, created_ms, due_ms, attempts, body";

/// One event, for one endpoint. Its secret stays in the agent's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
        sql.run(&statement, cells![id, tenant, agent, call_id, event, url, *created_at, *due_at, *attempts, body])?;
    }
    Ok(())
}

/// Gives those that have not been delivered yet a truer body.
pub(super) fn correct(sql: &dyn Sql, deliveries: &[Delivery]) -> Done<()> {
    let statement = "UPDATE outbox SET body = $1 WHERE id = $2";
    deliveries.iter().try_for_each(|delivery| sql.run(statement, cells![&delivery.body, &delivery.id]).map(drop))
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
        let due = "agent = $1 AND url = $2 AND due_ms <= $3";
        let again = now.checked_add(lease).unwrap_or(Timestamp::MAX);
        let mut claimed = self.write(|sql| {
            // Rows that another node is claiming are passed over.
            let alone = if sql.engine() == Engine::Postgres { "FOR UPDATE SKIP LOCKED" } else { "" };
            let due = format!("SELECT id FROM outbox WHERE {due} ORDER BY due_ms, id LIMIT $4 {alone}");
            let claim = format!(
                "WITH due AS MATERIALIZED ({due})
                 UPDATE outbox SET due_ms = $5, attempts = attempts + 1 WHERE id IN (SELECT id FROM due)
                 RETURNING {COLUMNS}"
            );
            sql.all(&claim, cells![agent, url, now, limit, again], read)
        })?;
        claimed.sort_by(|a, b| (a.created_at, &a.id).cmp(&(b.created_at, &b.id)));
        Ok(claimed)
    }

    pub fn next_due(&self, agent: &str, url: &str) -> Result<Option<Timestamp>, String> {
        let statement = "SELECT due_ms FROM outbox WHERE agent = $1 AND url = $2 ORDER BY due_ms LIMIT 1";
        self.ledger.read(|sql| Ok(sql.all(statement, cells![agent, url], |mut row| row.time())?.pop()))
    }

    /// It does nothing if the delivery has been claimed again meanwhile.
    pub fn retry_at(&self, claimed: &Delivery, due: Timestamp) -> Result<(), String> {
        let statement = "UPDATE outbox SET due_ms = $1 WHERE id = $2 AND attempts = $3";
        self.write(|sql| sql.run(statement, cells![due, &claimed.id, claimed.attempts]).map(drop))
    }

    /// It was delivered, or is given up.
    pub fn forget_delivery(&self, id: &str) -> Result<(), String> {
        self.write(|sql| sql.run("DELETE FROM outbox WHERE id = $1", cells![id]).map(drop))
    }

    /// Returns how many there were.
    pub fn drop_deliveries_before(&self, created_at: Timestamp) -> Result<usize, String> {
        self.write(|sql| sql.run("DELETE FROM outbox WHERE created_ms < $1", cells![created_at]))
    }
}
