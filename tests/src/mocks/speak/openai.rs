//! OpenAI's speech endpoint.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Json, extract};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::Instant;

use super::{Voice, note_text};
use crate::mocks::{Fault, State, Vendors, refusal, wait};

const LONGEST_TEXT: usize = 4_096;
/// Unlike OpenAI's own, so that a client must read the header.
const WAV_RATE: u32 = 32_000;

pub(super) async fn speak(
    extract::State(state): extract::State<Arc<State>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Bearer") {
        return refusal;
    }
    state.typed("openai.types.audio:SpeechCreateParams", &request);
    let text = request["input"].as_str().unwrap_or_default();
    if text.is_empty() || text.chars().count() > LONGEST_TEXT || !request["voice"].is_string() {
        return state.malformed("speech needs a voice, and an input of 1 to 4,096 characters");
    } else if request["model"].as_str().is_none_or(|model| model.starts_with(Vendors::NO_SUCH)) {
        return state.malformed("no such model");
    }
    note_text(&state, text);
    let (kind, hz, header) = match request["response_format"].as_str() {
        Some("pcm") => ("audio/pcm", 24_000, Vec::new()),
        Some("wav") => ("audio/wav", WAV_RATE, wav_header()),
        _ => return ([("content-type", "audio/mpeg")], "ID3").into_response(),
    };
    let voice = Voice::new(&state, SampleRate::new(hz).expect("a rate"), &request);
    if let Some(Fault::Refuse(status)) = voice.fault {
        return refusal(status, "scripted refusal");
    } else if let Some(rubbish) = voice.fault.and_then(Fault::rubbish) {
        return ([("content-type", "text/html")], rubbish).into_response();
    }
    let (words, arrived) = (text.split_whitespace().count(), Instant::now());
    let audio = stream::unfold(voice, move |mut voice| async move {
        let place = Some(voice.words).filter(|place| *place < words)?;
        let chunks: Vec<_> = match voice.word(place, arrived).await {
            Ok(chunks) => chunks.into_iter().map(Ok).collect(),
            Err(_) => {
                // This lets what is written leave before the connection is cut.
                wait(Duration::from_millis(5)).await;
                vec![Err("scripted drop")]
            }
        };
        Some((stream::iter(chunks), voice))
    });
    let header: Vec<_> = header.chunks(7).map(|piece| Ok(piece.to_vec())).collect();
    ([("content-type", kind)], Body::from_stream(stream::iter(header).chain(audio.flatten()))).into_response()
}

fn wav_header() -> Vec<u8> {
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: WAV_RATE,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    spec.into_header_for_infinite_file()
}
