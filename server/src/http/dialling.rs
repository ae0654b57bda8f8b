//! `POST /api/calls`: places a call, and only once for each idempotency key.

use std::collections::BTreeMap;
use std::sync::Arc;

use antiphon_runtime::CallRecord;
use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{JsonBody, Problem, Routes, Scope, Shared, Shown, Site};
use crate::calls_out::{Order, Refusal};
use crate::digest::fingerprint;
use crate::store::Claim;
use crate::switchboard::{Admitted, Desk, Refused};

const LONGEST_KEY: usize = 255;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(place_call))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CallRequest {
    /// The agent's name.
    #[schema(example = "clinic")]
    agent: String,
    /// The target: a number, or a `sip:`, `sips:` or `tel:` URI, that the agent's `[calls_out]` allows.
    #[serde(alias = "target")]
    #[schema(example = "+15555550100")]
    to: String,
    /// Values for the agent's `[vars]`, in this call only.
    #[serde(default)]
    variables: BTreeMap<String, Variable>,
    /// Keys to press once it is answered, such as an extension. A comma waits half a second.
    #[serde(default)]
    keys: String,
}

/// The agent reads each as text.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "it must be text, a number, true or false")]
enum Variable {
    Text(String),
    #[schema(value_type = f64)]
    Number(serde_json::Number),
    Switch(bool),
}

impl CallRequest {
    fn variables(&self) -> BTreeMap<String, String> {
        let text = |variable: &Variable| match variable {
            Variable::Text(text) => text.clone(),
            Variable::Number(number) => number.to_string(),
            Variable::Switch(on) => on.to_string(),
        };
        self.variables.iter().map(|(name, variable)| (name.clone(), text(variable))).collect()
    }
}

/// Place a call
///
/// It answers as soon as the call is being dialled. The record's `end_cause` will tell `busy`, `no_answer`,
/// `refused` and `unreachable` apart.
#[utoipa::path(post, path = "/api/calls", request_body = CallRequest, params(
    ("Idempotency-Key" = Option<String>, Header, nullable = false, pattern = "^[!-~]{1,255}$",
        description = "For 24 hours, the same request with the same key gives the first call and dials nothing."),
), responses(
    (status = 201, description = "The call", body = CallRecord, headers(
        ("Location" = String, description = "Where its record is."),
        ("Idempotent-Replayed" = bool, description = "Whether an earlier request placed it."),
    )),
    (status = 403, description = "The agent's file does not allow this target"),
    (status = 404, description = "No agent has this name"),
    (status = 409, description = "The agent is switched off"),
    (status = 422, description = "The key has been used for another request"),
    (status = 429, description = "All lines are busy"),
    (status = 503, description = "The agent is not ready"),
))]
async fn place_call(
    State(site): Shared,
    scope: Scope,
    headers: HeaderMap,
    JsonBody(asked): JsonBody<CallRequest>,
) -> Result<Response, Problem> {
    let key = key_in(&headers)?;
    let desk = site.desk(&scope, &asked.agent)?;
    // A task of its own, since a client that leaves must not strand a key that is claimed and not yet dialled.
    site.board.calls.spawn(place(site.clone(), desk, asked, key)).await.map_err(Problem::unavailable)?
}

fn key_in(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    let Some(given) = headers.get("idempotency-key") else { return Ok(None) };
    let is_key = |key: &&str| (1..=LONGEST_KEY).contains(&key.len()) && key.bytes().all(|c| c.is_ascii_graphic());
    let wrong =
        || format!("`Idempotency-Key` must be 1 to {LONGEST_KEY} ASCII characters with no space, such as a UUID");
    given.to_str().ok().filter(is_key).map(|key| Some(key.into())).ok_or_else(|| Problem::bad_request(wrong()))
}

async fn place(site: Arc<Site>, desk: Arc<Desk>, asked: CallRequest, key: Option<String>) -> Result<Response, Problem> {
    let Some(name) = key else {
        let (order, admitted) = admit(&site, &desk, &asked)?;
        return Ok(dial(&site, order, admitted));
    };
    let request = fingerprint(&(&desk.file.name, &asked.to, asked.variables(), &asked.keys));
    let admitting = site.clone();
    let claiming = site.blocking(move |board| {
        let mut admission = None;
        let claim = board.store.once_for_key(&desk.file.tenant, &name, &request, Timestamp::now(), || {
            let (_, admitted) = admission.insert(admit(&admitting, &desk, &asked)).as_ref().ok()?;
            Some(admitted.stored.lock().clone())
        });
        Ok((claim, admission))
    });
    let (claim, admission) = claiming.await?;
    match (claim, admission.transpose()?) {
        (Ok(_), Some((order, admitted))) => Ok(dial(&site, order, admitted)),
        (Ok(Claim::Repeated(id)), None) => {
            Ok((Shown::of("call", [&id]), created(site.call(id).await?, true)).into_response())
        }
        (Ok(_), None) => {
            let cause = "this `Idempotency-Key` has been used for another request; give each call a key of its own";
            Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, cause))
        }
        (Err(cause), admission) => {
            if let Some((_, admitted)) = admission {
                site.board.carry(admitted, async { Err("not_dialled") }, None).await;
            }
            Err(Problem::unavailable(cause))
        }
    }
}

fn admit(site: &Site, desk: &Desk, asked: &CallRequest) -> Result<(Order, Admitted), Problem> {
    let order = Order::check(site.board.node(), &desk.file, &asked.to, asked.variables(), &asked.keys)?;
    let admitted = site.board.admit(desk, order.info()).map_err(|refused| match refused {
        Refused::NotReady | Refused::Draining => Problem::unavailable(refused),
        Refused::SwitchedOff => Problem::new(StatusCode::CONFLICT, refused),
        Refused::Full | Refused::Overloaded => Problem::new(StatusCode::TOO_MANY_REQUESTS, refused),
    })?;
    Ok((order, admitted))
}

fn dial(site: &Site, order: Order, admitted: Admitted) -> Response {
    let (call, board) = (admitted.stored.lock().clone(), site.board.clone());
    site.board.calls.spawn(async move { board.carry(admitted, order.dial(), None).await });
    created(call, false)
}

fn created(call: CallRecord, is_repeat: bool) -> Response {
    let location = [(header::LOCATION, format!("/api/calls/{}", call.id))];
    (StatusCode::CREATED, location, [("idempotent-replayed", is_repeat.to_string())], Json(call)).into_response()
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotAllowed(_) => Self::new(StatusCode::FORBIDDEN, refusal),
            Refusal::BadInput(_) => Self::bad_request(refusal),
        }
    }
}
