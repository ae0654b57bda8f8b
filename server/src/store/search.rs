//! Finds calls in memory and in the database. A page is chosen from indexes before any record is read.

use std::collections::{BTreeMap, BTreeSet};

use antiphon_runtime::CallRecord;

use super::sql::{Conditions, Done, Engine, Sql};
use super::{Query, Store, calls, texts};

/// Words are first looked for in this many of the newest calls, since an index of common words is slow to read.
pub(super) const NEWEST_READ: usize = 3_000;

/// How many calls ended in one way.
#[derive(Debug, PartialEq)]
pub struct Ending {
    pub direction: String,
    pub end_cause: String,
    pub outcome: Option<String>,
    pub gave_up_at: Option<String>,
    pub calls: usize,
}

impl Store {
    /// Newest first. It blocks.
    pub fn find(&self, query: &Query) -> Result<Vec<CallRecord>, String> {
        // Memory is read first: a call that leaves it meanwhile is in the database by then.
        let mut found = self.held_matching(query, CallRecord::clone);
        let is_whole = if query.id.is_some() { !found.is_empty() } else { query.live && !self.is_shared() };
        if !is_whole {
            // The row of a call that has just ended here may still say that it is live.
            let ended: BTreeSet<_> = match query.live {
                true => self.held().iter().map(|call| call.lock().id.clone()).collect(),
                false => BTreeSet::new(),
            };
            let stored = self.read(|sql| {
                let mut ids = page(sql, query)?;
                ids.retain(|id| !found.contains_key(id) && !ended.contains(id));
                calls::get(sql, &ids)
            });
            // While the database is away, this node still knows its own live calls.
            let stored = stored.or_else(|error| if query.live { Ok(Vec::new()) } else { Err(error) })?;
            found.extend(stored.into_iter().map(|call| (call.id.clone(), call)));
        }
        Ok(found.into_values().rev().take(query.limit).collect())
    }

    /// Counts the written calls that match, by how they ended. The query's limit is not heeded. It blocks.
    pub fn endings(&self, query: &Query) -> Result<Vec<Ending>, String> {
        let mut wanted = query.conditions();
        wanted.require("end_cause IS NOT NULL");
        self.read(|sql| {
            let (columns, source) = ("direction, end_cause, outcome, gave_up_at", through(sql, "calls_by_ending"));
            let statement = format!("SELECT {columns}, count(*) FROM {source} {} GROUP BY {columns}", wanted.clause());
            sql.all(&statement, &wanted.parameters, |mut row| {
                Ok(Ending {
                    direction: row.text()?,
                    end_cause: row.text()?,
                    outcome: row.text_or_null()?,
                    gave_up_at: row.text_or_null()?,
                    calls: row.integer()?,
                })
            })
        })
    }

    /// What `take` makes of the newest calls in memory that match, by id.
    pub(super) fn held_matching<T>(&self, query: &Query, take: impl Fn(&CallRecord) -> T) -> BTreeMap<String, T> {
        let held = self.held();
        let matching = held.iter().filter_map(|call| Some(call.lock()).filter(|call| query.matches(call)));
        matching.take(query.limit).map(|call| (call.id.clone(), take(&call))).collect()
    }
}

/// The table of calls. SQLite keeps no statistics here, and left to itself would read a page for every call.
fn through(sql: &dyn Sql, index: &str) -> String {
    match sql.engine() {
        Engine::Sqlite => format!("calls INDEXED BY {index}"),
        Engine::Postgres => "calls".to_owned(),
    }
}

/// A statement for these columns of the newest calls that meet `wanted`, which are the conditions of `query`.
pub(super) fn newest(sql: &dyn Sql, columns: &str, query: &Query, wanted: &mut Conditions, limit: usize) -> String {
    let source = match query {
        Query { id: Some(_), .. } | Query { sip_call_id: Some(_), .. } => "calls".to_owned(),
        Query { live: true, .. } => through(sql, "live_calls"),
        _ => through(sql, "calls_listed"),
    };
    format!("SELECT {columns} FROM {source} {} ORDER BY id DESC LIMIT {}", wanted.clause(), wanted.parameter(limit))
}

/// The ids of the newest calls that match.
fn page(sql: &dyn Sql, query: &Query) -> Done<Vec<String>> {
    let Some(text) = &query.text else { return ids(sql, query, query.conditions()) };
    let live = Query { live: true, ..query.clone() };
    let mut wanted = live.conditions();
    texts::require_in(sql, &mut wanted, "searched", text);
    let mut found = ids(sql, &live, wanted)?;
    if !query.live {
        found.extend(ended_with(sql, query, text)?);
    }
    Ok(found.into_iter().collect::<BTreeSet<_>>().into_iter().rev().take(query.limit).collect())
}

fn ids(sql: &dyn Sql, query: &Query, mut wanted: Conditions) -> Done<Vec<String>> {
    let statement = newest(sql, "id", query, &mut wanted, query.limit);
    sql.all(&statement, &wanted.parameters, |mut row| row.text())
}

fn ended_with(sql: &dyn Sql, query: &Query, text: &str) -> Done<Vec<String>> {
    let mut wanted = query.conditions();
    let recent = newest(sql, "id", query, &mut wanted, NEWEST_READ);
    let has_text = texts::contains(sql, &mut wanted, "searched", text);
    let said = format!("SELECT call_id FROM call_texts WHERE call_id = recent.id AND {has_text}");
    let statement = format!("WITH recent AS ({recent}) SELECT ({said}) FROM recent");
    let recent = sql.all(&statement, &wanted.parameters, |mut row| row.text_or_null())?;
    let was_all = recent.len() < NEWEST_READ;
    let found: Vec<_> = recent.into_iter().flatten().collect();
    if was_all || found.len() >= query.limit {
        return Ok(found);
    }
    let mut wanted = query.conditions();
    let saying = texts::calls_saying(sql, &mut wanted, text);
    wanted.require(&format!("id IN (WITH saying AS MATERIALIZED ({saying}) SELECT call_id FROM saying)"));
    ids(sql, query, wanted)
}
