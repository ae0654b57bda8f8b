//! The SQLite file: one row for each call, with its record as JSON.

use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_runtime::CallRecord;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, TransactionBehavior, params};

use super::query::{Before, Query, searched_text};

/// SQLite's `user_version`. A change to the tables, or to the meaning of a record's field, needs a migration.
const FORMAT: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE calls (
        id TEXT PRIMARY KEY,
        tenant TEXT NOT NULL,
        agent TEXT NOT NULL,
        sip_call_id TEXT,
        started_ms INTEGER NOT NULL,
        written_ms INTEGER NOT NULL,
        live INTEGER NOT NULL,
        searched TEXT NOT NULL,
        record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX calls_by_sip_call_id ON calls (sip_call_id);
    CREATE INDEX calls_by_start ON calls (started_ms);
    CREATE INDEX live_calls ON calls (live) WHERE live;
";

type Cause = Box<dyn std::error::Error>;

pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let connection = connect(path).map_err(|cause| format!("cannot open {}: {cause}", path.display()))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    pub(super) fn open_to_read(path: &Path) -> Result<Self, String> {
        let connection = connect_to_read(path).map_err(|cause| format!("cannot open {}: {cause}", path.display()))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    pub(super) fn write(&mut self, calls: &[CallRecord]) -> Result<(), String> {
        self.attempt("write to", |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for call in calls {
                let sql = "INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
                transaction.prepare_cached(sql)?.execute(params![
                    call.id,
                    call.tenant,
                    call.agent,
                    call.sip_call_id,
                    call.started_at.as_millisecond(),
                    jiff::Timestamp::now().as_millisecond(),
                    call.ended_at.is_none(),
                    searched_text(call),
                    serde_json::to_string(call)?,
                ])?;
            }
            Ok(transaction.commit()?)
        })
    }

    pub(super) fn find(&mut self, query: &Query) -> Result<Vec<CallRecord>, String> {
        let mut found = Vec::new();
        self.scan(query, Some(query.limit), |call| found.push(call)).map(|()| found)
    }

    pub(super) fn scan(
        &mut self,
        query: &Query,
        limit: Option<usize>,
        mut each: impl FnMut(CallRecord),
    ) -> Result<(), String> {
        let text = |value: &Option<String>| value.clone().map(Value::Text);
        let before = query.before.as_ref().map(|before| match before {
            Before::Call(id) => ("id < ?", Some(Value::Text(id.clone()))),
            Before::Time(time) => ("started_ms < ?", Some(Value::Integer(time.as_millisecond()))),
        });
        let conditions = [
            ("id = ?", text(&query.id)),
            ("sip_call_id = ?", text(&query.sip_call_id)),
            ("agent = ?", text(&query.agent)),
            ("instr(searched, ?)", text(&query.text)),
            ("started_ms >= ?", query.since.map(|since| Value::Integer(since.as_millisecond()))),
        ];
        let given = conditions.into_iter().chain(before).filter_map(|(sql, value)| Some((sql, value?)));
        let (clauses, values): (String, Vec<_>) = given.map(|(sql, value)| (format!(" AND {sql}"), value)).unzip();
        self.attempt("read", |connection| {
            let limit = limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default();
            let sql = format!("SELECT record FROM calls WHERE true{clauses} ORDER BY id DESC{limit}");
            let mut statement = connection.prepare_cached(&sql)?;
            for json in statement.query_map(rusqlite::params_from_iter(values), |row| row.get::<_, String>(0))? {
                each(serde_json::from_str(&json?)?);
            }
            Ok(())
        })
    }

    pub(super) fn end_lost_calls(&mut self) -> Result<(), String> {
        let sql = "UPDATE calls SET live = 0, record = json_set(record, '$.end_cause', 'server_lost',
                   '$.ended_at', strftime('%Y-%m-%dT%H:%M:%fZ', written_ms / 1000.0, 'unixepoch')) WHERE live";
        self.attempt("write to", |connection| Ok(connection.execute_batch(sql)?))
    }

    fn attempt<T>(&mut self, verb: &str, work: impl FnOnce(&mut Connection) -> Result<T, Cause>) -> Result<T, String> {
        work(&mut self.connection).map_err(|cause| format!("cannot {verb} {}: {cause}", self.path.display()))
    }
}

fn too_new(format: u32) -> Cause {
    format!("it is in format {format}, and this release reads {FORMAT}; upgrade Antiphon").into()
}

fn connect_to_read(path: &Path) -> Result<Connection, Cause> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    match connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
        0 => Err("it is no store of calls".into()),
        FORMAT => Ok(connection),
        later => Err(too_new(later)),
    }
}

fn connect(path: &Path) -> Result<Connection, Cause> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    match transaction.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
        0 => transaction.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {FORMAT};"))?,
        FORMAT => {}
        later => return Err(too_new(later)),
    }
    transaction.commit()?;
    // Of two processes that open a new file together, one is refused this, and the other's holds for both.
    let _ = connection.pragma_update(None, "journal_mode", "WAL");
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Ok(connection)
}
