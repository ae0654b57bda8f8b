//! A server on loopback that takes webhooks.

use std::process::Stdio;
use std::sync::Arc;

use antiphon_tests::harness::phone::eventually;
use antiphon_tests::harness::repository;
use antiphon_tests::mocks::sdk_python;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

/// Each is a phrase in base64, and guards nothing.
pub const SECRET: &str = "whsec_YSBzZWNyZXQgZm9yIHRlc3RzIGFsb25lLCBvbmU=";
pub const OTHER_SECRET: &str = "whsec_YSBzZWNyZXQgZm9yIHRlc3RzIGFsb25lLCB0d28=";

#[derive(Clone, Debug)]
pub struct Attempt {
    pub headers: HeaderMap,
    pub body: String,
    /// What it was answered with. `None` if it was left waiting.
    pub status: Option<u16>,
}

impl Attempt {
    pub fn id(&self) -> &str {
        self.headers["webhook-id"].to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Default)]
struct Log {
    status: Option<u16>,
    attempts: Vec<Attempt>,
}

pub struct Receiver {
    url: String,
    log: Arc<Mutex<Log>>,
    _task: JoinSet<()>,
}

impl Receiver {
    /// With no status, it leaves every request waiting.
    pub async fn answering(status: Option<u16>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook?key=t0ken", listener.local_addr().unwrap());
        let (log, mut task) = (Arc::new(Mutex::new(Log { status, ..Log::default() })), JoinSet::new());
        let kept = log.clone();
        let take = async move |headers: HeaderMap, body: String| {
            let status = kept.lock().status;
            kept.lock().attempts.push(Attempt { headers, body, status });
            match status {
                Some(status) => StatusCode::from_u16(status).unwrap(),
                None => std::future::pending().await,
            }
        };
        let routes = axum::Router::new().route("/hook", axum::routing::post(take));
        task.spawn(async move { axum::serve(listener, routes).await.unwrap() });
        Self { url, log, _task: task }
    }

    pub fn answer_with(&self, status: u16) {
        self.log.lock().status = Some(status);
    }

    /// Its entry in an agent's file.
    pub fn table(&self) -> String {
        format!("[[webhooks]]\nurl = '{}'\nsecret = '{SECRET}'\n", self.url)
    }

    pub fn attempts(&self) -> Vec<Attempt> {
        self.log.lock().attempts.clone()
    }

    /// The attempts at events of a type that got this status, once there are `count`.
    pub async fn until(&self, count: usize, event: &str, status: Option<u16>) -> Vec<Attempt> {
        let matches = |attempt: &Attempt| attempt.status == status && attempt.json()["type"] == event;
        eventually(|| self.attempts().into_iter().filter(matches).count() >= count).await;
        self.attempts().into_iter().filter(matches).collect()
    }

    /// The `data` of the first event of a type that it accepted.
    pub async fn accepted(&self, event: &str) -> Value {
        self.until(1, event, Some(200)).await[0].json()["data"].take()
    }
}

/// How many of these the Standard Webhooks library for Python finds signed with `secret`.
pub async fn verified(attempts: &[Attempt], secret: &str) -> usize {
    let request = |attempt: &Attempt| {
        let headers = attempt.headers.iter().map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())));
        json!({"headers": headers.collect::<Map<_, _>>(), "body": attempt.body})
    };
    let input = json!({"secret": secret, "requests": attempts.iter().map(request).collect::<Vec<_>>()});
    let mut python = tokio::process::Command::new(sdk_python());
    python.arg(repository("tests/tests/api/verify_webhooks.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().unwrap();
    python.stdin.take().unwrap().write_all(input.to_string().as_bytes()).await.unwrap();
    String::from_utf8(python.wait_with_output().await.unwrap().stdout).unwrap().trim().parse().unwrap()
}
