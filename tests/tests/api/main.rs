//! Driving the server from one's own code: calls out, control, webhooks, the fallback number and the description.

mod absentee;
mod control;
mod description;
#[allow(dead_code, reason = "it is shared with the suite of calls")]
#[path = "../calls/desk.rs"]
mod desk;
mod dialling;
mod fallback;
mod receiver;
mod sites;
mod webhooks;

use antiphon_tests::harness::Server;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

/// Pressing 7 leaves a message.
const MESSAGE_FLOW: &str = r#"
flows.message.keys = "7"
flows.message.steps = [{ message = { text = "Please ring me.", call_back = "5550100" } }, { say = "I have taken that." }]
"#;

fn request(server: &Server, method: Method, path: &str, body: Value) -> RequestBuilder {
    server.api.client.request(method, server.api.url(path)).json(&body)
}

fn post(server: &Server, path: &str, body: Value) -> RequestBuilder {
    request(server, Method::POST, path, body)
}

fn switch(server: &Server, agent: &str, on: bool) -> RequestBuilder {
    request(server, Method::PUT, &format!("/api/agents/{agent}/switch"), serde_json::json!({"on": on}))
}

/// The body of the response, which must have this status.
async fn expect(status: u16, request: RequestBuilder) -> Value {
    let described = format!("{request:?}");
    let response = request.send().await.unwrap();
    let (got, body) = (response.status(), response.text().await.unwrap());
    assert_eq!(got, status, "{described}: {body}");
    serde_json::from_str(&body).unwrap_or_default()
}

async fn expect_refusal(status: u16, cause: &str, request: RequestBuilder) {
    let body = expect(status, request).await;
    assert!(desk::text(&body["error"]).contains(cause), "{cause}: {body}");
}

/// The call with this id, once it has ended.
async fn ended(server: &Server, id: &Value) -> Value {
    server.api.until(&format!("q={}", desk::text(id)), |call| !call["ended_at"].is_null()).await
}
