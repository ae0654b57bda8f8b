//! Messages for staff.

use antiphon_runtime::MessageRecord;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query as Parameters, State};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::calls::{given, page_size};
use super::{Problem, Routes, Scope, Shared, Shown};
use crate::store::MessageQuery;

const LARGEST_PAGE: usize = 1_000;

type Logged<T> = Result<(Extension<Shown>, Json<T>), Problem>;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(mark_done, reopen))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListParameters {
    /// Only those that are done, or only those that are open.
    done: Option<bool>,
    /// An agent's name.
    agent: Option<String>,
    /// The id of the call that left them.
    call_id: Option<String>,
    /// The most in a page.
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<u32>,
    /// How many to pass over.
    #[param(maximum = 2147483647)]
    offset: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct MessagePage {
    messages: Vec<MessageRecord>,
    /// How many match, on all pages.
    total: usize,
}

/// List messages: the open ones first, urgent before routine and oldest first.
#[utoipa::path(get, path = "/api/messages", operation_id = "list_messages", params(ListParameters),
    responses((status = 200, description = "A page of messages", body = MessagePage)))]
async fn list(
    State(site): Shared,
    scope: Scope,
    parameters: Result<Parameters<ListParameters>, QueryRejection>,
) -> Logged<MessagePage> {
    let ListParameters { done, agent, call_id, limit, offset } = parameters?.0;
    let limit = page_size(limit.map(|limit| limit as usize), LARGEST_PAGE, "offset")?;
    let offset = offset.unwrap_or(0) as usize;
    let tenant = scope.tenant();
    let query = MessageQuery { tenant, agent: given(agent), call_id: given(call_id), done, limit, offset };
    let (messages, total) = site.blocking(move |board| board.store.messages(&query)).await?;
    Ok((Shown::of("messages", messages.iter().map(|message| &message.call_id)), Json(MessagePage { messages, total })))
}

/// Mark a message done.
#[utoipa::path(post, path = "/api/messages/{id}/done", operation_id = "mark_message_done",
    params(("id" = String, Path, description = "The message's id")),
    responses((status = 200, description = "The message", body = MessageRecord)))]
async fn mark_done(site: Shared, scope: Scope, id: Result<Path<String>, PathRejection>) -> Logged<MessageRecord> {
    mark(site, scope, id?.0, true).await
}

/// Open a message again.
#[utoipa::path(delete, path = "/api/messages/{id}/done", operation_id = "reopen_message",
    params(("id" = String, Path, description = "The message's id")),
    responses((status = 200, description = "The message", body = MessageRecord)))]
async fn reopen(site: Shared, scope: Scope, id: Result<Path<String>, PathRejection>) -> Logged<MessageRecord> {
    mark(site, scope, id?.0, false).await
}

async fn mark(State(site): Shared, scope: Scope, id: String, done: bool) -> Logged<MessageRecord> {
    let message = site.blocking(move |board| board.store.mark_message(&id, scope.tenant().as_deref(), done)).await?;
    let message = message.ok_or(Problem::not_found("no message has this id"))?;
    Ok((Shown::of("messages", [&message.call_id]), Json(message)))
}
