//! Calls and messages of fictional people, for the tests of search, deletion and retention.

use antiphon_runtime::{CallRecord, MessageRecord};
use serde_json::json;

use crate::store::{Imported, Store};

/// It began `second` seconds into 1970, and has ended. Its one turn has two stages, of which one ran.
pub fn ended(second: i64, from: &str, words: &str) -> CallRecord {
    let stage =
        |skipped| json!({"start_ms": 0, "duration_ms": 90.125, "ceiling_ms": 140, "skipped": skipped, "provider": "a"});
    let speculation = json!({"attempts": 2, "hit": true, "saved_ms": 61.5, "wasted_tokens": 3, "wasted_characters": 0,
                             "wasted_ms": 8, "lost": []});
    let turn = json!({"id": 1, "offset_ms": 0, "caller_text": words, "keys": "", "agent_text": "Go on.", "source": "llm",
                      "finished": true, "interrupted": false, "budget": "met", "budget_ms": 500, "latency_ms": 431.007,
                      "speculation": speculation, "stages": {"llm.ttft": stage(false), "tts.chunk": stage(true)}});
    let time = jiff::Timestamp::from_second(second).unwrap();
    let call = json!({"id": id(second), "agent": "desk", "tenant": "north", "transport": "sip", "direction": "in",
                      "from": from, "to": "100", "started_at": time, "ended_at": time, "end_cause": "caller_hung_up",
                      "recorded": true, "turns": [turn]});
    serde_json::from_value(call).unwrap()
}

pub fn id(second: i64) -> String {
    format!("call-{second:06}")
}

pub fn message_of(call: &CallRecord) -> MessageRecord {
    let mut message = MessageRecord::default();
    (message.id, message.call_id) = (format!("left-by-{}", call.id), call.id.clone());
    (message.tenant, message.from, message.taken_at) = (call.tenant.clone(), call.from.clone(), call.started_at);
    message.text = call.turns[0].caller_text.clone();
    message
}

pub fn add(store: &Store, calls: impl IntoIterator<Item = CallRecord>) {
    store.import(&calls.into_iter().map(|call| Imported::Call(call.into())).collect::<Vec<_>>()).unwrap();
}
