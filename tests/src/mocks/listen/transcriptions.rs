//! OpenAI's transcription endpoint. Each file gets the script's sentences from the first, and is a use of its faults.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::ear::Ear;
use super::{Fields, is_unknown, scripted_refusal, value};
use crate::mocks::{Fault, State, refusal, wait};

pub(super) async fn create(
    extract::State(state): extract::State<Arc<State>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Bearer").or_else(|| scripted_refusal(&state)) {
        return refusal;
    }
    let Some((fields, rate, samples)) = read_form(&headers, &body) else {
        return state.malformed("a transcription needs a form with a mono WAV file");
    };
    if rate.duration(samples.len()) < Duration::from_millis(100) {
        return state.malformed("a file to transcribe must last 0.1 s");
    }
    if value(&fields, "language").is_some_and(|language| language.len() != 2) {
        return state.malformed("a transcription's language must be in ISO 639-1");
    }
    if value(&fields, "model").is_none_or(is_unknown) {
        return refusal(404, "The model does not exist");
    }
    state.note(|seen| {
        seen.stt_streams.push(fields);
        seen.finalizes += 1;
    });
    let mut answer = json!({"text": Ear::transcribe(&state, rate, &samples)});
    state.typed("openai.types.audio:Transcription", &answer);
    if state.script.lock().unknown_events {
        answer["novelty"] = json!([{"text": 7}]);
    }
    let (fault, delay) = {
        let script = &mut state.script.lock().stt;
        (script.faults.take(), script.final_delay)
    };
    wait(delay).await;
    match fault {
        Some(Fault::Stall) => std::future::pending().await,
        Some(Fault::DropAfter(_)) => {
            let start =
                futures_util::stream::iter([Ok("{\"text\": \"Wh"), Err(std::io::Error::other("scripted drop"))]);
            Body::from_stream(start).into_response()
        }
        Some(Fault::ErrorAfter(_)) => refusal(500, "scripted error"),
        _ => fault.and_then(Fault::rubbish).map_or_else(|| Json(answer).into_response(), String::into_response),
    }
}

/// RFC 7578.
fn read_form(headers: &HeaderMap, body: &[u8]) -> Option<(Fields, SampleRate, Vec<i16>)> {
    let boundary = headers.get("content-type")?.to_str().ok()?.strip_prefix("multipart/form-data; boundary=")?;
    let (mut rest, between) = (body.strip_prefix(format!("--{boundary}").as_bytes())?, format!("\r\n--{boundary}"));
    let (mut fields, mut file) = (Fields::new(), None);
    while !rest.starts_with(b"--") {
        let (part, after) = split(rest, &between)?;
        let (head, content) = split(part, "\r\n\r\n")?;
        let head = str::from_utf8(head).ok()?;
        match head.strip_prefix("\r\nContent-Disposition: form-data; name=\"")?.split('"').next()? {
            "file" if head.contains(".wav\"") => file = hound::WavReader::new(content).ok(),
            name => fields.push((name.into(), str::from_utf8(content).ok()?.into())),
        }
        rest = after;
    }
    let file = file.filter(|file| file.spec().channels == 1)?;
    let rate = SampleRate::new(file.spec().sample_rate)?;
    Some((fields, rate, file.into_samples().collect::<Result<_, _>>().ok()?))
}

fn split<'a>(bytes: &'a [u8], at: &str) -> Option<(&'a [u8], &'a [u8])> {
    let index = bytes.windows(at.len()).position(|window| window == at.as_bytes())?;
    Some((&bytes[..index], &bytes[index + at.len()..]))
}
