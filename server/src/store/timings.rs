//! The table of stage timings: a row for each stage that ran, and one for the whole turn. They hold nobody's words.

use std::collections::BTreeMap;

use antiphon_runtime::{CallRecord, SpeculationRecord, TurnRecord};
use jiff::Timestamp;

use super::sql::{Cell, Done, Row, Sql, cells};
use super::{Query, Store, calls, search};

/// The `stage` of the row for a whole turn.
pub const WHOLE_TURN: &str = "turn";
const FIGURES: &str = "turn, stage, provider, model, duration_us, ceiling_us, action, verdict, fault, speculation";
/// Rows that are written by one statement.
const BATCH: usize = 28;

/// One run of a stage. The last three fields are a whole turn's alone.
#[derive(Debug, Default, PartialEq)]
pub struct Timing {
    pub turn: u32,
    pub stage: String,
    pub provider: Option<String>,
    pub model: Option<String>,
    /// Of a whole turn, its latency: `None` if it made no sound.
    pub duration_ms: Option<f64>,
    pub ceiling_ms: f64,
    pub action: Option<String>,
    pub verdict: Option<String>,
    pub fault: Option<String>,
    /// Without its list of lost attempts.
    pub speculation: Option<SpeculationRecord>,
}

#[derive(Debug, PartialEq)]
pub struct TimedCall {
    pub is_live: bool,
    pub timings: Vec<Timing>,
}

impl TimedCall {
    pub fn of(call: &CallRecord) -> Self {
        let timed = call.turns.iter().filter(|turn| turn.budget.is_some());
        Self { is_live: call.ended_at.is_none(), timings: timed.flat_map(of_turn).collect() }
    }
}

fn of_turn(turn: &TurnRecord) -> impl Iterator<Item = Timing> {
    let mut speculation = turn.speculation.clone();
    speculation.iter_mut().for_each(|speculation| speculation.lost.clear());
    let whole = Timing {
        turn: turn.id,
        stage: WHOLE_TURN.to_owned(),
        duration_ms: turn.latency_ms,
        ceiling_ms: turn.budget_ms,
        verdict: turn.budget.clone(),
        fault: turn.fault.clone(),
        speculation,
        ..Timing::default()
    };
    let stages = turn.stages.iter().filter(|(_, ran)| !ran.skipped).map(|(stage, ran)| Timing {
        turn: turn.id,
        stage: stage.clone(),
        provider: ran.provider.clone(),
        model: ran.model.clone(),
        duration_ms: Some(ran.duration_ms),
        ceiling_ms: ran.ceiling_ms,
        action: ran.action.clone(),
        ..Timing::default()
    });
    [whole].into_iter().chain(stages)
}

/// For a call that has ended. Those of a live call are read from its record.
pub(super) fn put(sql: &dyn Sql, call: &CallRecord) -> Done<()> {
    delete(sql, &call.id, call.started_at)?;
    for batch in TimedCall::of(call).timings.chunks(BATCH) {
        let mut parameters = Vec::from(cells![call.started_at, &call.id, &call.tenant, &call.agent]);
        let mut rows = Vec::new();
        for timing in batch {
            let first = parameters.len() + 1;
            parameters.extend(to_cells(timing)?);
            rows.push(format!(
                "($1, $2, $3, $4{})",
                (first..=parameters.len()).map(|n| format!(", ${n}")).collect::<String>()
            ));
        }
        let into = format!("stage_timings (started_ms, call_id, tenant, agent, {FIGURES})");
        sql.run(&format!("INSERT INTO {into} VALUES {}", rows.join(", ")), &parameters)?;
    }
    Ok(())
}

pub(super) fn delete(sql: &dyn Sql, call_id: &str, started: Timestamp) -> Done<()> {
    sql.run("DELETE FROM stage_timings WHERE started_ms = $1 AND call_id = $2", cells![started, call_id]).map(drop)
}

fn to_cells(timing: &Timing) -> Done<[Cell; 10]> {
    let micros = |ms: f64| Cell::Integer((ms * 1e3).round() as i64);
    Ok([
        Cell::Integer(timing.turn.into()),
        Cell::from(&timing.stage),
        timing.provider.as_ref().into(),
        timing.model.as_ref().into(),
        timing.duration_ms.map(micros).into(),
        micros(timing.ceiling_ms),
        timing.action.as_ref().into(),
        timing.verdict.as_ref().into(),
        timing.fault.as_ref().into(),
        timing.speculation.as_ref().map(serde_json::to_string).transpose()?.into(),
    ])
}

fn read(mut row: Row) -> Done<Timing> {
    let millis = |row: &mut Row| match row.0.next() {
        Some(Cell::Integer(micros)) => Some(micros as f64 / 1e3),
        _ => None,
    };
    Ok(Timing {
        turn: row.integer()?,
        stage: row.text()?,
        provider: row.text_or_null()?,
        model: row.text_or_null()?,
        duration_ms: millis(&mut row),
        ceiling_ms: millis(&mut row).unwrap_or_default(),
        action: row.text_or_null()?,
        verdict: row.text_or_null()?,
        fault: row.text_or_null()?,
        speculation: row.text_or_null()?.map(|json| serde_json::from_str(&json)).transpose()?,
    })
}

impl Store {
    /// The timings of the calls that match, on every node, newest first. The query's text is not heeded. It blocks.
    pub fn timings(&self, query: &Query) -> Result<Vec<TimedCall>, String> {
        let held = self.held_matching(query, TimedCall::of);
        let mut found = self.read(|sql| stored(sql, query, |id| held.contains_key(id)))?;
        found.extend(held);
        Ok(found.into_values().rev().take(query.limit).collect())
    }
}

fn stored(sql: &dyn Sql, query: &Query, is_held: impl Fn(&str) -> bool) -> Done<BTreeMap<String, TimedCall>> {
    let mut wanted = query.conditions();
    let newest = search::newest(sql, "id, started_ms, live", query, &mut wanted, query.limit);
    let (mut found, mut live) = (BTreeMap::new(), Vec::new());
    sql.each(&format!("SELECT id, live FROM ({newest}) AS newest"), &wanted.parameters, &mut |mut row| {
        match (row.text()?, row.integer::<u8>()?) {
            (id, 0) => _ = found.insert(id, TimedCall { is_live: false, timings: Vec::new() }),
            (id, _) => live.extend(Some(id).filter(|id| !is_held(id))),
        }
        Ok(())
    })?;
    // In SQLite, CROSS JOIN fixes which table is read first.
    let statement = format!(
        "SELECT call_id, {FIGURES} FROM ({newest}) AS newest CROSS JOIN stage_timings
         WHERE stage_timings.started_ms = newest.started_ms AND call_id = newest.id"
    );
    sql.each(&statement, &wanted.parameters, &mut |mut row| {
        let Some(call) = found.get_mut(&row.text()?) else { return Ok(()) };
        read(row).map(|timing| call.timings.push(timing))
    })?;
    found.extend(calls::get(sql, &live)?.iter().map(|call| (call.id.clone(), TimedCall::of(call))));
    Ok(found)
}
