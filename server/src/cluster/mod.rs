//! A node's place among the others that share its database.

mod args;
mod heartbeat;
mod link;
mod silence;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use args::ClusterArgs;
use heartbeat::Heartbeat;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::http::Certificates;
use crate::store::NodeRow;
use crate::switchboard::Switchboard;

/// How long a node that has only just started may take to show up in the roll.
const NEWCOMER_PATIENCE: Duration = Duration::from_millis(1_500);
const LEAVING_PATIENCE: Duration = Duration::from_secs(2);

/// A node, as the last roll had it.
#[derive(Clone)]
pub struct Member {
    pub row: NodeRow,
    /// It has missed a few heartbeats.
    pub is_silent: bool,
    pub client: reqwest::Client,
}

pub struct Cluster {
    /// This run's.
    pub id: String,
    pub name: String,
    /// This node is among them. While the database is away, they stay as they were.
    pub members: watch::Receiver<Vec<Member>>,
    leaving: CancellationToken,
    heartbeat: TaskTracker,
}

/// Joins the cluster, if the store is one that nodes share.
pub fn join(board: &Arc<Switchboard>, args: &ClusterArgs, http: SocketAddr, certificates: Certificates) {
    if !board.store.is_shared() {
        return;
    }
    let (id, (name, address)) = (board.store.node().to_owned(), args.identity(http));
    let url = format!("{}://{address}", if certificates.leaf().is_some() { "https" } else { "http" });
    board.console.say(format!("Node  {name}, which the others reach at {url}"));
    let own = NodeRow {
        id: id.clone(),
        name: name.clone(),
        url,
        certificate: None,
        version: env!("CARGO_PKG_VERSION").into(),
        state: String::new(),
        calls: 0,
        max_calls: board.max_calls as usize,
        started_at: Timestamp::now(),
        beats: 0,
    };
    let (publisher, members) = watch::channel(Vec::new());
    let (leaving, heartbeat) = (CancellationToken::new(), TaskTracker::new());
    heartbeat.spawn(Heartbeat::new(board.clone(), own, certificates, publisher).run(leaving.clone()));
    heartbeat.close();
    let _ = board.cluster.set(Cluster { id, name, members, leaving, heartbeat });
}

/// Takes this node off the roll. Its calls' ends must have been written, or the others would take them for lost.
pub async fn leave(board: &Switchboard) {
    if let Some(cluster) = board.cluster.get() {
        cluster.leaving.cancel();
        let _ = tokio::time::timeout(LEAVING_PATIENCE, cluster.heartbeat.wait()).await;
    }
}

impl Cluster {
    /// The other nodes that are `wanted`.
    pub fn peers(&self, wanted: impl Fn(&NodeRow) -> bool) -> Vec<Member> {
        self.members.borrow().iter().filter(|node| node.row.id != self.id && wanted(&node.row)).cloned().collect()
    }

    /// The same, but if there is none it waits a little for one to join.
    pub async fn find(&self, wanted: impl Fn(&NodeRow) -> bool) -> Vec<Member> {
        let mut members = self.members.clone();
        let joined = async { members.wait_for(|members| members.iter().any(|node| wanted(&node.row))).await.is_ok() };
        let _ = tokio::time::timeout(NEWCOMER_PATIENCE, joined).await;
        self.peers(wanted)
    }
}
