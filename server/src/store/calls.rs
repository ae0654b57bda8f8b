//! The table of calls: one row for each, with its record as JSON.

use antiphon_runtime::CallRecord;
use jiff::Timestamp;

use super::sql::{Conditions, Done, Row, Sql, cells};
use super::{Query, number, texts, timings, tombstones};

const PUT: &str = "
    INSERT INTO calls (id, tenant, agent, sip_call_id, direction, started_ms, written_ms, live, end_cause, outcome,
                       gave_up_at, searched, record)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
    ON CONFLICT (id) DO UPDATE SET sip_call_id = $4, written_ms = $7, live = $8, end_cause = $9, outcome = $10,
                                   gave_up_at = $11, searched = $12, record = $13";
/// Records that are read by one statement.
const BATCH: usize = 50;

/// Writes nothing of a call that has been deleted.
pub(super) fn put(sql: &dyn Sql, call: &CallRecord, written: Timestamp) -> Done<()> {
    if tombstones::cover(sql, call)? {
        return Ok(());
    }
    let is_live = call.ended_at.is_none();
    let row = cells![
        &call.id,
        &call.tenant,
        &call.agent,
        call.sip_call_id.as_ref(),
        &call.direction,
        call.started_at,
        written,
        is_live,
        call.end_cause.as_ref(),
        call.outcome.as_ref(),
        call.gave_up_at.as_ref(),
        if is_live { texts::of(call) } else { String::new() },
        serde_json::to_string(call)?,
    ];
    sql.run(PUT, row)?;
    number::of_call(call).try_for_each(|number| number.index(sql, &call.tenant, &call.id))?;
    index(sql, call)
}

/// Done once, when a call has ended, and not at each turn.
fn index(sql: &dyn Sql, call: &CallRecord) -> Done<()> {
    if call.ended_at.is_none() {
        return Ok(());
    }
    texts::put(sql, call)?;
    timings::put(sql, call)
}

/// Those of these calls that are there, in any order.
pub(super) fn get(sql: &dyn Sql, ids: &[String]) -> Done<Vec<CallRecord>> {
    let mut found = Vec::new();
    for batch in ids.chunks(BATCH) {
        let mut wanted = Conditions::default();
        let list: Vec<_> = batch.iter().map(|id| wanted.parameter(id)).collect();
        let statement = format!("SELECT record FROM calls WHERE id IN ({})", list.join(", "));
        found.extend(sql.all(&statement, &wanted.parameters, |mut row| row.json::<CallRecord>())?);
    }
    Ok(found)
}

/// Every call that matches, newest first, in any format. The query's text and limit are not heeded.
pub(super) fn scan(sql: &dyn Sql, query: &Query, mut each: impl FnMut(CallRecord)) -> Done<()> {
    let wanted = query.conditions();
    let statement = format!("SELECT id FROM calls {} ORDER BY id DESC", wanted.clause());
    for batch in sql.all(&statement, &wanted.parameters, |mut row| row.text())?.chunks(BATCH) {
        let mut calls = get(sql, batch)?;
        calls.sort_by(|a, b| b.id.cmp(&a.id));
        calls.into_iter().for_each(&mut each);
    }
    Ok(())
}

/// Gives the calls of format 1 what can be worked out from their turns, and indexes them.
pub(super) fn complete_all(sql: &dyn Sql) -> Done<()> {
    for_all(sql, |written, mut call| {
        call.complete_from_turns();
        put(sql, &call, written)
    })
}

/// Gives the calls of format 2 their texts and timings.
pub(super) fn index_all(sql: &dyn Sql) -> Done<()> {
    for_all(sql, |_, call| index(sql, &call))
}

fn for_all(sql: &dyn Sql, each: impl Fn(Timestamp, CallRecord) -> Done<()>) -> Done<()> {
    let statement = "SELECT id, written_ms, record FROM calls WHERE id > $1 ORDER BY id LIMIT $2";
    let mut after = String::new();
    loop {
        let batch = sql.all(statement, cells![&after, BATCH], |mut row| Ok((row.text()?, (row.time()?, row))))?;
        let Some((last, _)) = batch.last() else { return Ok(()) };
        after.clone_from(last);
        batch.into_iter().filter_map(|(_, row)| readable(row)).try_for_each(|(written, call)| each(written, call))?;
    }
}

/// One damaged record must not keep a server from starting. It is left as it is.
fn readable((written, mut row): (Timestamp, Row)) -> Option<(Timestamp, CallRecord)> {
    let call = row.json().inspect_err(|_| tracing::warn!("a stored call is damaged, and was passed over"));
    Some((written, call.ok()?))
}
