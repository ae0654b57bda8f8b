//! The operator's routes: tokens, and the log of what they have read.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query as Parameters, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::calls::{given, given_time, page_size};
use super::{JsonBody, Problem, Routes, Scope, Shared};
use crate::store::{AccessEntry, AccessQuery};
use crate::tokens::{NewToken, Token, TokenRequest};

const LARGEST_PAGE: usize = 1_000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_tokens, create_token)).routes(routes!(revoke_token)).routes(routes!(list_reads))
}

#[derive(Serialize, ToSchema)]
struct TokenList {
    tokens: Vec<Token>,
}

/// Tokens, oldest first, with no secrets
#[utoipa::path(get, path = "/api/tokens", responses((status = 200, description = "All of them", body = TokenList)))]
async fn list_tokens(State(site): Shared) -> Result<Json<TokenList>, Problem> {
    site.blocking(|board| board.store.tokens()).await.map(|tokens| Json(TokenList { tokens }))
}

/// Make a token
#[utoipa::path(post, path = "/api/tokens", request_body = TokenRequest, responses(
    (status = 201, description = "The token, with its secret", body = NewToken),
    (status = 409, description = "The server has no token of the operator's"),
))]
async fn create_token(
    State(site): Shared,
    scope: Scope,
    JsonBody(asked): JsonBody<TokenRequest>,
) -> Result<(StatusCode, Json<NewToken>), Problem> {
    let new = asked.mint().map_err(Problem::bad_request)?;
    if scope.is_anonymous() {
        let cause = "the first token would lock you out; start the server with --token, or use `antiphon tokens`";
        return Err(Problem::new(StatusCode::CONFLICT, cause));
    }
    site.blocking(|board| board.store.add_token(&new).map(|()| (StatusCode::CREATED, Json(new)))).await
}

/// Revoke a token
///
/// This node refuses it at once, and the others within two seconds. Its streams are closed.
#[utoipa::path(delete, path = "/api/tokens/{id}", params(("id" = String, Path, description = "The token's id")),
    responses(
        (status = 200, description = "The token", body = Token),
        (status = 404, description = "No token has this id"),
    ),
)]
async fn revoke_token(State(site): Shared, id: Result<Path<String>, PathRejection>) -> Result<Json<Token>, Problem> {
    let Path(id) = id?;
    let token = site.blocking(move |board| board.store.revoke_token(&id)).await?;
    site.access.keyring.refresh().await;
    token.map(Json).ok_or(Problem::not_found("no token has this id"))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct LogParameters {
    /// Reads by this tenant's tokens.
    tenant: Option<String>,
    token_id: Option<String>,
    /// Reads that showed this call.
    call_id: Option<String>,
    #[param(format = DateTime)]
    since: Option<String>,
    #[param(format = DateTime)]
    until: Option<String>,
    /// The id of the last entry of the page before.
    before: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct LogPage {
    reads: Vec<AccessEntry>,
}

/// Who has read transcripts, recordings and messages, newest first
#[utoipa::path(get, path = "/api/access-log", params(LogParameters), responses(
    (status = 200, description = "A page of the reads that meet every condition", body = LogPage),
))]
async fn list_reads(
    State(site): Shared,
    parameters: Result<Parameters<LogParameters>, QueryRejection>,
) -> Result<Json<LogPage>, Problem> {
    let Parameters(asked) = parameters?;
    let query = AccessQuery {
        tenant: given(asked.tenant),
        token_id: given(asked.token_id),
        call_id: given(asked.call_id),
        since: given_time("since", asked.since)?,
        until: given_time("until", asked.until)?,
        before: given(asked.before),
        limit: page_size(asked.limit, LARGEST_PAGE, "before")?,
    };
    site.blocking(move |board| board.store.access_log(&query)).await.map(|reads| Json(LogPage { reads }))
}
