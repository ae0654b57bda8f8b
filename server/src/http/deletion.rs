//! Deletes a call, or all that is stored of a caller.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query as Parameters, State};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::calls::{CallId, given};
use super::{Problem, Routes, Scope, Shared, Site};
use crate::store::{Caller, Deleted, NotDeleted, Subject};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(delete_call)).routes(routes!(delete_caller))
}

/// A misspelt `dry_run` must not delete.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Extent {
    /// Only this tenant's. A tenant's token reaches no other.
    tenant: Option<String>,
    /// Say what would be deleted, and delete nothing.
    dry_run: Option<bool>,
}

/// Delete a call for good, with its recording, replay log, messages, timings and owed webhooks
#[utoipa::path(delete, path = "/api/calls/{id}", params(CallId, Extent), responses(
    (status = 200, description = "What was deleted", body = Deleted),
    (status = 404, description = "No call has this id"),
    (status = 409, description = "The call is live"),
))]
async fn delete_call(
    State(site): Shared,
    scope: Scope,
    path: Result<Path<CallId>, PathRejection>,
    parameters: Result<Parameters<Extent>, QueryRejection>,
) -> Result<Json<Deleted>, Problem> {
    delete(&site, &scope, Subject::Call(path?.0.id), parameters?.0).await
}

/// Delete every call from or to one number for good, with all that each left
#[utoipa::path(delete, path = "/api/callers/{number}",
    params(("number" = String, Path, description = "The whole number, written in any way"), Extent),
    responses(
        (status = 200, description = "What was deleted, which may be nothing", body = Deleted),
        (status = 409, description = "One of the calls is live, or the number needs its country code"),
    ))]
async fn delete_caller(
    State(site): Shared,
    scope: Scope,
    path: Result<Path<String>, PathRejection>,
    parameters: Result<Parameters<Extent>, QueryRejection>,
) -> Result<Json<Deleted>, Problem> {
    let caller: Caller = path?.0.parse().map_err(Problem::bad_request)?;
    delete(&site, &scope, Subject::Caller(caller), parameters?.0).await
}

async fn delete(site: &Site, scope: &Scope, subject: Subject, extent: Extent) -> Result<Json<Deleted>, Problem> {
    let (asked, dry_run) = (given(extent.tenant), extent.dry_run.unwrap_or(false));
    if asked.as_ref().is_some_and(|tenant| !scope.sees(tenant)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this token is for another tenant"));
    }
    let tenant = scope.tenant().or(asked);
    let deleted = site.blocking(move |board| Ok(board.store.delete(&subject, tenant.as_deref(), dry_run))).await?;
    deleted.map(Json).map_err(|refusal| match refusal {
        NotDeleted::Unknown => Problem::not_found(refusal),
        NotDeleted::Live(_) | NotDeleted::Ambiguous(_) => Problem::new(StatusCode::CONFLICT, refusal),
        NotDeleted::Failed(_) => Problem::unavailable(refusal),
    })
}
