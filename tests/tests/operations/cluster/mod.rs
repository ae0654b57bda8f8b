//! Two nodes on one PostgreSQL database.

mod any_node;
#[path = "../../trunks/daemon.rs"]
mod daemon;
mod dispatcher;
mod failures;
mod spreading;

use std::net::SocketAddr;
use std::time::Duration;

use antiphon_tests::harness::phone::soon;
use antiphon_tests::harness::{Antiphon, Call, Server};
use antiphon_tests::mocks::Vendors;
use serde_json::Value;

use crate::desk::{agent, ms, text, vendors, words};

const TOKEN: &str = "the-same-on-every-node";

/// How to start a node, with a disk of its own. Its name is `name`, and its agent's is `agent`.
fn node(name: &str, vendors: &Vendors, database: &str, sip: SocketAddr, more: &str) -> Antiphon {
    let flags = ["--node", name, "--database", database, "--token", TOKEN, "--headroom", "off"];
    Antiphon::agent(&agent("agent", vendors, more)).args(flags).args(["--sip", &sip.to_string()])
}

/// Nodes `a` and `b`, which know of each other.
struct Pair {
    a: Server,
    b: Server,
    launch_b: Antiphon,
    _vendors: Vendors,
}

impl Pair {
    async fn on(database: &str, more: &str) -> Self {
        Self::start([database; 2], more, &[]).await
    }

    /// Each has its own way to the database.
    async fn start(databases: [&str; 2], more: &str, flags: &[&str]) -> Self {
        let (vendors, [sip_a, sip_b]) = (vendors().await, daemon::free_addresses());
        let launch_a = node("a", &vendors, databases[0], sip_a, more).args(flags);
        let launch_b = node("b", &vendors, databases[1], sip_b, more).args(flags);
        let (a, b) = tokio::join!(launch_a.serve(), launch_b.serve());
        tokio::join!(lists(&a, &["a", "b"]), lists(&b, &["a", "b"]));
        Self { a, b, launch_b, _vendors: vendors }
    }
}

async fn database() -> String {
    tokio::task::spawn_blocking(antiphon_postgres::new_database).await.unwrap()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(ms(200)).await;
        }
    })
    .await;
}

/// Waits until the server's roll has just these nodes, and gives them.
async fn lists(server: &Server, names: &[&str]) -> Vec<Value> {
    let nodes = async || server.api.get("/api/nodes").await["nodes"].as_array().unwrap().clone();
    until(async || nodes().await.iter().map(|node| text(&node["name"])).eq(names.iter().copied())).await;
    nodes().await
}

/// The caller speaks and hears an answer, with no help from the API.
async fn talks(call: &mut Call) {
    call.say(&words()).await;
    call.hears(Duration::from_millis(400)).await;
}
