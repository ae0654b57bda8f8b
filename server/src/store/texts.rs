//! The text in which calls are searched. A live call's is in its row; an ended call's is indexed.

use antiphon_runtime::CallRecord;

use super::sql::{Conditions, Done, Engine, Sql, cells};

const TRIGRAM: usize = 3;
/// Each trigram is a list to read, and more than these narrow a search no further.
const MOST_LOOKED_UP: usize = 16;

/// In lower case. It is padded, so that its last letters begin a trigram too.
pub(super) fn of(call: &CallRecord) -> String {
    let about = [&call.id, &call.agent, &call.from, &call.to].into_iter().chain(&call.sip_call_id);
    let said = call
        .turns
        .iter()
        .flat_map(|turn| [&turn.caller_text, &turn.keys, &turn.agent_text].into_iter().chain(&turn.outcome));
    let lines = about.chain(said).filter(|text| !text.is_empty());
    lines.map(|text| fold(text)).collect::<Vec<_>>().join("\n") + "\n\n"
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
    let ending: String = text.chars().skip(text.chars().count().saturating_sub(MOST_LOOKED_UP)).collect();
    let might = match sql.engine() {
        Engine::Sqlite => format!("n IN ({})", sqlite_rows(conditions, &ending)),
        Engine::Postgres => postgres_condition(conditions, &text, &ending),
    };
    format!("SELECT call_id FROM call_texts WHERE {might} AND {}", contains(sql, conditions, "searched", &text))
}

fn sqlite_rows(conditions: &mut Conditions, text: &str) -> String {
    if text.chars().count() >= TRIGRAM {
        let phrase = conditions.parameter(format!("\"{}\"", text.replace('"', "\"\"")));
        return format!("SELECT rowid FROM call_trigrams WHERE call_trigrams MATCH {phrase}");
    }
    let (from, to) = (conditions.parameter(text), conditions.parameter(format!("{text}{}", char::MAX)));
    format!("SELECT doc FROM trigram_places WHERE term >= {from} AND term <= {to}")
}

/// pg_trgm knows neither the order of words nor anything shorter than a trigram, so those have indexes of their own.
fn postgres_condition(conditions: &mut Conditions, text: &str, ending: &str) -> String {
    let (pieces, wanted) = match whole_joints(text) {
        Some(phrase) => ("antiphon_word_joints", phrase),
        None if has_trigram(text) => {
            let escaped = text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
            return format!("searched LIKE {}", conditions.parameter(format!("%{escaped}%")));
        }
        None => ("antiphon_letter_pairs", ending),
    };
    format!("{pieces}(searched) @> {pieces}({})", conditions.parameter(wanted))
}

/// A joint is a space with up to three letters of each word beside it. A short word at either end may be part of a longer
/// one, so it is left out.
fn whole_joints(text: &str) -> Option<&str> {
    let is_short = |word: &str| word.chars().count() < TRIGRAM;
    let (first, rest) = text.split_once(' ')?;
    let text = if is_short(first) { rest } else { text };
    let (rest, last) = text.rsplit_once(' ')?;
    Some(if is_short(last) { rest } else { text }).filter(|phrase| phrase.contains(' '))
}

/// One that pg_trgm finds in any locale.
fn has_trigram(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= TRIGRAM)
}
