//! Whose data a request may touch.

use std::sync::Arc;

use antiphon_runtime::CallRecord;
use axum::extract::{FromRequestParts, MatchedPath, Path, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;

use super::keyring::{ANONYMOUS, Grant};
use super::rules::ONE_CALL;
use crate::http::calls::CallId;
use crate::http::{Problem, Shared, Site};
use crate::store::Query;
use crate::switchboard::Desk;
use crate::tokens::Token;

/// The guard has checked already that the token may use the route.
#[derive(Clone)]
pub(in crate::http) struct Scope(pub(super) Arc<Grant>);

impl Scope {
    /// `None` is every tenant.
    pub(in crate::http) fn tenant(&self) -> Option<String> {
        self.0.token.tenant.clone()
    }

    pub(in crate::http) fn sees(&self, tenant: &str) -> bool {
        self.0.token.tenant.as_deref().is_none_or(|own| own == tenant)
    }

    pub(in crate::http) fn reaches(&self, desk: &Desk) -> bool {
        self.sees(&desk.file.tenant) && self.0.token.agent.as_ref().is_none_or(|only| *only == desk.file.name)
    }

    pub(in crate::http) fn is_anonymous(&self) -> bool {
        self.0.token.id == ANONYMOUS
    }

    pub(in crate::http) fn token(&self) -> &Token {
        &self.0.token
    }
}

impl<S: Sync> FromRequestParts<S> for Scope {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let unguarded = || Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "this route is outside the guard");
        parts.extensions.get().cloned().ok_or_else(unguarded)
    }
}

impl Site {
    /// Another tenant's call gets the very answer of one that does not exist.
    pub(in crate::http) async fn own_call(&self, scope: &Scope, id: String) -> Result<CallRecord, Problem> {
        let query = Query { id: Some(id), tenant: scope.tenant(), limit: 1, ..Query::default() };
        let found = self.blocking(move |board| board.store.find(&query)).await?.pop();
        found.filter(|call| scope.sees(&call.tenant)).ok_or(Problem::not_found("no call has this id"))
    }
}

pub(super) async fn call_in_path(request: &mut Parts) -> Result<Option<String>, Problem> {
    if !request.extensions.get::<MatchedPath>().is_some_and(|route| route.as_str().starts_with(ONE_CALL)) {
        return Ok(None);
    }
    let Path(CallId { id }) = Path::from_request_parts(request, &()).await?;
    Ok(Some(id))
}

/// It is the innermost layer, so in a cluster it runs on the node that has the call, which needs no database for it.
pub(in crate::http) async fn hide_others_calls(
    State(site): Shared,
    scope: Scope,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut request, body) = request.into_parts();
    if let Some(id) = call_in_path(&mut request).await?.filter(|_| scope.tenant().is_some()) {
        site.own_call(&scope, id).await?;
    }
    Ok(next.run(Request::from_parts(request, body)).await)
}
