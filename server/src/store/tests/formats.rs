use serde_json::{Value, json};

use super::*;

fn tables(folder: &Path) -> Vec<String> {
    let sql = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
    let connection = connect(folder);
    let mut statement = connection.prepare(sql).unwrap();
    let definitions = statement.query_map([], |row| row.get::<_, String>(0)).unwrap();
    definitions.map(|sql| sql.unwrap().split_whitespace().collect()).collect()
}

fn stored(folder: &Path, table: &str) -> Value {
    let json: String = connect(folder).query_row(&format!("SELECT record FROM {table}"), [], |row| row.get(0)).unwrap();
    serde_json::from_str(&json).unwrap()
}

/// Later releases may add fields.
fn assert_holds(read: &Value, stored: &Value) {
    match stored {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_holds(&read[name], value)),
        Value::Array(items) => items.iter().enumerate().for_each(|(n, item)| assert_holds(&read[n], item)),
        _ => assert_eq!(read, stored),
    }
}

#[test]
fn every_format_opens_whole_and_comes_to_the_tables_of_a_new_store() {
    let new = made_by("");
    open(new.path());
    for format in [FORMAT_1, FORMAT_2] {
        let folder = made_by(format);
        let before = stored(folder.path(), "calls");
        assert_holds(&json!(open(folder.path()).find(&all()).unwrap()[0]), &before);
        assert_eq!(tables(folder.path()), tables(new.path()));
    }
}

#[test]
fn format_2_keeps_its_promises() {
    let folder = made_by(FORMAT_2);
    let (before, store) = (stored(folder.path(), "messages"), open(folder.path()));
    assert_holds(&json!(store.messages(&MessageQuery { limit: 1, ..MessageQuery::default() }).unwrap().0[0]), &before);
    assert_eq!(claimed(&store, 1), ["owed"]);
    assert_eq!(store.earlier_claim("north", "key", "print", at(1)).unwrap(), Claim::Repeated("a".into()));
    assert_eq!(store.switched_off().unwrap(), [("north".into(), "desk".into())]);
    assert_eq!(ids(&store, Query { number: Some("555-0142".into()), ..all() }).len(), 1);
}

#[test]
fn calls_of_format_1_are_found_by_number_and_outcome_and_a_damaged_one_stops_nothing() {
    let folder = made_by(FORMAT_1);
    let more = "
        WITH RECURSIVE n(i) AS (SELECT 1000 UNION SELECT i + 1 FROM n WHERE i < 1450)
        INSERT INTO calls SELECT i, tenant, agent, NULL, started_ms, written_ms, 0, '', json_set(record, '$.id', i || '',
            '$.from', '617555' || i, '$.turns[0].outcome', NULL, '$.turns[0].then', NULL) FROM n, calls;
        INSERT INTO calls VALUES ('1200x', 'default', 'hosted', NULL, 0, 0, 1, '', '{');";
    connect(folder.path()).execute_batch(more).unwrap();
    let store = open(folder.path());
    store.end_lost_calls(|_| Vec::new()).unwrap();
    assert_eq!(ids(&store, Query { number: Some("(617) 555-1450".into()), ..all() }), ["1450"]);
    let booked = store.find(&Query { outcome: Some("booked".into()), ..all() }).unwrap();
    assert_eq!((booked.len(), booked[0].turns[0].flow.as_deref()), (1, Some("book")));
    let endings = store.endings(&Query { gave_up_at: Some("book.done".into()), ..all() }).unwrap();
    assert_eq!(endings.iter().map(|ending| ending.calls).collect::<Vec<_>>(), [451]);
}

#[test]
fn a_migration_that_fails_changes_nothing_and_reading_starts_none() {
    let folder = made_by(&format!("{FORMAT_1} CREATE TABLE outbox (mine);"));
    let before = tables(folder.path());
    assert!(Store::open(folder.path(), || ()).err().unwrap().contains("outbox already exists"));
    let mut calls = 0;
    read_all(folder.path(), &Query { agent: Some("hosted".into()), ..all() }, |_| calls += 1).unwrap();
    assert_eq!((calls, tables(folder.path())), (1, before));
}

#[test]
fn a_later_format_or_another_kind_of_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calls.sqlite");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 3).unwrap();
    assert!(Store::open(folder.path(), || ()).err().unwrap().contains("format 3"));
    let notes = "These are somebody's notes. ".repeat(40);
    std::fs::write(&path, &notes).unwrap();
    assert!(Store::open(folder.path(), || ()).err().unwrap().contains("not a database"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), notes);
}
