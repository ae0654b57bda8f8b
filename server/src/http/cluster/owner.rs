//! Takes a request about one call to the node that has the call. It makes one hop at most.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use uuid::Uuid;

use super::errand::{Errand, Miss, NODE, head_of};
use crate::cluster::{Cluster, Member};
use crate::http::{Problem, Scope, Shared, Site, body};
use crate::store::NodeRow;

/// As much as any of these routes takes.
const BODY_KIB: usize = 64;
/// If the database has not named the call's node by then, all nodes are asked.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);

/// What a request needs that only one node has.
enum Need {
    /// The record with the turn in progress. The stored copy will do if that node does not answer.
    Record(Uuid),
    Control(Uuid),
    Recording(Uuid),
    /// A URL that the node with this id gave Twilio.
    Ticket(String),
}

/// Whom to ask.
#[derive(Default)]
struct Search {
    nodes: Vec<Member>,
    /// The node whose absence is an error. With none, this node's own answer stands if nobody has a better one.
    owner: Option<String>,
}

impl Need {
    fn of(request: &Request) -> Option<Self> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        match request.uri().path().split('/').collect::<Vec<_>>()[1..] {
            ["api", "calls", id] if is_read => id.parse().ok().map(Self::Record),
            ["api", "calls", id, "recording"] if is_read => id.parse().ok().map(Self::Recording),
            ["api", "calls", id, _] if request.method() == Method::POST => id.parse().ok().map(Self::Control),
            ["whip", _, id] if request.method() == Method::DELETE => id.parse().ok().map(Self::Control),
            ["twilio", "calls", ticket] => ticket.split_once('.').map(|(node, _)| Self::Ticket(node.into())),
            _ => None,
        }
    }

    async fn is_here(&self, site: &Site, cluster: &Cluster) -> bool {
        match self {
            Self::Record(id) | Self::Control(id) => site.board.control(&id.to_string()).is_some(),
            Self::Recording(id) => {
                let file = site.board.store.recording(&id.to_string());
                site.board.control(&id.to_string()).is_some() || tokio::fs::try_exists(file).await.unwrap_or(false)
            }
            Self::Ticket(node) => *node == cluster.id,
        }
    }

    /// Another tenant's call is looked for as an unknown one is, so that no header tells the two apart.
    async fn is_hidden(&self, site: &Site, scope: Option<Scope>) -> bool {
        match (self, scope.filter(|scope| scope.tenant().is_some())) {
            (Self::Record(id) | Self::Control(id) | Self::Recording(id), Some(scope)) => {
                site.own_call(&scope, id.to_string()).await.is_err()
            }
            _ => false,
        }
    }

    async fn search(&self, site: &Site, cluster: &Cluster, scope: Option<&Scope>) -> Search {
        let lookup = match (self, scope) {
            (Self::Ticket(id), _) => return Search { nodes: cluster.find(|node| node.id == *id).await, owner: None },
            (Self::Record(id) | Self::Control(id) | Self::Recording(id), Some(scope)) => {
                site.own_call(scope, id.to_string())
            }
            (_, None) => return Search::default(),
        };
        let patience = if site.board.store.health().is_up { LOOKUP_PATIENCE } else { Duration::ZERO };
        // A call that has only just begun may not be written yet.
        let Ok(Ok(call)) = timeout(patience, lookup).await else {
            return Search { nodes: cluster.peers(|_| true), owner: None };
        };
        let Some(name) = call.node else { return Search::default() };
        let is_its_node = |node: &NodeRow| node.name == name;
        let (nodes, is_needed) = match self {
            Self::Recording(_) if !call.recorded => return Search::default(),
            // Its disk may have come back under another name.
            Self::Recording(_) if cluster.peers(is_its_node).is_empty() => (cluster.peers(|_| true), true),
            Self::Recording(_) => (cluster.peers(is_its_node), true),
            Self::Control(_) if call.ended_at.is_none() => (cluster.find(is_its_node).await, true),
            // A node that was only cut off from the database still has the calls that were ended as lost.
            _ if call.end_cause.is_none_or(|cause| cause == "server_lost") => (cluster.peers(is_its_node), false),
            _ => return Search::default(),
        };
        Search { nodes, owner: (is_needed && name != cluster.name).then_some(name) }
    }
}

impl Search {
    /// All are asked at once, which is safe because only the node that has the call acts.
    async fn run(&self, errand: &Errand) -> Result<Option<reqwest::Response>, Problem> {
        let ask = |index: usize| async move {
            (index, timeout(ANSWER_PATIENCE, errand.send(&self.nodes[index])).await.unwrap_or(Err(Miss::Late)))
        };
        let mut answers: FuturesUnordered<_> = (0..self.nodes.len()).map(ask).collect();
        let mut owners_miss = None;
        while let Some((index, answer)) = answers.next().await {
            match answer {
                Ok(answer) => return Ok(Some(answer)),
                Err(miss) if self.owner.as_ref() == Some(&self.nodes[index].row.name) => owners_miss = Some(miss),
                Err(_) => {}
            }
        }
        match (&self.owner, owners_miss) {
            (None, _) | (_, Some(Miss::NotThere)) => Ok(None),
            (Some(owner), miss) => Err(miss.unwrap_or(Miss::Unreachable("it is not running".into())).problem(owner)),
        }
    }
}

pub fn is_from_a_node(headers: &HeaderMap) -> bool {
    headers.contains_key(NODE)
}

pub(in crate::http) async fn to_owner(State(site): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    let Some(cluster) = site.board.cluster.get() else { return Ok(next.run(request).await) };
    let scope = request.extensions().get().cloned();
    let need = match Need::of(&request) {
        Some(need) if !need.is_here(&site, cluster).await || need.is_hidden(&site, scope).await => Some(need),
        _ => None,
    };
    if let Some(meant_for) = request.headers().get(NODE) {
        let mut response = match need {
            None if *meant_for == cluster.id => next.run(request).await,
            _ => Problem::new(StatusCode::MISDIRECTED_REQUEST, "this is for another node").into_response(),
        };
        response.headers_mut().extend(HeaderValue::from_str(&cluster.id).ok().map(|id| (NODE, id)));
        return Ok(response);
    }
    let Some(need) = need else { return Ok(next.run(request).await) };

    let (mut parts, body) = request.into_parts();
    let body = body::read(body, BODY_KIB).await?;
    let errand = Errand::new(&parts, body.clone());
    let Some(answer) = need.search(&site, cluster, parts.extensions.get()).await.run(&errand).await? else {
        return Ok(next.run(Request::from_parts(parts, body.into())).await);
    };
    let head = head_of(&answer);
    match parts.extensions.remove::<OnUpgrade>().filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) {
        Some(client) => {
            // It counts as a call, so that a drain waits for it.
            site.board.calls.spawn(site.board.stopping.clone().run_until_cancelled_owned(tunnel(client, answer)));
            Ok(head)
        }
        None => Ok(head.map(|_| Body::from_stream(answer.bytes_stream()))),
    }
}

/// Carries a WebSocket's bytes until either end closes.
async fn tunnel(client: OnUpgrade, node: reqwest::Response) {
    let (Ok(client), Ok(node)) = tokio::join!(client, node.upgrade()) else { return };
    let (mut from_client, mut to_client) = tokio::io::split(TokioIo::new(client));
    let (mut from_node, mut to_node) = tokio::io::split(node);
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_node) => {}
        _ = tokio::io::copy(&mut from_node, &mut to_client) => {}
    }
}
