//! Calls that the server places: to a person or a machine, and to bridge a caller.

mod bridging;
#[path = "../../../telephony/tests/calls/webrtc/browser.rs"]
mod browser;
mod coming_back;
#[path = "../calls/desk.rs"]
#[expect(dead_code, reason = "the tests of calls in use the rest")]
mod desk;
mod dialling;
mod embedded;
mod pickup;
mod recording;
mod waiting;

use std::f32::consts::TAU;

use antiphon_tests::harness::{Callee, Server};
use desk::{ms, text};
use serde_json::{Value, json};

const OPENING: &str = "This is Maple Clinic calling for Sam. Is now a good time?";
const VOICEMAIL: &str = "This is Maple Clinic. Please call us back.";
/// An agent that may ring any phone on loopback.
const REMINDER: &str = r#"
greeting = "Thanks for calling."
vars.name = "you"
calls_out = { allow = ["sip:*@127.0.0.1:*"], deny = ["sip:boss@*:*"], caller_id = "+1 555 555 0100", ring = "40s" }
start = { out = "reminder", voicemail = "This is Maple Clinic. Please call us back." }
flows.reminder.steps = [
    { ask = "This is Maple Clinic calling for {{vars.name}}. Is now a good time?", expect = "yes_no" },
    { say = "Your visit is tomorrow." },
]
"#;

/// Gives the status and the body.
async fn post(server: &Server, path: &str, body: Value) -> (u16, Value) {
    let response = server.api.client.post(server.api.url(path)).json(&body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

/// Has a new phone rung, and gives it with the call's id.
async fn ring(server: &Server, keys: &str) -> (Callee, String) {
    let callee = Callee::open().await;
    let request = json!({"agent": "agent", "to": callee.uri(), "variables": {"name": "Sam"}, "keys": keys});
    (callee, place(server, request).await)
}

/// Gives the id of the call.
async fn place(server: &Server, request: Value) -> String {
    // On a loaded machine the server rightly sheds new calls for a while.
    for _ in 0..120 {
        match post(server, "/api/calls", request.clone()).await {
            (201, call) => return text(&call["id"]).into(),
            (status, problem) => assert_eq!(status, 429, "{problem}"),
        }
        tokio::time::sleep(ms(500)).await;
    }
    panic!("the server never had room");
}

async fn answered(server: &Server) -> (Callee, String) {
    let (mut callee, id) = ring(server, "").await;
    callee.answers().await;
    (callee, id)
}

async fn until(server: &Server, id: &str, condition: impl FnMut(&Value) -> bool) -> Value {
    server.api.until(&format!("q={id}"), condition).await
}

async fn ended(server: &Server, id: &str) -> Value {
    until(server, id, |record| !record["ended_at"].is_null()).await
}

/// What the agent has said to its end, turn by turn.
fn said(record: &Value) -> Vec<&str> {
    let turns = record["turns"].as_array().unwrap().iter();
    turns
        .filter(|turn| turn["finished"] == true && turn["interrupted"] != true)
        .map(|turn| text(&turn["agent_text"]))
        .collect()
}

fn tone(pitch: f32, milliseconds: u32) -> Vec<i16> {
    (0..8 * milliseconds).map(|n| ((TAU * pitch * n as f32 / 8_000.0).sin() * 8_000.0) as i16).collect()
}
