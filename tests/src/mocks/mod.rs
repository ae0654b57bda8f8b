//! Stand-ins for the paid services, each on its own protocol, and all on one loopback port.

mod chat;
mod host;
mod listen;
mod script;
mod sdks;
mod seen;
mod speak;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use host::Host;
pub use script::{Fault, Faults, Interims, LlmScript, Script, SttScript, TtsScript};
pub use sdks::{sdk_python, sdk_verdict};
pub use seen::{LlmRequest, Seen};

/// The running mocks. They have a thread of their own, and dropping this closes the port and every connection.
pub struct Vendors {
    address: SocketAddr,
    state: Arc<State>,
    host: Mutex<Option<Host>>,
    port: TcpListener,
}

impl Vendors {
    /// The one key that they all accept.
    pub const KEY: &str = "test-key-5f3a";
    /// A model whose name starts with this does not exist.
    pub const NO_SUCH: &str = "no-such";

    /// Serves every protocol on a free port.
    pub async fn start(script: Script) -> Self {
        let state = Arc::new(State { script: Mutex::new(script), ..State::default() });
        let port = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let vendors = Self { address: port.local_addr().expect("a bound port"), state, host: Mutex::default(), port };
        vendors.revive();
        vendors
    }

    /// Cuts every connection, and closes new ones unanswered.
    pub fn kill(&self) {
        drop(self.host.lock().take());
        self.state.note(|seen| seen.open_sockets = 0);
        *self.host.lock() = Some(Host::start(&self.port, None));
    }

    /// Serves again, at the same address.
    pub fn revive(&self) {
        let state = self.state.clone();
        let advise = move |mut response: Response| {
            let wait = state.script.lock().retry_after.clone().filter(|_| response.status() == 429);
            response.headers_mut().extend(wait.map(|wait| (RETRY_AFTER, wait.parse().expect("a header's value"))));
            async { response }
        };
        let routes = listen::routes().merge(chat::routes()).merge(speak::routes()).layer(map_response(advise));
        drop(self.host.lock().take());
        *self.host.lock() = Some(Host::start(&self.port, Some(routes.with_state(self.state.clone()))));
    }

    /// The address for a provider of `stt`, `llm` or `tts`. `llama.cpp` is `openai` with that server's timings.
    pub fn url_of(&self, stage: &str, provider: &str) -> String {
        let (scheme, path) = match (stage, provider) {
            (_, "openai") => ("http", "/v1"),
            (_, "openai-realtime") => ("ws", "/v1/realtime"),
            ("stt", "deepgram") => ("ws", "/v1/listen"),
            ("stt", "deepgram-flux") => ("ws", "/v2/listen"),
            ("stt", "assemblyai") => ("ws", "/v3/ws"),
            ("llm", "groq") => ("http", "/groq/openai/v1"),
            ("llm", "azure") => ("http", "/azure/openai/deployments/desk"),
            ("llm", "dynamo") => ("http", "/dynamo/v1"),
            ("llm", "llama.cpp") => ("http", "/llama.cpp/v1"),
            ("llm", "gemini") => ("http", "/v1beta"),
            ("llm", "anthropic") => ("http", "/anthropic/v1"),
            ("tts", "cartesia") => ("ws", "/tts/websocket"),
            ("tts", "elevenlabs") => ("ws", "/v1/text-to-speech"),
            ("tts", "deepgram") => ("ws", "/v1/speak"),
            _ => panic!("there is no mock of {provider} for {stage}"),
        };
        format!("{scheme}://{}{path}", self.address)
    }

    /// The address for `deepgram`.
    pub fn stt_url(&self) -> String {
        self.url_of("stt", "deepgram")
    }

    /// The address for `openai`.
    pub fn llm_url(&self) -> String {
        self.url_of("llm", "openai")
    }

    /// The address for `cartesia`.
    pub fn tts_url(&self) -> String {
        self.url_of("tts", "cartesia")
    }

    /// The messages so far, both ways, each with the name of its type in its vendor's SDK.
    pub fn typed_messages(&self) -> Vec<(String, Value)> {
        self.state.typed.lock().clone().into_messages()
    }

    /// Panics unless there have been messages, and the vendors' SDKs accept them all. It takes seconds.
    pub async fn check_against_sdks(&self) {
        let messages = self.typed_messages();
        assert!(!messages.is_empty(), "no message has passed the mocks");
        sdk_verdict(&messages).await.unwrap_or_else(|faults| panic!("{faults}"));
    }

    /// The environment that points `examples/hosted` here.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let urls = [("STT_URL", self.stt_url()), ("LLM_URL", self.llm_url()), ("TTS_URL", self.tts_url())];
        let keys = ["DEEPGRAM_API_KEY", "OPENAI_API_KEY", "CARTESIA_API_KEY"].map(|name| (name, Self::KEY.into()));
        [urls, keys].concat()
    }

    /// Changes the script from now on, such as to add a fault once the server under test has started.
    pub fn update(&self, change: impl FnOnce(&mut Script)) {
        change(&mut self.state.script.lock());
    }

    /// Cuts every open WebSocket. New ones are still accepted.
    pub fn cut_sockets(&self) {
        self.state.cut.notify_waiters();
    }

    /// What has been seen so far.
    pub fn seen(&self) -> Seen {
        self.state.seen.borrow().clone()
    }

    /// Waits until what has been seen meets `condition`, and panics if it never does.
    pub async fn until(&self, condition: impl FnMut(&Seen) -> bool) -> Seen {
        let mut changes = self.state.seen.subscribe();
        match tokio::time::timeout(Duration::from_secs(30), changes.wait_for(condition)).await {
            Ok(Ok(seen)) => seen.clone(),
            _ => panic!("the mocks never saw what was expected: {:#?}", self.seen()),
        }
    }
}

#[derive(Default)]
struct State {
    script: Mutex<Script>,
    seen: watch::Sender<Seen>,
    /// The far end of each connection that has carried an LLM request.
    peers: Mutex<Vec<SocketAddr>>,
    cut: Notify,
    typed: Mutex<sdks::Typed>,
}

impl State {
    fn note(&self, change: impl FnOnce(&mut Seen)) {
        self.seen.send_modify(change);
    }

    /// Keeps a message for the SDK's verdict. Its type is given as `module:Type`.
    fn typed(&self, sdk_type: &str, message: &Value) {
        self.typed.lock().add(sdk_type, message);
    }

    /// The answer to a request that lacks the key.
    fn unauthorized(&self, headers: &HeaderMap, scheme: &str) -> Option<Response> {
        let given = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
        // Like the real services, it repeats what it was given.
        (given != format!("{scheme} {}", Vendors::KEY)).then(|| refusal(401, &format!("Incorrect key: {given}")))
    }

    /// The answer to a request of the wrong shape.
    fn malformed(&self, complaint: &str) -> Response {
        self.note(|seen| seen.complaints.push(complaint.into()));
        refusal(400, complaint)
    }
}

fn refusal(status: u16, message: &str) -> Response {
    answer(status, json!({"error": {"message": message}}))
}

fn answer(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).expect("an HTTP status"), Json(body)).into_response()
}

/// A list's items. Anything else has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn without(object: &Value, keys: &[&str]) -> Value {
    let kept = object.as_object().into_iter().flatten().filter(|(key, _)| !keys.contains(&key.as_str()));
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Sleeps, but does not go to the timer, which rounds up, for nothing.
async fn wait(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}
