//! Tokens and their scopes, the log of reads, and HTTPS.

mod https;
mod reads;
mod tenants;
mod tokens;
mod trunks;
mod walk;

use std::time::Duration;

use antiphon_tests::harness::phone::soon;
use antiphon_tests::harness::{Antiphon, Server};
use antiphon_tests::mocks::Vendors;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::desk::{agent, text};

const OPERATOR: &str = "the-operators-own-token";
/// No packet is late under this budget, so a loaded machine sheds no call. Pressing 7 leaves a message.
const SETTINGS: &str = r#"
tenant = "TENANT"
record = true
greeting = "Welcome to TENANT."
budget.turn = "60s"
flows.message.keys = "7"
flows.message.steps = [{ message = { text = "Ring TENANT.", call_back = "5550100" } }, { say = "Noted." }]
"#;

/// The tenants `north` and `south`, with the agents `north-desk` and `south-desk`.
fn two_tenants(vendors: &Vendors, more: &str) -> Antiphon {
    let file = |name: &str| agent(&format!("{name}-desk"), vendors, &(SETTINGS.replace("TENANT", name) + more));
    Antiphon::agent(&file("north")).and_agent("south.toml", &file("south"))
}

#[derive(Debug, PartialEq)]
struct Answer {
    status: u16,
    /// Without the date.
    headers: HeaderMap,
    /// Their order could tell two answers apart too.
    names: Vec<String>,
    body: String,
}

impl Answer {
    async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, mut headers) = (response.status().as_u16(), response.headers().clone());
        let names = headers.keys().map(ToString::to_string).collect();
        headers.remove("date");
        Self { status, headers, names, body: response.text().await.unwrap() }
    }

    /// Its body, once its status is checked.
    #[track_caller]
    fn of(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// `route` is a method and a path. A body that is text is an SDP offer.
fn request(server: &Server, token: &str, route: &str, body: &Value) -> reqwest::RequestBuilder {
    let (method, path) = route.split_once(' ').unwrap();
    let request = server.api.client.request(method.parse().unwrap(), server.api.url(path)).bearer_auth(token);
    match body {
        Value::Null => request,
        Value::String(offer) => request.header("content-type", "application/sdp").body(offer.clone()),
        body => request.json(body),
    }
}

async fn ask(server: &Server, token: &str, route: &str) -> Answer {
    Answer::to(request(server, token, route, &Value::Null)).await
}

/// The token's id and its secret.
async fn make_token(server: &Server, wanted: Value) -> (String, String) {
    let made = Answer::to(request(server, OPERATOR, "POST /api/tokens", &wanted)).await.of(201);
    (text(&made["id"]).into(), text(&made["token"]).into())
}

async fn token_of(server: &Server, tenant: &str, may: &str) -> String {
    make_token(server, json!({"name": format!("{tenant} {may}"), "tenant": tenant, "may": may})).await.1
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

/// Makes a call that is recorded and leaves a message. Gives its id once it has ended.
async fn past_call(server: &Server, tenant: &str) -> String {
    let mut phone = server.phone(&format!("{tenant}-desk")).await;
    phone.number = "+12025550100".into();
    let mut call = server.dial_from(phone, &[]).await;
    call.reply().await;
    call.press("7").await;
    call.reply().await;
    text(&call.hang_up().await["id"]).into()
}

/// A sound WebRTC offer with no candidates, from a peer that does not exist.
pub fn offer() -> Value {
    let fingerprint = ["5A"; 32].join(":");
    json!(format!(
        "v=0\r\no=- 1 2 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\na=group:BUNDLE 0\r\n\
         m=audio 9 UDP/TLS/RTP/SAVPF 111\r\nc=IN IP4 0.0.0.0\r\na=mid:0\r\n\
         a=ice-ufrag:abcd\r\na=ice-pwd:abcdefghijklmnopqrstuvwx\r\na=fingerprint:sha-256 {fingerprint}\r\n\
         a=setup:actpass\r\na=sendrecv\r\na=rtcp-mux\r\na=rtpmap:111 opus/48000/2\r\n"
    ))
}
