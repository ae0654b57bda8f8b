//! Real Jaeger, version 1, behind a bridge from OTLP.

mod bridge;
mod thrift;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::collector::Span;
use crate::harness::http_client;

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

/// `jaeger-all-in-one` on loopback, with its traces in memory. It is killed when this is dropped.
pub struct Jaeger {
    /// Its UI and query API.
    pub query: SocketAddr,
    thrift: SocketAddr,
    process: Child,
}

impl Jaeger {
    /// Runs `program` with its UI on `port`, or on a free one for 0, and waits until it listens.
    pub async fn start(program: &Path, port: u16) -> io::Result<Self> {
        let [query, thrift, grpc] = {
            let held = [reserve(port)?, reserve(0)?, reserve(0)?];
            held.map(|(_listener, address)| address)
        };
        let unused = [
            "ADMIN_HTTP_HOST_PORT",
            "HTTP_SERVER_HOST_PORT",
            "QUERY_GRPC_SERVER_HOST_PORT",
            "PROCESSOR_JAEGER_BINARY_SERVER_HOST_PORT",
            "PROCESSOR_JAEGER_COMPACT_SERVER_HOST_PORT",
            "PROCESSOR_ZIPKIN_COMPACT_SERVER_HOST_PORT",
        ];
        // Variables, not flags, since a version that does not know one ignores it.
        let process = Command::new(program)
            .envs(unused.map(|name| (name, "127.0.0.1:0")))
            .env("QUERY_HTTP_SERVER_HOST_PORT", query.to_string())
            .env("COLLECTOR_HTTP_SERVER_HOST_PORT", thrift.to_string())
            .env("COLLECTOR_GRPC_SERVER_HOST_PORT", grpc.to_string())
            .env("COLLECTOR_OTLP_ENABLED", "false")
            .env("COLLECTOR_QUEUE_SIZE", "50000")
            .env("MEMORY_MAX_TRACES", "50000")
            .env("SPAN_STORAGE_TYPE", "memory")
            .env("LOG_LEVEL", "error")
            // Jaeger would trace its own queries.
            .env("JAEGER_DISABLED", "true")
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run {}: {error}", program.display())))?;
        let (mut jaeger, began) = (Self { query, thrift, process }, Instant::now());
        while TcpStream::connect(query).await.is_err() || TcpStream::connect(thrift).await.is_err() {
            if jaeger.process.try_wait()?.is_some() || began.elapsed() > PATIENCE {
                return Err(io::Error::other("Jaeger did not start"));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(jaeger)
    }

    /// A sink for a [`Receiver`](crate::collector::Receiver) that passes its spans on to this Jaeger.
    pub fn bridge(&self) -> impl Fn(Vec<Span>) + Send + Sync + use<> {
        bridge::to(self.thrift)
    }

    /// The traces that a search of the query API finds, once they meet `condition`. Panics after a minute.
    pub async fn search(&self, query: &[(&str, &str)], condition: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let (client, began) = (http_client(), Instant::now());
        loop {
            let response = client.get(format!("http://{}/api/traces", self.query)).query(query).send().await;
            let found: Value = response.expect("Jaeger answers").json().await.expect("JSON");
            assert!(found["errors"].is_null(), "{found}");
            let traces = found["data"].as_array().cloned().unwrap_or_default();
            if condition(&traces) {
                return traces;
            }
            assert!(began.elapsed() < PATIENCE, "Jaeger never found what was expected of {query:?}: {found:#}");
            tokio::time::sleep(POLL).await;
        }
    }

    /// Resolves if Jaeger stops by itself.
    pub async fn exited(&mut self) {
        let _ = self.process.wait().await;
    }
}

fn reserve(port: u16) -> io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| io::Error::other(format!("cannot listen on port {port}: {error}")))?;
    listener.local_addr().map(|address| (listener, address))
}
