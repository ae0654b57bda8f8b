use serde_json::{Value, json};

use super::super::formats::FORMAT;
use super::*;

/// Stores as they were released. They must go on opening.
const FORMAT_1: &str = include_str!("format-1.sql");
const FORMAT_2: &str = include_str!("format-2.sql");
const FORMAT_3: &str = include_str!("format-3.sql");
const FORMAT_3_POSTGRES: &str = include_str!("format-3-postgres.sql");
const SPOOL_1: &str = include_str!("spool-1.jsonl");

on_both!(servers_that_start_together_make_the_tables_once, a_later_format_is_refused_and_left_alone);

fn made_by(place: Place, sql: &str) -> Place {
    place.execute(sql);
    place
}

/// Every frozen store from format 2 on.
fn with_every_table() -> [Place; 3] {
    [
        made_by(Place::sqlite(), FORMAT_2),
        made_by(Place::sqlite(), FORMAT_3),
        made_by(Place::postgres(), FORMAT_3_POSTGRES),
    ]
}

fn tables(place: &Place) -> String {
    let definitions = place.query(match place.url() {
        None => "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name",
        Some(_) => {
            "SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, collation_name)
             FROM information_schema.columns WHERE table_schema = 'public'
             UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
        }
    });
    definitions.split_whitespace().collect()
}

fn stored(place: &Place, table: &str) -> Value {
    serde_json::from_str(&place.query(&format!("SELECT record FROM {table}"))).unwrap()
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
    for place in with_every_table().into_iter().chain([made_by(Place::sqlite(), FORMAT_1)]) {
        let (before, mut read) = (stored(&place, "calls"), Vec::new());
        place.location().read_all(place.folder(), &all(), |call| read.push(call)).unwrap();
        assert_holds(&json!(read[0]), &before);
        let store = place.open();
        assert_holds(&json!(store.find(&all()).unwrap()[0]), &before);
        let said = read[0].turns[0].caller_text.to_lowercase();
        assert_eq!(ids(&store, Query { text: Some(said), ..all() }).len(), 1);
        let new = if place.url().is_some() { Place::postgres() } else { Place::sqlite() };
        new.open();
        assert_eq!(tables(&place), tables(&new));
    }
}

#[test]
fn every_format_keeps_its_promises() {
    for place in with_every_table() {
        let (before, store) = (stored(&place, "messages"), place.open());
        let (messages, _) = store.messages(&MessageQuery { limit: 1, ..MessageQuery::default() }).unwrap();
        assert_holds(&json!(messages[0]), &before);
        assert_eq!(claimed(&store, 1), ["owed"]);
        assert_eq!(store.once_for_key("north", "key", "print", at(1), || None).unwrap(), Claim::Repeated("a".into()));
        assert!(store.is_switched_off("north", "desk"));
        assert_eq!(ids(&store, Query { number: Some("555-0142".into()), ..all() }).len(), 1);
    }
}

#[test]
fn a_spool_of_format_1_is_written_whole_and_one_of_a_later_format_is_left_alone() {
    let place = Place::sqlite();
    let [run, later] = ["format-1/old", "format-2/new"].map(|run| place.folder().join("spool").join(run));
    for folder in [&run, &later] {
        std::fs::create_dir_all(folder).unwrap();
        SPOOL_1
            .lines()
            .zip(1..)
            .for_each(|(entry, n)| std::fs::write(folder.join(format!("{n}.json")), entry).unwrap());
    }
    let store = place.serve();
    written(&store);
    let entries: Vec<Value> = SPOOL_1.lines().map(|entry| serde_json::from_str(entry).unwrap()).collect();
    assert_holds(&stored(&place, "messages"), &entries[0]["message"]["message"]);
    assert_holds(&stored(&place, "calls"), &entries[1]["call"]["call"]);
    assert_holds(&stored(&place, "access_log"), &entries[2]["access"]);
    assert_eq!((delivered(&store).len(), place.dropped(), run.exists()), (2, 0, false));
    assert_eq!(std::fs::read_dir(later).unwrap().count(), entries.len());
}

#[test]
fn calls_of_format_1_are_found_by_number_and_outcome_and_a_damaged_one_stops_nothing() {
    let more = "
        WITH RECURSIVE n(i) AS (SELECT 1000 UNION SELECT i + 1 FROM n WHERE i < 1450)
        INSERT INTO calls SELECT i, tenant, agent, NULL, started_ms, written_ms, 0, '', json_set(record, '$.id', i || '',
            '$.from', '617555' || i, '$.turns[0].outcome', NULL, '$.turns[0].then', NULL) FROM n, calls;
        INSERT INTO calls VALUES ('1200x', 'default', 'hosted', NULL, 0, 0, 1, '', '{');";
    let place = made_by(Place::sqlite(), &[FORMAT_1, more].concat());
    let store = place.serve();
    assert_eq!(ids(&store, Query { number: Some("(617) 555-1450".into()), ..all() }), ["1450"]);
    let booked = store.find(&Query { outcome: Some("booked".into()), ..all() }).unwrap();
    assert_eq!((booked.len(), booked[0].turns[0].flow.as_deref()), (1, Some("book")));
    let endings = store.endings(&Query { gave_up_at: Some("book.done".into()), ..all() }).unwrap();
    assert_eq!(endings.iter().map(|ending| ending.calls).collect::<Vec<_>>(), [451]);
}

#[test]
fn a_call_that_format_2_left_live_is_ended() {
    let live = "UPDATE calls SET live = 1, record = json_set(record, '$.ended_at', NULL, '$.end_cause', NULL)";
    let place = made_by(Place::sqlite(), &[FORMAT_2, live].concat());
    assert_eq!(ids(&place.serve(), Query { end_cause: Some("server_lost".into()), ..all() }).len(), 1);
}

#[test]
fn a_migration_that_fails_changes_nothing() {
    let in_the_way = "CREATE TABLE outbox (mine TEXT);";
    for place in [made_by(Place::sqlite(), &[FORMAT_1, in_the_way].concat()), made_by(Place::postgres(), in_the_way)] {
        let (before, error) = (tables(&place), place.try_open().err().unwrap());
        assert!(error.contains("outbox") && error.contains("already exists"), "{error}");
        assert_eq!(tables(&place), before);
    }
}

#[test]
fn reading_starts_no_migration() {
    let (old, empty) = (made_by(Place::sqlite(), FORMAT_1), Place::postgres());
    let (before, mut calls) = (tables(&old), 0);
    old.location().read_all(old.folder(), &Query { agent: Some("hosted".into()), ..all() }, |_| calls += 1).unwrap();
    assert!(empty.location().read_all(empty.folder(), &all(), |_| ()).unwrap_err().contains("no store of calls"));
    assert_eq!((calls, tables(&old), tables(&empty)), (1, before, String::new()));
}

fn servers_that_start_together_make_the_tables_once(place: Place) {
    let start = |id| {
        let store = place.serve();
        store.hold(Arc::new(call(id).into()));
        written(&store);
    };
    thread::scope(|scope| ["a", "b", "c", "d"].into_iter().for_each(|id| _ = scope.spawn(move || start(id))));
    assert_eq!(ids(&place.open(), all()), ["d", "c", "b", "a"]);
}

fn a_later_format_is_refused_and_left_alone(place: Place) {
    drop(place.open());
    let later = FORMAT + 1;
    place.execute(&match place.url() {
        Some(_) => format!("INSERT INTO antiphon_format VALUES ({later})"),
        None => format!("PRAGMA user_version = {later}"),
    });
    let read = || place.location().read_all(place.folder(), &all(), |_| ()).unwrap_err();
    for error in [place.try_open().err().unwrap(), place.location().open(place.folder()).err().unwrap(), read()] {
        assert!(error.contains(&format!("format {later}")) && error.contains("upgrade"), "{error}");
    }
}

#[test]
fn another_kind_of_file_is_refused_and_left_alone() {
    let (place, notes) = (Place::sqlite(), "These are somebody's notes. ".repeat(40));
    let path = place.folder().join(location::FILE);
    std::fs::write(&path, &notes).unwrap();
    assert!(place.try_open().err().unwrap().contains("not a database"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), notes);
}
