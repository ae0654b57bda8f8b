//! Stand-ins for the paid services: Deepgram, OpenAI and Cartesia, on their own protocols and one loopback port.

mod chat;
mod listen;
mod script;
mod seen;
mod speak;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{Notify, oneshot, watch};

pub use script::{Fault, Faults, Interims, LlmScript, Script, SttScript, TtsScript};
pub use seen::{LlmRequest, Seen};

/// The running mocks. They have a thread of their own, and dropping this closes the port and every connection.
pub struct Vendors {
    address: SocketAddr,
    state: Arc<State>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Vendors {
    /// The one key that all three accept.
    pub const KEY: &str = "test-key-5f3a";

    /// Serves the three protocols on a free port.
    pub async fn start(script: Script) -> Self {
        let seen = watch::Sender::new(Seen::default());
        let state = Arc::new(State { script: Mutex::new(script), seen, peers: Mutex::default(), cut: Notify::new() });
        let routes = Router::new()
            .route("/v1/listen", get(listen::upgrade))
            .route("/v1/models", get(chat::models))
            .route("/v1/chat/completions", post(chat::complete))
            .route("/tts/websocket", get(speak::upgrade))
            .with_state(state.clone());
        let ((stop, stopped), (bound, address)) = (oneshot::channel(), oneshot::channel());
        let serving = async move {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a free port");
            let _ = bound.send(listener.local_addr().expect("a bound port"));
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(
                axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).into_future(),
            );
            let _ = stopped.await;
        };
        let thread = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(serving);
        });
        Self { address: address.await.expect("the mocks start"), state, running: Some((stop, thread)) }
    }

    /// The address for `deepgram`.
    pub fn stt_url(&self) -> String {
        format!("ws://{}/v1/listen", self.address)
    }

    /// The address for `openai`.
    pub fn llm_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The address for `cartesia`.
    pub fn tts_url(&self) -> String {
        format!("ws://{}/tts/websocket", self.address)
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

impl Drop for Vendors {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

struct State {
    script: Mutex<Script>,
    seen: watch::Sender<Seen>,
    /// The far end of each connection that has carried an LLM request.
    peers: Mutex<Vec<SocketAddr>>,
    cut: Notify,
}

impl State {
    fn note(&self, change: impl FnOnce(&mut Seen)) {
        self.seen.send_modify(change);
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
    (StatusCode::from_u16(status).expect("an HTTP status"), Json(json!({"error": {"message": message}})))
        .into_response()
}

/// Sleeps, but does not go to the timer, which rounds up, for nothing.
async fn wait(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}
