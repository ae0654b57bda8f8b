//! Messages for staff, which are listed until they are marked done.

use antiphon_runtime::MessageRecord;
use jiff::Timestamp;

use super::number::Number;
use super::sql::{Conditions, Done, Sql, cells};
use super::{Delivery, Store, outbox, tombstones};

/// Every condition that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct MessageQuery {
    pub tenant: Option<String>,
    pub agent: Option<String>,
    pub call_id: Option<String>,
    pub done: Option<bool>,
    pub limit: usize,
    pub offset: usize,
}

pub(super) fn add(sql: &dyn Sql, message: &MessageRecord, owed: &[Delivery]) -> Done<()> {
    let MessageRecord { id, tenant, agent, call_id, urgent, taken_at, .. } = message;
    let statement = "INSERT INTO messages (id, tenant, agent, call_id, urgent, taken_ms, record)
                     VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
    let row = cells![id, tenant, agent, call_id, *urgent, *taken_at, serde_json::to_string(message)?];
    if tombstones::is_deleted(sql, call_id)? || sql.run(statement, row)? == 0 {
        return Ok(());
    }
    Number::read(&message.call_back).map_or(Ok(()), |number| number.index(sql, tenant, call_id))?;
    outbox::add(sql, owed)
}

impl Store {
    /// A page of messages, and how many match. Those that are open come first: the urgent ones, then the one that has
    /// waited longest. Of those that are done, the last comes first.
    pub fn messages(&self, query: &MessageQuery) -> Result<(Vec<MessageRecord>, usize), String> {
        let mut wanted = Conditions::default();
        wanted.add("tenant = ?", query.tenant.as_ref());
        wanted.add("agent = ?", query.agent.as_ref());
        wanted.add("call_id = ?", query.call_id.as_ref());
        if let Some(done) = query.done {
            wanted.require(if done { "done_ms IS NOT NULL" } else { "done_ms IS NULL" });
        }
        let source = format!("FROM messages {}", wanted.clause());
        self.read(|sql| {
            let mut count =
                sql.all(&format!("SELECT count(*) {source}"), &wanted.parameters, |mut row| row.integer())?;
            let (limit, offset) = (wanted.parameter(query.limit), wanted.parameter(query.offset));
            let order = "done_ms DESC NULLS FIRST, urgent DESC, taken_ms, id";
            let page = format!("SELECT record {source} ORDER BY {order} LIMIT {limit} OFFSET {offset}");
            Ok((sql.all(&page, &wanted.parameters, |mut row| row.json())?, count.pop().unwrap_or(0)))
        })
    }

    /// Marks a message done, or opens it again. One that is done already keeps its time. `None` if the tenant has none
    /// such.
    pub fn mark_message(&self, id: &str, tenant: Option<&str>, done: bool) -> Result<Option<MessageRecord>, String> {
        self.write(|sql| {
            let statement = format!("SELECT record FROM messages WHERE id = $1{}", sql.locking());
            let found = sql.all(&statement, cells![id], |mut row| row.json::<MessageRecord>())?.pop();
            let found = found.filter(|message| tenant.is_none_or(|tenant| tenant == message.tenant));
            let Some(mut message) = found else { return Ok(None) };
            let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond())?;
            message.done_at = done.then(|| message.done_at.unwrap_or(now));
            let changes = cells![message.done_at, serde_json::to_string(&message)?, id];
            sql.run("UPDATE messages SET done_ms = $1, record = $2 WHERE id = $3", changes)?;
            Ok(Some(message))
        })
    }
}
