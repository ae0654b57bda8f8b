mod formats;
mod promises;
mod records;

use super::*;

/// Stores as they were released. They must go on opening.
const FORMAT_1: &str = include_str!("format-1.sql");
const FORMAT_2: &str = include_str!("format-2.sql");
const URL: &str = "http://127.0.0.1:9/hook";

fn open(folder: &Path) -> Store {
    Store::open(folder, || panic!("nothing should be dropped")).unwrap()
}

fn connect(folder: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.join(FILE)).unwrap()
}

fn made_by(sql: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    connect(folder.path()).execute_batch(sql).unwrap();
    folder
}

fn with_format_1() -> (tempfile::TempDir, Store) {
    let folder = made_by(FORMAT_1);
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

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn delivery(id: &str, second: i64) -> Delivery {
    Delivery {
        id: id.into(),
        tenant: "north".into(),
        agent: "desk".into(),
        call_id: "a".into(),
        event: "call.ended".into(),
        url: URL.into(),
        body: "{}".into(),
        created_at: at(second),
        due_at: at(second),
        attempts: 0,
    }
}

/// With a lease of a minute.
fn claimed(store: &Store, second: i64) -> Vec<String> {
    let claimed = store.claim_due("desk", URL, at(second), Duration::from_secs(60), 2).unwrap();
    claimed.into_iter().map(|delivery| delivery.id).collect()
}
