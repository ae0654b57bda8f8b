//! The table of calls: one row for each, with its record as JSON.

use antiphon_runtime::CallRecord;
use jiff::Timestamp;

use super::number;
use super::query::{Query, searched_text};
use super::sql::{Done, Row, Sql, cells};

const PUT: &str = "
    INSERT INTO calls (id, tenant, agent, sip_call_id, direction, started_ms, written_ms, live, end_cause, outcome,
                       gave_up_at, searched, record)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
    ON CONFLICT (id) DO UPDATE SET sip_call_id = $4, written_ms = $7, live = $8, end_cause = $9, outcome = $10,
                                   gave_up_at = $11, searched = $12, record = $13";
/// Calls that a migration holds in memory at once.
const BATCH: usize = 200;

/// How many calls ended in one way.
#[derive(Debug, PartialEq)]
pub struct Ending {
    pub direction: String,
    pub end_cause: String,
    pub outcome: Option<String>,
    pub gave_up_at: Option<String>,
    pub calls: usize,
}

pub(super) fn put(sql: &dyn Sql, call: &CallRecord, written: Timestamp) -> Done<()> {
    let row = cells![
        &call.id,
        &call.tenant,
        &call.agent,
        call.sip_call_id.as_ref(),
        &call.direction,
        call.started_at,
        written,
        call.ended_at.is_none(),
        call.end_cause.as_ref(),
        call.outcome.as_ref(),
        call.gave_up_at.as_ref(),
        searched_text(call),
        serde_json::to_string(call)?,
    ];
    sql.run(PUT, row)?;
    number::of_call(call).try_for_each(|number| number.index(sql, &call.tenant, &call.id))
}

/// Newest first. The page is chosen by id before any record is read.
pub(super) fn scan(sql: &dyn Sql, query: &Query, limit: Option<usize>, mut each: impl FnMut(CallRecord)) -> Done<()> {
    let mut wanted = query.conditions();
    let limit = limit.map(|limit| format!("LIMIT {}", wanted.parameter(limit))).unwrap_or_default();
    let page = format!("SELECT id FROM calls {} ORDER BY id DESC {limit}", wanted.clause());
    let statement = format!("SELECT record FROM calls WHERE id IN ({page}) ORDER BY id DESC");
    sql.each(&statement, &wanted.parameters, &mut |mut row| row.json().map(&mut each))
}

pub(super) fn endings(sql: &dyn Sql, query: &Query) -> Done<Vec<Ending>> {
    let mut wanted = query.conditions();
    wanted.require("end_cause IS NOT NULL");
    let columns = "direction, end_cause, outcome, gave_up_at";
    let statement = format!("SELECT {columns}, count(*) FROM calls {} GROUP BY {columns}", wanted.clause());
    sql.all(&statement, &wanted.parameters, |mut row| {
        Ok(Ending {
            direction: row.text()?,
            end_cause: row.text()?,
            outcome: row.text_or_null()?,
            gave_up_at: row.text_or_null()?,
            calls: row.integer()?,
        })
    })
}

/// Returns the calls that it ended.
pub(super) fn end_lost(sql: &dyn Sql) -> Done<Vec<CallRecord>> {
    let live = sql.all("SELECT written_ms, record FROM calls WHERE live = 1", &[], |mut row| Ok((row.time()?, row)))?;
    let mut ended = Vec::new();
    for (written, mut call) in live.into_iter().filter_map(readable) {
        call.end(written, "server_lost");
        put(sql, &call, written)?;
        ended.push(call);
    }
    Ok(ended)
}

/// Gives the calls of format 1 what can be worked out from their turns, and indexes them.
pub(super) fn complete_all(sql: &dyn Sql) -> Done<()> {
    let statement = "SELECT id, written_ms, record FROM calls WHERE id > $1 ORDER BY id LIMIT $2";
    let mut after = String::new();
    loop {
        let batch = sql.all(statement, cells![&after, BATCH], |mut row| Ok((row.text()?, (row.time()?, row))))?;
        let Some((last, _)) = batch.last() else { return Ok(()) };
        after.clone_from(last);
        for (written, mut call) in batch.into_iter().filter_map(|(_, row)| readable(row)) {
            call.complete_from_turns();
            put(sql, &call, written)?;
        }
    }
}

/// One damaged record must not keep a server from starting. It is left as it is.
fn readable((written, mut row): (Timestamp, Row)) -> Option<(Timestamp, CallRecord)> {
    let call = row.json().inspect_err(|_| tracing::warn!("a stored call is damaged, and was passed over"));
    Some((written, call.ok()?))
}
