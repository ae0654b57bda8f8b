//! Tools through the binary: called by an LLM, and stubbed by `antiphon test`.

mod llm;
mod scripted;
mod scripted_mistakes;

use std::sync::Arc;

use axum::http::{HeaderMap, Method, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};

/// A business's own web service. It notes each request, and answers when it has a permit to.
struct Service {
    url: String,
    requests: watch::Sender<Vec<Value>>,
    permits: Arc<Semaphore>,
}

impl Service {
    async fn start() -> Self {
        let service = Self::held().await;
        service.release();
        service
    }

    async fn held() -> Self {
        let (requests, permits) = (watch::Sender::new(Vec::new()), Arc::new(Semaphore::new(0)));
        let (noted, gate) = (requests.clone(), permits.clone());
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let has_key = headers.contains_key("idempotency-key");
            let request = json!({"line": format!("{method} {uri}"), "body": body, "has_key": has_key});
            noted.send_modify(|requests| requests.push(request));
            let _ = gate.acquire().await;
            Json(json!({"table": 12}))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self { url, requests, permits }
    }

    fn release(&self) {
        self.permits.add_permits(1);
    }

    fn requests(&self) -> Vec<Value> {
        self.requests.borrow().clone()
    }

    async fn first_request(&self) {
        let mut requests = self.requests.subscribe();
        let asked = requests.wait_for(|requests| !requests.is_empty());
        tokio::time::timeout(std::time::Duration::from_secs(60), asked).await.expect("the tool runs").unwrap();
    }
}
