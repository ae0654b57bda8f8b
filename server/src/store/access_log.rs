//! The log of who was shown what callers said.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Store;
use super::sql::{Conditions, Done, Sql, cells};

/// One read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = AccessEntry)]
pub struct Entry {
    pub id: String,
    pub at: Timestamp,
    /// `operator` is `--token`, and `anonymous` is anyone on a server that asks for none.
    pub token_id: String,
    pub token_name: String,
    /// The token's. Null is every tenant.
    pub tenant: Option<String>,
    /// `call`, `calls`, `recording`, `messages` or `events`.
    pub what: String,
    /// The calls that were shown, or whose messages were. `events` shows all that the token may see, and names none.
    pub call_ids: Vec<String>,
    /// Where the connection came from.
    pub address: String,
    /// The addresses in `X-Forwarded-For`. Only those that your own proxy added are to be believed.
    pub forwarded_for: Vec<String>,
}

/// Every condition that is given must hold.
#[derive(Default)]
pub struct AccessQuery {
    pub tenant: Option<String>,
    pub token_id: Option<String>,
    pub call_id: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// An entry's id.
    pub before: Option<String>,
    pub limit: usize,
}

/// Adding one twice does no harm.
pub(super) fn add(sql: &dyn Sql, entry: &Entry) -> Done<()> {
    let statement = "INSERT INTO access_log (id, at_ms, tenant, token_id, record) VALUES ($1, $2, $3, $4, $5)
                     ON CONFLICT DO NOTHING";
    let record = serde_json::to_string(entry)?;
    sql.run(statement, cells![&entry.id, entry.at, entry.tenant.as_ref(), &entry.token_id, record]).map(drop)
}

impl Store {
    /// Newest first.
    pub fn access_log(&self, query: &AccessQuery) -> Result<Vec<Entry>, String> {
        self.flush()?;
        let mut wanted = Conditions::default();
        wanted.add("tenant = ?", query.tenant.as_ref());
        wanted.add("token_id = ?", query.token_id.as_ref());
        wanted.add("at_ms >= ?", query.since);
        wanted.add("at_ms < ?", query.until);
        wanted.add("id < ?", query.before.as_ref());
        wanted.add("replace(record, ?, '') <> record", query.call_id.as_ref().map(|id| format!("\"{id}\"")));
        let limit = wanted.parameter(query.limit);
        let statement = format!("SELECT record FROM access_log {} ORDER BY id DESC LIMIT {limit}", wanted.clause());
        self.read(|sql| sql.all(&statement, &wanted.parameters, |mut row| row.json()))
    }
}
