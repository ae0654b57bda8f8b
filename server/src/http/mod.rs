//! The page, the API, the text endpoint and WHIP.

mod access;
mod calls;
mod completions;
mod events;
mod page;
mod problem;
mod whip;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use access::Access;
use antiphon_telephony::{WebRtcListener, WebRtcSession};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{delete, get, post};
use axum::{Json, Router, middleware};
use parking_lot::Mutex;
use problem::Problem;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::serve::Args;
use crate::switchboard::Switchboard;

struct Site {
    board: Arc<Switchboard>,
    access: Access,
    completions: completions::Completions,
    webrtc: WebRtcListener,
    /// Browsers' calls, by id.
    sessions: Mutex<HashMap<String, WebRtcSession>>,
    sip: SocketAddr,
    ice_servers: Vec<Value>,
    jaeger_url: Option<String>,
}

type Shared = State<Arc<Site>>;

pub async fn bind(address: SocketAddr) -> Result<TcpListener, String> {
    TcpListener::bind(address).await.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AddrInUse => {
            format!("cannot listen for HTTP on {address}: the port is in use; stop what holds it or choose another")
        }
        _ => format!("cannot listen for HTTP on {address}: {cause}"),
    })
}

pub fn routes(board: Arc<Switchboard>, webrtc: WebRtcListener, sip: SocketAddr, args: &Args) -> Router {
    let site = Arc::new(Site {
        board,
        access: Access::new(args.token.clone(), &args.allow_origin),
        completions: completions::Completions::default(),
        webrtc,
        sessions: Mutex::default(),
        sip,
        ice_servers: args.ice_server.clone(),
        jaeger_url: args.jaeger.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned()),
    });
    let description = ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    Router::new()
        .route("/api/server", get(server))
        .route("/api/session", post(access::open_session))
        .route("/api/calls", get(calls::list))
        .route("/api/calls/{id}", get(calls::one))
        .route("/api/calls/{id}/recording", get(calls::recording))
        .route("/api/stats", get(calls::stats))
        .route("/api/events", get(events::stream))
        .route("/api/openapi.json", get(description))
        .route("/v1/chat/completions", post(completions::complete))
        .route("/v1/models", get(completions::models))
        .route("/whip/{agent}", post(whip::offer))
        .route("/whip/{agent}/{id}", delete(whip::hang_up))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(middleware::from_fn_with_state(site.clone(), access::guard))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .fallback(page::file)
        .with_state(site)
}

async fn readiness(State(site): Shared) -> impl IntoResponse {
    if site.board.is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}

async fn metrics(State(site): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, crate::metrics::CONTENT_TYPE)], site.board.metrics.render())
}

async fn server(State(site): Shared) -> Json<Value> {
    let agents = site.board.desks.iter().map(|desk| {
        let cache = desk.agent.get().and_then(|agent| agent.cache_counts());
        json!({
            "name": desk.file.name,
            "numbers": desk.file.numbers,
            "budget_ms": desk.file.budget.turn.as_millis() as u64,
            "ready": desk.agent.get().is_some(),
            "record": desk.file.record,
            "cache": cache.map(|counts| json!({"entries": counts.entries, "hits": counts.hits, "misses": counts.misses})),
        })
    });
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ready": site.board.is_ready(),
        "agents": agents.collect::<Vec<_>>(),
        "ice_servers": site.ice_servers,
        "jaeger_url": site.jaeger_url,
        "sip": site.sip,
    }))
}
