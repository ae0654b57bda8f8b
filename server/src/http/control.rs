//! Drives a live call.

use std::sync::Arc;

use antiphon_runtime::{Control, ControlError};
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::calls::CallId;
use super::{JsonBody, Problem, Routes, Site};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(say))
        .routes(routes!(add_context))
        .routes(routes!(send_keys))
        .routes(routes!(transfer))
        .routes(routes!(hang_up))
}

/// The live call that the path names.
struct Live(Control);

impl FromRequestParts<Arc<Site>> for Live {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Problem> {
        let Path(CallId { id }) = Path::from_request_parts(parts, site).await?;
        match site.board.control(&id) {
            Some(control) => Ok(Self(control)),
            None => site.call(id).await.and(Err(ControlError::Ended.into())),
        }
    }
}

impl From<ControlError> for Problem {
    fn from(error: ControlError) -> Self {
        let status = match error {
            ControlError::BadInput(_) => StatusCode::BAD_REQUEST,
            ControlError::NotAllowed(_) => StatusCode::FORBIDDEN,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error)
    }
}

fn accepted(result: Result<(), ControlError>) -> Result<StatusCode, Problem> {
    Ok(result.map(|()| StatusCode::ACCEPTED)?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SayRequest {
    /// The words, which are said as they are.
    #[schema(min_length = 1, example = "The doctor is on her way.")]
    text: String,
    /// Cuts off what the agent is saying. Otherwise the words wait for a gap.
    #[serde(default)]
    interrupt: bool,
}

/// Have the agent say something
#[utoipa::path(post, path = "/api/calls/{id}/say", params(CallId), request_body = SayRequest, responses(
    (status = 202, description = "It will be said"),
    (status = 409, description = "The call is not answered yet, has ended, or has too much to say already"),
    (status = 502, description = "The node that has the call cannot be reached"),
    (status = 504, description = "It did not answer in time, and may yet act"),
))]
async fn say(Live(call): Live, JsonBody(asked): JsonBody<SayRequest>) -> Result<StatusCode, Problem> {
    accepted(call.say(&asked.text, asked.interrupt).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ContextRequest {
    /// What the LLM is to know for the rest of the call.
    #[schema(min_length = 1, example = "The caller's order has shipped.")]
    text: String,
}

/// Add to the LLM's system prompt, for this call only
#[utoipa::path(post, path = "/api/calls/{id}/context", params(CallId), request_body = ContextRequest, responses(
    (status = 202, description = "The LLM's next request will have it"),
    (status = 409, description = "The call is not answered yet, or has ended"),
    (status = 502, description = "The node that has the call cannot be reached"),
    (status = 504, description = "It did not answer in time, and may yet act"),
))]
async fn add_context(Live(call): Live, JsonBody(asked): JsonBody<ContextRequest>) -> Result<StatusCode, Problem> {
    accepted(call.add_context(&asked.text).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeysRequest {
    /// `0` to `9`, `*`, `#` and `A` to `D`. A comma waits half a second.
    #[schema(min_length = 1, example = "2,104#")]
    keys: String,
}

/// Press keys
#[utoipa::path(post, path = "/api/calls/{id}/keys", params(CallId), request_body = KeysRequest, responses(
    (status = 202, description = "They will be sent"),
    (status = 409, description = "The call is not answered yet, or has ended"),
    (status = 502, description = "The node that has the call cannot be reached"),
    (status = 504, description = "It did not answer in time, and may yet act"),
))]
async fn send_keys(Live(call): Live, JsonBody(asked): JsonBody<KeysRequest>) -> Result<StatusCode, Problem> {
    accepted(call.send_keys(&asked.keys).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TransferRequest {
    /// An entry of the agent's `[transfers]`, by its name or its URI.
    #[schema(min_length = 1, example = "desk")]
    target: String,
}

/// Transfer the call
#[utoipa::path(post, path = "/api/calls/{id}/transfer", params(CallId), request_body = TransferRequest, responses(
    (status = 202, description = "It is being tried. The record's `transfers` will say what came of it"),
    (status = 403, description = "The agent's file does not allow this target"),
    (status = 409, description = "The call is not answered yet, has ended, or cannot be transferred now"),
    (status = 502, description = "The node that has the call cannot be reached"),
    (status = 504, description = "It did not answer in time, and may yet act"),
))]
async fn transfer(Live(call): Live, JsonBody(asked): JsonBody<TransferRequest>) -> Result<StatusCode, Problem> {
    accepted(call.transfer(&asked.target).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct HangUpRequest {
    /// Words to say first.
    #[schema(min_length = 1, example = "Goodbye.")]
    say: Option<String>,
}

/// Hang up, or stop a call out that is still ringing
#[utoipa::path(post, path = "/api/calls/{id}/hangup", params(CallId), request_body = Option<HangUpRequest>, responses(
    (status = 202, description = "The call is ending"),
    (status = 409, description = "It has ended already"),
    (status = 502, description = "The node that has the call cannot be reached"),
    (status = 504, description = "It did not answer in time, and may yet act"),
))]
async fn hang_up(Live(call): Live, JsonBody(asked): JsonBody<HangUpRequest>) -> Result<StatusCode, Problem> {
    accepted(call.hang_up(asked.say).await)
}
