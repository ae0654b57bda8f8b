//! Takes in records and messages that were made elsewhere.

use antiphon_runtime::{CallRecord, MessageRecord};

use super::sql::{Done, Sql, cells};
use super::{Store, calls, messages, tombstones};

pub enum Imported {
    Call(Box<CallRecord>),
    Message(Box<MessageRecord>),
}

impl Store {
    /// Returns how many were added: not those that are there already, or were deleted. None owes a webhook. It blocks.
    pub fn import(&self, batch: &[Imported]) -> Result<usize, String> {
        self.write(|sql| batch.iter().map(|each| add(sql, each).map(usize::from)).sum())
    }
}

fn add(sql: &dyn Sql, imported: &Imported) -> Done<bool> {
    let has = |table: &str, id: &str| {
        sql.all(&format!("SELECT id FROM {table} WHERE id = $1"), cells![id], |_| Ok(())).map(|rows| !rows.is_empty())
    };
    match imported {
        Imported::Call(call) if !has("calls", &call.id)? => {
            calls::put(sql, call, call.ended_at.unwrap_or(call.started_at))?;
            has("calls", &call.id)
        }
        Imported::Message(message)
            if !has("messages", &message.id)? && !tombstones::is_deleted(sql, &message.call_id)? =>
        {
            messages::add(sql, message, &[])?;
            sql.run("UPDATE messages SET done_ms = $1 WHERE id = $2", cells![message.done_at, &message.id])
                .map(|_| true)
        }
        _ => Ok(false),
    }
}
