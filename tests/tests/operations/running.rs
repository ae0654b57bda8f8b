//! A server in an operator's hands: its signals, its log, and every way in which a call can end.

mod drain;
mod endings;
mod logs;
mod panics;
mod reload;

use antiphon_tests::collector::total;
use antiphon_tests::harness::phone::{PCMU, eventually, soon};
use antiphon_tests::harness::{Antiphon, Call, Server};
use serde_json::{Value, json};

use crate::desk::{ms, text};

/// It takes calls however busy the machine is.
fn tireless(antiphon: Antiphon) -> Antiphon {
    antiphon.args(["--headroom", "off"])
}

/// Gives the status and the body.
async fn post(server: &Server, path: &str, body: Value) -> (u16, Value) {
    let response = server.api.client.post(server.api.url(path)).json(&body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

async fn id_of(call: &Call) -> String {
    text(&call.record().await["id"]).to_owned()
}

/// Sends a command that the call must accept, once it has been answered.
async fn command(server: &Server, call: &Call, name: &str, body: Value) {
    let path = format!("/api/calls/{}/{name}", id_of(call).await);
    assert_eq!(while_status(409, async || post(server, &path, body.clone()).await).await.0, 202);
}

async fn while_status(passing: u16, mut ask: impl AsyncFnMut() -> (u16, Value)) -> (u16, Value) {
    soon(async {
        loop {
            match ask().await {
                (status, _) if status == passing => tokio::time::sleep(ms(100)).await,
                answer => return answer,
            }
        }
    })
    .await
}

/// Asks an agent by the text endpoint. On a loaded machine the server rightly sheds requests for a while.
async fn chat(server: &Server, agent: &str, messages: &[&str]) -> (u16, Value) {
    let roles = ["user", "assistant"].into_iter().cycle();
    let messages: Vec<_> = roles.zip(messages).map(|(role, words)| json!({"role": role, "content": words})).collect();
    let request = json!({"model": agent, "messages": messages});
    while_status(503, async || post(server, "/v1/chat/completions", request.clone()).await).await
}

/// Dials, and gives the refusal, which must have this status.
async fn turned_away(server: &Server, user: &str, status: u16) -> String {
    let mut phone = server.phone(user).await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let response = phone.expect(status).await;
    phone.request("ACK", "").await;
    response
}

/// Answers the server's BYE, and asks nothing of a server that may be gone.
async fn takes_bye(call: &mut Call) {
    let bye = call.phone.expect_request("BYE").await;
    call.phone.respond(&bye, "200 OK").await;
}

async fn metric(server: &Server, name: &str, labels: &[&str]) -> f64 {
    total(&server.api.text("/metrics").await, &format!("antiphon_{name}"), labels)
}

async fn begin_drain(server: &Server) {
    server.signal("TERM").await;
    eventually(|| server.stdout().contains("Draining.")).await;
}

/// The end cause of each stored call, oldest first, as a server that starts on the same data has them.
async fn stored_causes(antiphon: &Antiphon) -> Vec<String> {
    let calls = antiphon.start().await.api.calls("").await;
    calls.iter().rev().map(|call| text(&call["end_cause"]).to_owned()).collect()
}

fn json_lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}
