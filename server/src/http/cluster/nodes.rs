//! The list of a cluster's nodes.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::cluster::{Cluster, Member};
use crate::http::{Routes, Shared};

pub(in crate::http) fn routes() -> Routes {
    Routes::new().routes(routes!(list_nodes))
}

#[derive(Serialize, ToSchema)]
struct NodeList {
    nodes: Vec<Node>,
}

#[derive(Serialize, ToSchema)]
struct Node {
    /// New at each start.
    id: String,
    /// As its calls' records have it.
    name: String,
    /// Where the other nodes reach it.
    url: String,
    version: String,
    /// `warming`, `ready`, `full`, `draining`, or `silent` when its heartbeat has stopped.
    state: String,
    calls: usize,
    max_calls: usize,
    started_at: Timestamp,
    /// It is the node that answered.
    this: bool,
}

/// The nodes that share this one's database, as they were at its last heartbeat
#[utoipa::path(get, path = "/api/nodes", responses(
    (status = 200, description = "The nodes, by name. A server on SQLite lists none", body = NodeList),
))]
async fn list_nodes(State(site): Shared) -> Json<NodeList> {
    let list = |cluster: &Cluster| cluster.members.borrow().iter().map(|member| node(cluster, member)).collect();
    Json(NodeList { nodes: site.board.cluster.get().map(list).unwrap_or_default() })
}

fn node(cluster: &Cluster, member: &Member) -> Node {
    let row = member.row.clone();
    Node {
        this: row.id == cluster.id,
        id: row.id,
        name: row.name,
        url: row.url,
        version: row.version,
        state: if member.is_silent { "silent".into() } else { row.state },
        calls: row.calls,
        max_calls: row.max_calls,
        started_at: row.started_at,
    }
}
