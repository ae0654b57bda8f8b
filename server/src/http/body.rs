//! Requests' bodies, read within a time and a size.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use serde::de::DeserializeOwned;

use super::{Problem, json};

const PATIENCE: Duration = Duration::from_secs(10);
const JSON_KIB: usize = 64;

/// A JSON object. No body, or null, reads as an empty one.
pub(super) struct JsonBody<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // No web page can send this type to another site without asking first.
        let is_json = has_type(request.headers(), "application/json");
        let bytes = read(request.into_body(), JSON_KIB).await?;
        if !is_json && !bytes.is_empty() {
            let cause = "send the body with `Content-Type: application/json`";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
        }
        json::parse(if bytes.is_empty() || bytes == "null" { b"{}" } else { &bytes })
            .map(Self)
            .map_err(Problem::bad_request)
    }
}

pub(super) fn has_type(headers: &HeaderMap, wanted: &str) -> bool {
    let given = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    given.is_some_and(|given| given.trim().eq_ignore_ascii_case(wanted))
}

pub(super) async fn read(body: Body, most_kib: usize) -> Result<Bytes, Problem> {
    let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 10 s");
    let large = |_| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body may be {most_kib} KiB at most"));
    tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, most_kib * 1024)).await.map_err(late)?.map_err(large)
}
