//! A browser's call: one offer and answer in WHIP's form (RFC 9725), and a DELETE to hang up.

use std::sync::Arc;
use std::time::Instant;

use antiphon_runtime::CallInfo;
use antiphon_telephony::{Answered, OfferError, WebRtcSession};
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use utoipa_axum::routes;

use super::calls::CallId;
use super::status::AgentName;
use super::{Problem, Routes, Scope, Shared, body};
use crate::switchboard::Desk;

const SDP: &str = "application/sdp";
const OFFER_KIB: usize = 64;

/// A browser's live call.
pub(super) struct Session {
    desk: Arc<Desk>,
    line: WebRtcSession,
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(start_browser_call)).routes(routes!(end_browser_call))
}

/// Start a WebRTC call
#[utoipa::path(post, path = "/whip/{agent}", params(AgentName),
    request_body(content = String, content_type = "application/sdp", description = "The offer, of 64 KiB at most"),
    responses(
        (status = 201, description = "The answer", body = String, content_type = "application/sdp", headers(
            ("Location" = String, description = "Where to send the DELETE that hangs up."),
        )),
        (status = 503, description = "The agent is full, not ready or switched off"),
    ),
)]
async fn start_browser_call(
    State(site): Shared,
    scope: Scope,
    agent: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let began = Instant::now();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let offer = String::from_utf8(body::read(body, OFFER_KIB).await?.into());
    let offer = offer.map_err(|_| OfferError::Malformed("it is not UTF-8 text".into()))?;
    let desk = site.desk(&scope, &agent?)?;
    if !body::has_type(&headers, SDP) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("send the offer as {SDP}")));
    }
    let Answered { sdp, session, connected } = site.webrtc.answer(&offer).await?;

    let name = &desk.file.name;
    let traceparent = header("traceparent").map(str::to_owned);
    let info = CallInfo {
        transport: "webrtc",
        from: "browser".into(),
        to: name.clone(),
        traceparent,
        began,
        ..CallInfo::default()
    };
    let admitted = site.board.admit(&desk, info).map_err(|refused| {
        // A browser cannot be redirected to a phone, but its user can dial one.
        match desk.file.fallback.number.as_deref().and_then(|uri| uri.strip_prefix("tel:")) {
            Some(number) => Problem::unavailable(format!("{refused}; please call {number}")),
            None => Problem::unavailable(refused),
        }
    })?;
    let (id, carrier) = (admitted.id.clone(), site.clone());
    let location = format!("/whip/{name}/{id}");
    site.sessions.lock().insert(id.clone(), Session { desk: desk.clone(), line: session.clone() });
    site.board.calls.spawn(async move {
        carrier.board.carry(admitted, async { connected.await.ok_or("never_connected") }, Some(session)).await;
        carrier.sessions.lock().remove(&id);
    });
    Ok((StatusCode::CREATED, [(header::CONTENT_TYPE, SDP.to_owned()), (header::LOCATION, location)], sdp))
}

/// End a WebRTC call
#[utoipa::path(delete, path = "/whip/{agent}/{id}", params(AgentName, CallId), responses(
    (status = 200, description = "The call is ending"),
    (status = 404, description = "No live call has this id"),
))]
async fn end_browser_call(
    State(site): Shared,
    scope: Scope,
    path: Result<Path<(String, String)>, PathRejection>,
) -> Result<StatusCode, Problem> {
    let Path((_, id)) = path?;
    let sessions = site.sessions.lock();
    let session = sessions.get(&id).filter(|session| scope.reaches(&session.desk));
    session.ok_or(Problem::not_found("no live call has this id"))?.line.close();
    Ok(StatusCode::OK)
}

impl From<OfferError> for Problem {
    fn from(error: OfferError) -> Self {
        match error {
            OfferError::TooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            OfferError::Busy => Self::unavailable(error),
            _ => Self::bad_request(error),
        }
    }
}
