//! The server and its agents: how they are, and the switch of each.

use antiphon_telephony::TrunkStatus;
use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{JsonBody, Problem, Routes, Scope, Shared};
use crate::switchboard::Desk;
use crate::tokens::Token;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_server)).routes(routes!(switch_agent)).routes(routes!(get_metrics))
}

/// Those that need no token.
pub(super) fn probes() -> Routes {
    Routes::new().routes(routes!(get_health)).routes(routes!(get_readiness))
}

#[derive(Serialize, ToSchema)]
struct Server {
    version: &'static str,
    /// Every agent is warm.
    ready: bool,
    agents: Vec<Agent>,
    trunks: Vec<Trunk>,
    /// For a browser's `RTCPeerConnection`.
    #[schema(value_type = Vec<Object>)]
    ice_servers: Vec<Value>,
    /// Null for a tenant's token, since Jaeger shows every tenant's traces.
    jaeger_url: Option<String>,
    /// The address and port at which it takes SIP.
    sip: String,
    /// The token that asked. Null if the server needs none.
    token: Option<Token>,
}

#[derive(Serialize, ToSchema)]
struct Agent {
    name: String,
    numbers: Vec<String>,
    /// A turn's ceiling.
    budget_ms: u64,
    /// It is warm.
    ready: bool,
    /// It has not been switched off.
    on: bool,
    /// The calls that it has now.
    calls: usize,
    /// The most that it may have.
    max_calls: usize,
    /// The URI that gets the calls which it cannot take.
    fallback: Option<String>,
    /// Its calls are recorded.
    record: bool,
    cache: Option<Cache>,
}

/// An agent's own cache of the LLM's answers.
#[derive(Serialize, ToSchema)]
struct Cache {
    entries: u64,
    hits: u64,
    misses: u64,
}

#[derive(Serialize, ToSchema)]
struct Trunk {
    name: String,
    address: String,
    /// `connecting`, `registered`, `reachable`, `failed`, or `unregistered` while the server drains.
    state: &'static str,
    /// Why it has failed.
    cause: Option<String>,
}

impl From<&Desk> for Agent {
    fn from(desk: &Desk) -> Self {
        let cache = desk.agent.get().and_then(|agent| agent.cache_counts());
        Self {
            name: desk.file.name.clone(),
            numbers: desk.file.numbers.clone(),
            budget_ms: desk.file.budget.turn.as_millis() as u64,
            ready: desk.agent.get().is_some(),
            on: desk.is_on(),
            calls: desk.calls(),
            max_calls: desk.max_calls,
            fallback: desk.file.fallback.number.clone(),
            record: desk.file.record,
            cache: cache.map(|it| Cache { entries: it.entries as u64, hits: it.hits, misses: it.misses }),
        }
    }
}

impl From<TrunkStatus> for Trunk {
    fn from(TrunkStatus { name, address, state, cause }: TrunkStatus) -> Self {
        Self { name, address, state, cause }
    }
}

/// The version, the agents, the trunks, and what a page needs to call
#[utoipa::path(get, path = "/api/server", responses((status = 200, description = "The server", body = Server)))]
async fn get_server(State(site): Shared, scope: Scope) -> Json<Server> {
    let mut trunks = site.dialer.trunks();
    if let Some(own) = scope.tenant().map(|tenant| site.dialer.trunks_kept_for(&tenant)) {
        trunks.retain(|trunk| own.contains(&trunk.name));
    }
    let agents: Vec<_> = site.desks(&scope).iter().map(|desk| Agent::from(&**desk)).collect();
    let is_for_all = scope.tenant().is_none();
    let is_warm = || !site.board.is_draining() && agents.iter().all(|agent| agent.ready);
    Json(Server {
        version: env!("CARGO_PKG_VERSION"),
        ready: if is_for_all { site.board.is_ready() } else { is_warm() },
        agents,
        trunks: trunks.into_iter().map(Trunk::from).collect(),
        ice_servers: site.ice_servers.clone(),
        jaeger_url: site.jaeger_url.clone().filter(|_| is_for_all),
        sip: site.sip.to_string(),
        token: (!scope.is_anonymous()).then(|| scope.token().clone()),
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct AgentName {
    /// The agent's name.
    pub(super) agent: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Switch {
    /// Whether the agent is to take and place calls.
    on: bool,
}

/// Switch an agent off or on
///
/// While it is off, its fallback number gets its calls. Live calls go on, and a restart does not change it.
#[utoipa::path(put, path = "/api/agents/{agent}/switch", params(AgentName), request_body = Switch, responses(
    (status = 200, description = "The agent", body = Agent),
    (status = 404, description = "No agent has this name"),
))]
async fn switch_agent(
    State(site): Shared,
    scope: Scope,
    name: Result<Path<AgentName>, PathRejection>,
    JsonBody(Switch { on }): JsonBody<Switch>,
) -> Result<Json<Agent>, Problem> {
    let Path(AgentName { agent }) = name?;
    let desk = site.desk(&scope, &agent)?;
    let switched = desk.clone();
    site.blocking(move |board| switched.switch(&board.store, on)).await?;
    site.board.console.switched(&desk);
    Ok(Json(Agent::from(&*desk)))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text"),
))]
async fn get_metrics(State(site): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, crate::metrics::CONTENT_TYPE)], site.board.metrics.render())
}

/// Whether the process is up
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It is", body = String)))]
async fn get_health() -> &'static str {
    "ok\n"
}

/// Whether every agent is warm, and the server is not draining
#[utoipa::path(get, path = "/readyz", responses(
    (status = 200, description = "They are", body = String),
    (status = 503, description = "One is not, or the server is stopping", body = String),
))]
async fn get_readiness(State(site): Shared) -> impl IntoResponse {
    if site.board.is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}
