/// Makes a test on SQLite and one on PostgreSQL of each function that takes a [`Place`].
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(super::Place::sqlite());
            }

            #[test]
            fn postgres() {
                super::$test(super::Place::postgres());
            }
        }
    )*};
}

mod addresses;
mod deletions;
mod endings;
mod formats;
mod made_up;
mod outages;
mod place;
mod promises;
mod records;
mod searches;

use std::time::Duration;

use antiphon_runtime::{MessageRecord, MessageSink};
use jiff::Timestamp;
use place::Place;

use super::*;

const URL: &str = "http://127.0.0.1:9/hook";

fn all() -> Query {
    Query { limit: 100, ..Query::default() }
}

/// A fictional call of one turn, which has ended.
fn call(id: &str) -> CallRecord {
    let frozen = include_str!("format-1.sql");
    let json = &frozen[frozen.find("{\"id\"").unwrap()..=frozen.rfind('}').unwrap()];
    let mut call: CallRecord = serde_json::from_str(&json.replace("''", "'")).unwrap();
    call.complete_from_turns();
    call.id = id.to_owned();
    call
}

fn live_call(store: &Store, id: &str, words: &str) -> SharedRecord {
    let mut call = call(id);
    (call.ended_at, call.end_cause) = (None, None);
    call.turns[0].caller_text = words.to_owned();
    let record = Arc::new(Mutex::new(call));
    store.hold(record.clone());
    record
}

fn hang_up(store: &Store, call: &SharedRecord) -> CallRecord {
    call.lock().end(at(1_800_000_000), "caller_hung_up");
    let call = call.lock().clone();
    store.changed(&call.id);
    call
}

fn message(id: &str, second: i64, urgent: bool) -> MessageRecord {
    let mut message = MessageRecord::default();
    (message.id, message.taken_at, message.urgent, message.tenant) = (id.into(), at(second), urgent, "north".into());
    message
}

/// It owes one webhook, whose id is the message's.
fn leave(store: &Store, message: MessageRecord) -> Result<(), String> {
    let inbox = store.inbox(|message| vec![delivery(&message.id, 0)], || ());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let kept = runtime.block_on(inbox.keep(message));
    // As in a call, nothing waits for a write that is held up.
    runtime.shutdown_background();
    kept
}

fn listed(store: &Store, query: MessageQuery) -> Vec<String> {
    let (messages, _) = store.messages(&MessageQuery { limit: 10, ..query }).unwrap();
    messages.into_iter().map(|message| message.id).collect()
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

/// Two at most, with a lease of a minute.
fn claimed(store: &Store, second: i64) -> Vec<String> {
    let claimed = store.claim_due("desk", URL, at(second), Duration::from_secs(60), 2).unwrap();
    claimed.into_iter().map(|delivery| delivery.id).collect()
}

/// Empties the outbox, and gives each delivery's id and body.
fn delivered(store: &Store) -> Vec<String> {
    let claimed = store.claim_due("desk", URL, at(0), Duration::from_secs(60), 1_000).unwrap();
    claimed.iter().for_each(|delivery| store.forget_delivery(&delivery.id).unwrap());
    claimed.into_iter().map(|delivery| format!("{} {}", delivery.id, delivery.body)).collect()
}

/// Fails a test that would hang. It is no measure of speed.
fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(90), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

fn written(store: &Store) {
    eventually(|| store.flush().is_ok());
}
