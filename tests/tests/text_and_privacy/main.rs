//! The gateway through the binary: redaction on a call, tenants' keys and quotas, and the text endpoint.

mod completions;
mod redaction;
mod tenants;

use antiphon_tests::harness::Server;
use antiphon_tests::mocks::Vendors;
use reqwest::Response;
use serde_json::{Value, json};

/// An agent on the mocks. It says nothing unasked and waits for ever, so a slow machine changes nothing that it says.
fn agent(name: &str, vendors: &Vendors, more: &str) -> String {
    let stages = [
        ("stt", "deepgram", vendors.stt_url()),
        ("llm", "openai", vendors.llm_url()),
        ("tts", "cartesia", vendors.tts_url()),
    ];
    let stages = stages.map(|(stage, provider, url)| {
        format!(
            "[{stage}]\nprovider = '{provider}'\nurl = '{url}'\ntimeout = '2m'\nkey = '${{{}_KEY:-{}}}'\n",
            stage.to_uppercase(),
            Vendors::KEY
        )
    });
    format!("name = '{name}'\nacknowledgements = []\nidle.after = '1h'\n{more}\n{}", stages.concat())
}

async fn post(server: &Server, body: Value) -> Response {
    server.api.client.post(server.api.url("/v1/chat/completions")).json(&body).send().await.unwrap()
}

/// A request in which the user speaks first, and the speakers alternate.
fn talk(agent: &str, said: &[&str]) -> Value {
    let messages = said.iter().zip(["user", "assistant"].iter().cycle());
    let messages: Vec<_> = messages.map(|(text, role)| json!({"role": role, "content": text})).collect();
    json!({"model": agent, "messages": messages})
}

/// The reply's text, and our own details of it.
async fn answer(server: &Server, request: Value) -> (String, Value) {
    let reply: Value = post(server, request).await.json().await.unwrap();
    let text = reply["choices"][0]["message"]["content"].as_str().unwrap_or_else(|| panic!("{reply}"));
    (text.into(), reply["antiphon"].clone())
}
