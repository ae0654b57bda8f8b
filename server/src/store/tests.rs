use super::*;

/// A row as format 1 has it. It must go on opening.
const FORMAT_1: &str = include_str!("format-1.sql");

fn open(folder: &Path) -> Store {
    Store::open(folder, || panic!("nothing should be dropped")).unwrap()
}

fn with_format_1() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    rusqlite::Connection::open(folder.path().join("calls.sqlite")).unwrap().execute_batch(FORMAT_1).unwrap();
    let store = open(folder.path());
    (folder, store)
}

fn all() -> Query {
    Query { limit: 100, ..Query::default() }
}

fn live_call(store: &Store, id: &str, words: &str) -> SharedRecord {
    let mut call = store.find(&all()).unwrap().pop().unwrap();
    (call.id, call.ended_at, call.end_cause) = (id.to_owned(), None, None);
    call.turns[0].caller_text = words.to_owned();
    let record = Arc::new(Mutex::new(call));
    store.hold(record.clone());
    record
}

fn ids(store: &Store, query: Query) -> Vec<String> {
    store.find(&query).unwrap().into_iter().map(|call| call.id).collect()
}

#[test]
fn format_1_opens_whole() {
    let (_folder, store) = with_format_1();
    let stored: serde_json::Value = serde_json::from_str(FORMAT_1.rsplit('\'').nth(1).unwrap()).unwrap();
    let read = serde_json::to_value(&store.find(&all()).unwrap()[0]).unwrap();
    assert_holds(&read, &stored);
}

/// Later releases may add fields.
fn assert_holds(read: &serde_json::Value, stored: &serde_json::Value) {
    match stored {
        serde_json::Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_holds(&read[name], value)),
        serde_json::Value::Array(items) => items.iter().enumerate().for_each(|(n, item)| assert_holds(&read[n], item)),
        _ => assert_eq!(read, stored),
    }
}

#[test]
fn a_later_format_or_another_kind_of_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calls.sqlite");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 2).unwrap();
    assert!(Store::open(folder.path(), || ()).err().unwrap().contains("format 2"));
    let notes = "These are somebody's notes. ".repeat(40);
    std::fs::write(&path, &notes).unwrap();
    assert!(Store::open(folder.path(), || ()).err().unwrap().contains("not a database"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), notes);
}

#[test]
fn queries_give_the_same_calls_from_memory_and_from_disk() {
    let (folder, store) = with_format_1();
    for (id, words) in [("a", "100% Émile"), ("b", "'; DROP TABLE calls"), ("c", "100 Émile")] {
        live_call(&store, id, words);
    }
    let check = |store: &Store| {
        assert_eq!(ids(store, Query { limit: 2, ..all() }), ["c", "b"]);
        assert_eq!(ids(store, Query { limit: 1, before: Some(Before::Call("b".into())), ..all() }), ["a"]);
        assert_eq!(ids(store, Query { text: Some("0% é".into()), ..all() }), ["a"]);
        assert_eq!(ids(store, Query { text: Some("'; drop".into()), ..all() }), ["b"]);
        assert!(ids(store, Query { sip_call_id: Some("other".into()), ..all() }).is_empty());
    };
    check(&store);
    store.close();
    check(&open(folder.path()));
}

#[test]
fn a_call_that_was_live_when_the_server_died_is_ended_with_its_turns() {
    let (folder, store) = with_format_1();
    live_call(&store, "a", "hello");
    store.close();
    let store = open(folder.path());
    store.end_lost_calls().unwrap();
    let calls = store.find(&all()).unwrap();
    let causes: Vec<_> = calls.iter().map(|call| call.end_cause.as_deref()).collect();
    assert_eq!(causes, [Some("server_lost"), Some("caller_hung_up")]);
    assert!(calls[0].ended_at.is_some());
    assert_eq!(calls[0].turns[0].caller_text, "hello");
}

#[test]
fn a_call_is_whole_while_the_database_is_locked_and_is_written_afterwards() {
    let (folder, store) = with_format_1();
    let other = rusqlite::Connection::open(folder.path().join("calls.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let call = live_call(&store, "a", "hello");
    call.lock().ended_at = Some(jiff::Timestamp::UNIX_EPOCH);
    store.changed("a");
    assert_eq!(store.find(&all()).unwrap()[0], *call.lock());
    other.execute_batch("COMMIT").unwrap();
    store.close();
    assert_eq!(open(folder.path()).find(&all()).unwrap()[0], *call.lock());
}

#[test]
fn the_openapi_description_names_exactly_the_fields_of_a_record() {
    let (_folder, store) = with_format_1();
    let call = serde_json::to_value(&store.find(&all()).unwrap()[0]).unwrap();
    let description: serde_json::Value = serde_json::from_str(include_str!("../http/openapi.json")).unwrap();
    let turn = &call["turns"][0];
    let parts = [
        ("Call", &call),
        ("Media", &call["media"]),
        ("Turn", turn),
        ("Stage", &turn["stages"]["llm.ttft"]),
        ("Tool", &turn["tools"][0]),
        ("Speculation", &turn["speculation"]),
        ("LostAttempt", &turn["speculation"]["lost"][0]),
    ];
    let names = |object: &serde_json::Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    for (schema, value) in parts {
        assert_eq!(names(&description["components"]["schemas"][schema]["properties"]), names(value), "{schema}");
    }
}
