//! A browser's call: one offer and answer in WHIP's form (RFC 9725), and a DELETE to hang up.

use std::time::{Duration, Instant};

use antiphon_runtime::CallInfo;
use antiphon_telephony::{Answered, OfferError};
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;

use super::{Problem, Shared};
use crate::switchboard::Refused;

const SDP: &str = "application/sdp";
const OFFER_LIMIT: usize = 64 * 1024;
const OFFER_PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn offer(
    State(site): Shared,
    agent: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let began = Instant::now();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let offer = read(body).await?;
    let desk = site.board.named(&agent?).ok_or(Problem::not_found("no agent has this name; see /api/server"))?;
    let media_type = header("content-type").and_then(|value| value.split(';').next());
    if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(SDP)) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("send the offer as {SDP}")));
    }
    let Answered { sdp, session, connected } = site.webrtc.answer(&offer).await?;

    let name = &desk.file.name;
    let traceparent = header("traceparent").map(str::to_owned);
    let info = CallInfo {
        transport: "webrtc",
        sip_call_id: None,
        from: "browser".into(),
        to: name.clone(),
        traceparent,
        began,
    };
    let admitted = site.board.admit(desk, info).map_err(|refused| match refused {
        Refused::NotReady => Problem::unavailable("the agent is not ready for calls"),
        Refused::Full | Refused::Overloaded => Problem::unavailable("all lines are busy"),
    })?;
    let (id, carrier) = (admitted.id.clone(), site.clone());
    let location = format!("/whip/{name}/{id}");
    site.sessions.lock().insert(id.clone(), session.clone());
    site.board.calls.spawn(async move {
        carrier.board.carry(admitted, async { connected.await.ok_or("never_connected") }, Some(session)).await;
        carrier.sessions.lock().remove(&id);
    });
    Ok((StatusCode::CREATED, [(header::CONTENT_TYPE, SDP.to_owned()), (header::LOCATION, location)], sdp))
}

pub(super) async fn hang_up(
    State(site): Shared,
    path: Result<Path<(String, String)>, PathRejection>,
) -> Result<StatusCode, Problem> {
    let Path((_, id)) = path?;
    site.sessions.lock().get(&id).ok_or(Problem::not_found("no live call has this id"))?.close();
    Ok(StatusCode::OK)
}

async fn read(body: Body) -> Result<String, Problem> {
    let read = tokio::time::timeout(OFFER_PATIENCE, axum::body::to_bytes(body, OFFER_LIMIT)).await;
    let bytes = read.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the offer did not arrive within 10 s"))?;
    let text = String::from_utf8(bytes.map_err(|_| OfferError::TooLarge)?.into());
    Ok(text.map_err(|_| OfferError::Malformed("it is not UTF-8 text".into()))?)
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
