//! The server's HTTP API.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use super::PATIENCE;

/// A client for loopback.
pub fn http_client() -> Client {
    #[allow(deprecated, reason = "reqwest wants a provider even for plain HTTP")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().timeout(PATIENCE).build().expect("a client")
}

/// A client that sends the server's `--token`, if it has one.
#[derive(Clone)]
pub struct Api {
    /// Where it listens.
    pub address: SocketAddr,
    /// A client that sends no token.
    pub client: Client,
    token: Option<String>,
}

impl Api {
    pub(super) fn new(address: SocketAddr, token: Option<String>) -> Self {
        Self { address, client: http_client(), token }
    }

    /// The URL of a path.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// A GET that is not yet sent.
    pub fn request(&self, path: &str) -> RequestBuilder {
        self.token.iter().fold(self.client.get(self.url(path)), RequestBuilder::bearer_auth)
    }

    /// The body of a GET, which must succeed.
    pub async fn text(&self, path: &str) -> String {
        let response = self.request(path).send().await.expect("the server answers");
        let (status, body) = (response.status(), response.text().await.expect("a body"));
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// The same, as JSON.
    pub async fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path).await).expect("JSON")
    }

    /// The list that `/api/calls?QUERY` gives.
    pub async fn calls(&self, query: &str) -> Vec<Value> {
        self.get(&format!("/api/calls?{query}")).await["calls"].as_array().expect("a list of calls").clone()
    }

    /// The whole record of the newest call that `query` finds, once there is one and it meets `condition`.
    pub async fn until(&self, query: &str, mut condition: impl FnMut(&Value) -> bool) -> Value {
        let (began, mut record) = (Instant::now(), Value::Null);
        while began.elapsed() < PATIENCE {
            let id = match &record["id"] {
                Value::Null => self.calls(query).await.first().map(|call| call["id"].clone()).unwrap_or_default(),
                known => known.clone(),
            };
            if let Some(id) = id.as_str() {
                record = self.get(&format!("/api/calls/{id}")).await;
                if condition(&record) {
                    return record;
                }
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("the call's record never showed what was expected: {record:#}");
    }
}
