//! The store's formats, and the way from each to the next.
//!
//! A script never changes once it is released. It is written for SQLite, and its types are translated for PostgreSQL.
//! A line `-- sqlite only`, `-- postgres only` or `-- both` holds until the next such line.

use std::time::Duration;

use super::calls;
use super::database::{Connection, Work};
use super::sql::{Done, Engine, Sql};

/// A change to the tables, or to the meaning of a record's field, needs a new one.
pub(super) const FORMAT: u32 = 3;
pub(super) const LONGEST_MIGRATION: Duration = Duration::from_secs(60 * 60);

const FORMAT_2: &str = include_str!("2.sql");
const FROM_2_TO_3: [&str; 4] = [
    include_str!("3-calls.sql"),
    include_str!("3-nodes.sql"),
    include_str!("3-records.sql"),
    include_str!("3-access.sql"),
];
const SET_FORMAT_1_ASIDE: &str = "
    DROP INDEX calls_by_sip_call_id;
    DROP INDEX calls_by_start;
    DROP INDEX live_calls;
    ALTER TABLE calls RENAME TO calls_1;
";
const COPY_FORMAT_1: &str = "
    INSERT INTO calls (id, tenant, agent, sip_call_id, direction, started_ms, written_ms, live, searched, record)
    SELECT id, tenant, agent, sip_call_id, 'in', started_ms, written_ms, live, searched, record FROM calls_1;
    DROP TABLE calls_1;
";
const POSTGRES_WORDS: [(&str, &str); 4] = [
    (" INTEGER", " BIGINT"),
    // Ids and numbers are ordered by their bytes, whatever the database's language.
    (" TEXT", " TEXT COLLATE \"C\""),
    (", WITHOUT ROWID", ""),
    (") STRICT", ")"),
];

/// A later format is an error.
pub(super) fn of(connection: &dyn Connection) -> Done<u32> {
    match connection.format()? {
        format @ 0..=FORMAT => Ok(format),
        later => Err(format!("it is in format {later}, and this release reads {FORMAT}; upgrade Antiphon").into()),
    }
}

/// It is one transaction, which is undone when a connection that has failed is dropped.
pub(super) fn bring_up_to_date(connection: &dyn Connection) -> Done<()> {
    if of(connection)? == FORMAT {
        return Ok(());
    }
    connection.begin(Work::Migrate)?;
    // It is read again under the lock, since another process may have been quicker.
    let from = of(connection)?;
    if from < FORMAT {
        migrate(connection, from)?;
        connection.set_format(FORMAT)?;
    }
    connection.script("COMMIT")
}

fn migrate(sql: &dyn Sql, from: u32) -> Done<()> {
    let to_2: &[&str] = match from {
        0 => &[FORMAT_2],
        1 => &[SET_FORMAT_1_ASIDE, FORMAT_2, COPY_FORMAT_1],
        _ => &[],
    };
    if from > 0 {
        tracing::warn!("bringing the store from format {from} to {FORMAT}, which earlier releases cannot read");
    }
    to_2.iter().chain(&FROM_2_TO_3).try_for_each(|script| sql.script(&written_for(sql.engine(), script)))?;
    // These write rows as this release does, so they come after all of the scripts.
    match from {
        1 => calls::complete_all(sql),
        _ => calls::index_all(sql),
    }
}

fn written_for(engine: Engine, script: &str) -> String {
    let (mut only, mut kept) = (None, String::new());
    for line in script.split_inclusive('\n') {
        match line.trim() {
            "-- sqlite only" => only = Some(Engine::Sqlite),
            "-- postgres only" => only = Some(Engine::Postgres),
            "-- both" => only = None,
            _ if only.is_none_or(|only| only == engine) => kept += line,
            _ => {}
        }
    }
    match engine {
        Engine::Sqlite => kept,
        Engine::Postgres => POSTGRES_WORDS.iter().fold(kept, |script, (word, own)| script.replace(word, own)),
    }
}
