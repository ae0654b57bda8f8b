//! Calls' records, their recordings, and figures over them.

use antiphon_runtime::CallRecord;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query as Parameters, Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tower_http::services::ServeFile;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Problem, Routes, Scope, Shared, Shown, Site};
use crate::stats::{Stats, summarize};
use crate::store::{Before, Query};

const DEFAULT_PAGE: usize = 50;
/// The most calls in a page, and in the figures.
const MOST_CALLS: usize = 1_000;
const DAY: u32 = 86_400;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_calls))
        .routes(routes!(get_call))
        .routes(routes!(get_recording))
        .routes(routes!(get_stats))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct CallId {
    /// The call's id.
    pub(super) id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListParameters {
    sip_call_id: Option<String>,
    agent: Option<String>,
    /// The other party's number, or its last digits, written in any way.
    number: Option<String>,
    /// `in` or `out`.
    direction: Option<String>,
    outcome: Option<String>,
    end_cause: Option<String>,
    /// The step at which the caller gave up, as `flow.step`.
    gave_up_at: Option<String>,
    /// Text in a number, an id, an outcome or what was said.
    q: Option<String>,
    /// Calls that began at this time or later.
    #[param(format = DateTime)]
    since: Option<String>,
    /// Calls that began before this time.
    #[param(format = DateTime)]
    until: Option<String>,
    /// Where the page begins: the id of the last call of the page before, or a time.
    before: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<usize>,
    /// Only the calls that have not ended.
    live: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct CallPage {
    calls: Vec<CallRecord>,
}

/// Calls, newest first
#[utoipa::path(get, path = "/api/calls", params(ListParameters), responses(
    (status = 200, description = "A page of the calls that meet every condition", body = CallPage),
))]
async fn list_calls(
    State(site): Shared,
    scope: Scope,
    parameters: Result<Parameters<ListParameters>, QueryRejection>,
) -> Result<(Extension<Shown>, Json<CallPage>), Problem> {
    let Parameters(asked) = parameters?;
    let limit = page_size(asked.limit, MOST_CALLS, "before")?;
    let query = Query {
        tenant: scope.tenant(),
        sip_call_id: asked.sip_call_id,
        agent: given(asked.agent),
        number: given(asked.number),
        direction: given(asked.direction),
        outcome: given(asked.outcome),
        end_cause: given(asked.end_cause),
        gave_up_at: given(asked.gave_up_at),
        text: given(asked.q),
        since: given_time("since", asked.since)?,
        until: given_time("until", asked.until)?,
        before: given(asked.before).map(|text| page_start(&text)).transpose()?,
        live: asked.live.unwrap_or(false),
        limit,
        ..Query::default()
    };
    let calls = site.blocking(move |board| board.store.find(&query)).await?;
    Ok((Shown::of("calls", calls.iter().map(|call| &call.id)), Json(CallPage { calls })))
}

/// One call, live or ended
#[utoipa::path(get, path = "/api/calls/{id}", params(CallId), responses(
    (status = 200, description = "The call", body = CallRecord),
    (status = 404, description = "No call has this id"),
))]
async fn get_call(State(site): Shared, path: Result<Path<CallId>, PathRejection>) -> Result<Json<CallRecord>, Problem> {
    site.call(path?.0.id).await.map(Json)
}

/// A call's sound: the caller on the left, the agent on the right
#[utoipa::path(get, path = "/api/calls/{id}/recording", params(CallId), responses(
    (status = 200, description = "A WAV file", content(("audio/wav"))),
    (status = 206, description = "The range that was asked for", content(("audio/wav"))),
    (status = 404, description = "No call has this id, or it was not recorded"),
))]
async fn get_recording(
    State(site): Shared,
    path: Result<Path<CallId>, PathRejection>,
    request: Request,
) -> Result<impl IntoResponse, Problem> {
    let call = site.call(path?.0.id).await?;
    if !call.recorded {
        return Err(Problem::not_found("this call was not recorded; set `record = true` in the agent's file"));
    }
    match ServeFile::new(site.board.store.recording(&call.id)).try_call(request).await {
        Ok(file) if file.status() == StatusCode::NOT_FOUND => {
            Err(Problem::not_found("the recording has expired, or its file is gone"))
        }
        Ok(file) => Ok(file),
        Err(cause) => {
            Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read the recording: {cause}")))
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StatsParameters {
    agent: Option<String>,
    /// In seconds.
    #[param(default = 86400)]
    window: Option<u32>,
}

/// Quantiles, verdicts and speculation, over the latest 1,000 calls of a window
#[utoipa::path(get, path = "/api/stats", params(StatsParameters), responses(
    (status = 200, description = "The figures", body = Stats),
))]
async fn get_stats(
    State(site): Shared,
    scope: Scope,
    parameters: Result<Parameters<StatsParameters>, QueryRejection>,
) -> Result<Json<Stats>, Problem> {
    let StatsParameters { agent, window } = parameters?.0;
    let since = start_of(window);
    let query = Query { tenant: scope.tenant(), agent: given(agent), since, limit: MOST_CALLS, ..Query::default() };
    site.blocking(move |board| board.store.timings(&query).map(|calls| Json(summarize(&calls)))).await
}

impl Site {
    pub(super) async fn call(&self, id: String) -> Result<CallRecord, Problem> {
        let query = Query { id: Some(id), limit: 1, ..Query::default() };
        let mut found = self.blocking(move |board| board.store.find(&query)).await?;
        found.pop().ok_or(Problem::not_found("no call has this id"))
    }
}

/// `onward` names the parameter that leads to the next page.
pub(super) fn page_size(limit: Option<usize>, most: usize, onward: &str) -> Result<usize, Problem> {
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=most).contains(&limit) {
        return Err(Problem::bad_request(format!("`limit` must be from 1 to {most}; page on with `{onward}`")));
    }
    Ok(limit)
}

/// The start of a window of so many seconds, which ends now.
pub(super) fn start_of(window: Option<u32>) -> Option<Timestamp> {
    Timestamp::now().checked_sub(SignedDuration::from_secs(window.unwrap_or(DAY).into())).ok()
}

/// A form sends its empty fields too.
pub(super) fn given(parameter: Option<String>) -> Option<String> {
    parameter.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub(super) fn given_time(name: &str, parameter: Option<String>) -> Result<Option<Timestamp>, Problem> {
    let wrong = || Problem::bad_request(format!("`{name}` must be a time with its zone, such as 2026-01-05T08:10:00Z"));
    given(parameter).map(|text| time(&text).ok_or_else(wrong)).transpose()
}

/// The `+` of a zone that was not escaped arrives as a space.
fn time(text: &str) -> Option<Timestamp> {
    let signed = || text.rsplit_once(' ').and_then(|(time, zone)| format!("{time}+{zone}").parse().ok());
    text.parse().ok().or_else(signed)
}

fn page_start(text: &str) -> Result<Before, Problem> {
    let call = uuid::Uuid::try_parse(text).ok().map(|id| Before::Call(id.to_string()));
    call.or_else(|| time(text).map(Before::Time))
        .ok_or(Problem::bad_request("`before` must be a call's id, or a time such as 2026-01-05T08:10:00Z"))
}
