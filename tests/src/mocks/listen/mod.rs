//! The recognisers, and OpenAI Realtime.

mod assemblyai;
mod ear;
mod flux;
mod nova;
mod realtime;
mod realtime_response;
mod socket;
mod transcriptions;

use std::sync::Arc;

use antiphon_audio::SampleRate;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};

use super::{State, Vendors, refusal};

pub(super) fn routes() -> Router<Arc<State>> {
    Router::new()
        .route("/v1/listen", get(nova::upgrade))
        .route("/v2/listen", get(flux::upgrade))
        .route("/v3/ws", get(assemblyai::upgrade))
        .route("/v1/realtime", get(realtime::upgrade))
        .route("/v1/audio/transcriptions", post(transcriptions::create).layer(DefaultBodyLimit::max(25 << 20)))
}

/// A request's query, or the fields of its form.
type Fields = Vec<(String, String)>;

fn value<'a>(fields: &'a Fields, name: &str) -> Option<&'a str> {
    fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn sample_rate(query: &Fields) -> Option<SampleRate> {
    SampleRate::new(value(query, "sample_rate")?.parse().ok()?)
}

fn is_unknown(model: &str) -> bool {
    model.starts_with(Vendors::NO_SUCH)
}

/// The answer to a request that the script refuses.
fn scripted_refusal(state: &State) -> Option<Response> {
    let status = state.script.lock().stt.faults.take_refusal()?;
    Some(refusal(status, "scripted refusal"))
}

/// Deepgram refuses at the handshake.
fn deepgram_refusal(state: &State, headers: &HeaderMap, query: &Fields) -> Option<Response> {
    let unknown = || value(query, "model").is_some_and(is_unknown).then(|| refusal(400, "No such model"));
    state.unauthorized(headers, "Token").or_else(|| scripted_refusal(state)).or_else(unknown)
}
