//! The text in which calls are searched. A live call's is in its row; an ended call's is indexed by trigrams.

use antiphon_runtime::CallRecord;

use super::sql::{Conditions, Done, Engine, Sql, cells};

const TRIGRAM: usize = 3;
/// Each trigram is a list to read, and more than these narrow a search no further.
const MOST_LOOKED_UP: usize = 16;

/// In lower case.
pub(super) fn of(call: &CallRecord) -> String {
    let about = [&call.id, &call.agent, &call.from, &call.to].into_iter().chain(&call.sip_call_id);
    let said = call
        .turns
        .iter()
        .flat_map(|turn| [&turn.caller_text, &turn.keys, &turn.agent_text].into_iter().chain(&turn.outcome));
    let lines = about.chain(said).filter(|text| !text.is_empty());
    lines.map(|text| fold(text)).collect::<Vec<_>>().join("\n")
}

/// Neither database searches past a NUL.
pub(super) fn fold(text: &str) -> String {
    text.to_lowercase().replace('\0', "\u{fffd}")
}

pub(super) fn put(sql: &dyn Sql, call: &CallRecord) -> Done<()> {
    delete(sql, &call.id)?;
    sql.run("INSERT INTO call_texts (call_id, searched) VALUES ($1, $2)", cells![&call.id, of(call)]).map(drop)
}

pub(super) fn delete(sql: &dyn Sql, call_id: &str) -> Done<()> {
    sql.run("DELETE FROM call_texts WHERE call_id = $1", cells![call_id]).map(drop)
}

/// A condition that gives no character a meaning, as LIKE would.
pub(super) fn contains(sql: &dyn Sql, conditions: &mut Conditions, column: &str, text: &str) -> String {
    let position = match sql.engine() {
        Engine::Sqlite => "instr",
        Engine::Postgres => "strpos",
    };
    format!("{position}({column}, {}) > 0", conditions.parameter(fold(text)))
}

pub(super) fn require_in(sql: &dyn Sql, conditions: &mut Conditions, column: &str, text: &str) {
    let condition = contains(sql, conditions, column, text);
    conditions.require(&condition);
}

/// A statement for the id of every ended call that has this text.
pub(super) fn calls_saying(sql: &dyn Sql, conditions: &mut Conditions, text: &str) -> String {
    let text = fold(text);
    let condition = match sql.engine() {
        Engine::Sqlite if text.chars().count() >= TRIGRAM => {
            let skipped = text.chars().count().saturating_sub(MOST_LOOKED_UP);
            let phrase = format!("\"{}\"", text.chars().skip(skipped).collect::<String>().replace('"', "\"\""));
            let rows =
                format!("SELECT rowid FROM call_trigrams WHERE call_trigrams MATCH {}", conditions.parameter(phrase));
            format!("n IN ({rows}) AND {}", contains(sql, conditions, "searched", &text))
        }
        // pg_trgm knows words and not their order, so for a phrase of common words it would offer every call.
        Engine::Postgres if has_trigram(&text) && !text.contains(' ') => {
            let escaped = text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
            format!("searched LIKE {}", conditions.parameter(format!("%{escaped}%")))
        }
        _ => contains(sql, conditions, "searched", &text),
    };
    format!("SELECT call_id FROM call_texts WHERE {condition}")
}

/// One that pg_trgm finds in any locale.
fn has_trigram(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= TRIGRAM)
}
