//! Calls' records, their recordings, and figures over them.

use antiphon_runtime::CallRecord;
use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query as Parameters, Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::services::ServeFile;

use super::{Problem, Shared};
use crate::store::{Before, Query};

const DEFAULT_PAGE: usize = 50;
/// The most calls in a page, and in the figures.
const MOST_CALLS: usize = 1_000;
const DAY: u32 = 86_400;

#[derive(Deserialize)]
pub(super) struct ListParameters {
    sip_call_id: Option<String>,
    agent: Option<String>,
    q: Option<String>,
    before: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    live: bool,
}

#[derive(Deserialize)]
pub(super) struct StatsParameters {
    agent: Option<String>,
    window: Option<u32>,
}

pub(super) async fn list(
    site: Shared,
    parameters: Result<Parameters<ListParameters>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let ListParameters { sip_call_id, agent, q, before, limit, live } = parameters?.0;
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=MOST_CALLS).contains(&limit) {
        return Err(Problem::bad_request(format!("`limit` must be from 1 to {MOST_CALLS}; page on with `before`")));
    }
    let before = given(before).map(|text| page_start(&text)).transpose()?;
    let text = given(q).map(|text| text.to_lowercase());
    let query = Query { sip_call_id, agent: given(agent), text, before, live, limit, ..Query::default() };
    find(site, query, |calls| Json(json!({"calls": calls}))).await
}

pub(super) async fn one(site: Shared, id: Result<Path<String>, PathRejection>) -> Result<Json<CallRecord>, Problem> {
    let query = Query { id: Some(id?.0), limit: 1, ..Query::default() };
    find(site, query, |mut calls| calls.pop().map(Json)).await?.ok_or(Problem::not_found("no call has this id"))
}

pub(super) async fn recording(
    site: Shared,
    id: Result<Path<String>, PathRejection>,
    request: Request,
) -> Result<impl IntoResponse, Problem> {
    let call = one(site.clone(), id).await?;
    if !call.recorded {
        return Err(Problem::not_found("this call was not recorded; set `record = true` in the agent's file"));
    }
    let file = ServeFile::new(site.board.store.recording(&call.id)).try_call(request).await;
    file.map_err(|cause| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read the recording: {cause}")))
}

pub(super) async fn stats(
    site: Shared,
    parameters: Result<Parameters<StatsParameters>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let StatsParameters { agent, window } = parameters?.0;
    let since = Timestamp::now().checked_sub(SignedDuration::from_secs(window.unwrap_or(DAY).into())).ok();
    let query = Query { agent: given(agent), since, limit: MOST_CALLS, ..Query::default() };
    find(site, query, |calls| Json(crate::stats::summarize(&calls))).await
}

/// Reads and digests off the threads that carry calls.
async fn find<T: Send + 'static>(
    State(site): Shared,
    query: Query,
    digest: impl FnOnce(Vec<CallRecord>) -> T + Send + 'static,
) -> Result<T, Problem> {
    let found = tokio::task::spawn_blocking(move || site.board.store.find(&query).map(digest)).await;
    found.unwrap_or_else(|cause| Err(cause.to_string())).map_err(Problem::unavailable)
}

/// A form sends its empty fields too.
fn given(parameter: Option<String>) -> Option<String> {
    parameter.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn page_start(text: &str) -> Result<Before, Problem> {
    let call = uuid::Uuid::try_parse(text).map(|id| Before::Call(id.to_string()));
    call.or_else(|_| text.parse().map(Before::Time))
        .map_err(|_| Problem::bad_request("`before` must be a call's id, or a time such as 2026-01-05T08:10:00Z"))
}
