//! Deepgram's Aura.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use axum::extract::ws::Message;
use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Outbox, Voice, accept, note_text, offered};
use crate::mocks::{State, Vendors};

const MOST_FLUSHES: usize = 20;
const MOST_CHARACTERS: usize = 2_400;
const LONGEST_TEXT: usize = 2_000;

fn sdk_type(name: &str) -> String {
    format!("deepgram.speak.v1.types:SpeakV1{name}")
}

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Token") {
        return refusal;
    }
    let given = |name| query.get(name).map_or("", String::as_str);
    let rate = offered(&[8_000, 16_000, 24_000, 32_000, 48_000], given("sample_rate"));
    let Some(rate) = rate.filter(|_| given("encoding") == "linear16") else {
        return state.malformed("speak needs linear16 at a listed rate");
    };
    if given("model").starts_with(Vendors::NO_SUCH) {
        return state.malformed("no such model");
    }
    accept(state, upgrade, move |outbox| {
        let metadata = json!({"type": "Metadata", "request_id": "1", "model_name": "mock", "model_version": "1", "model_uuid": "1"});
        outbox.typed(&sdk_type("Metadata"), &metadata);
        let (query, turn, tasks) = (json!(query), Arc::default(), JoinSet::new());
        let mut session = Session { outbox, rate, query, text: String::new(), flushes: Vec::new(), turn, tasks };
        move |request| session.take(&request)
    })
}

struct Session {
    outbox: Outbox,
    rate: SampleRate,
    query: Value,
    text: String,
    /// The time and the characters of each.
    flushes: Vec<(Instant, usize)>,
    /// Flushes are voiced in order.
    turn: Arc<tokio::sync::Mutex<()>>,
    tasks: JoinSet<()>,
}

impl Session {
    fn take(&mut self, request: &Value) {
        let (kind, state) = (request["type"].as_str().unwrap_or_default(), self.outbox.state.clone());
        state.typed(&sdk_type(if kind == "Speak" { "Text" } else { kind }), request);
        match kind {
            "Speak" => self.text += request["text"].as_str().unwrap_or_default(),
            "Flush" => self.flush(),
            "Clear" => {
                state.note(|seen| seen.tts_cancels += 1);
                self.text.clear();
                self.tasks.abort_all();
                // Audio that was on its way.
                self.outbox.send(Message::binary(vec![1; 320]));
                self.outbox.typed(&sdk_type("Cleared"), &json!({"type": "Cleared", "sequence_id": self.flushes.len()}));
            }
            "Close" => self.outbox.close(1000, ""),
            _ => drop(state.malformed("speak was sent an unknown command")),
        }
    }

    fn flush(&mut self) {
        let (text, outbox, arrived) = (std::mem::take(&mut self.text), self.outbox.clone(), Instant::now());
        let (sequence, length) = (self.flushes.len(), text.chars().count());
        self.flushes.push((arrived, length));
        let recent = self.flushes.iter().filter(|(at, _)| at.elapsed() < Duration::from_secs(60));
        if length > LONGEST_TEXT || recent.clone().map(|(_, length)| length).sum::<usize>() > MOST_CHARACTERS {
            outbox.state.malformed("too many characters");
            return outbox.close(1008, "DATA-0001");
        } else if recent.count() > MOST_FLUSHES {
            outbox.state.malformed("too many flushes");
            let warning = json!({"type": "Warning", "code": "EXCESSIVE_FLUSH", "description": "too many flushes"});
            return outbox.typed(&sdk_type("Warning"), &warning);
        }
        note_text(&outbox.state, &text);
        let (mut voice, turn) = (Voice::new(&outbox.state, self.rate, &self.query), self.turn.clone());
        self.tasks.spawn(async move {
            let _turn = turn.lock().await;
            for place in 0..text.split_whitespace().count() {
                match voice.word(place, arrived).await {
                    Ok(chunks) => chunks.into_iter().for_each(|chunk| outbox.send(Message::binary(chunk))),
                    Err(strike) => return outbox.strike(strike, |_| outbox.close(1011, "NET-0000")),
                }
            }
            outbox.typed(&sdk_type("Flushed"), &json!({"type": "Flushed", "sequence_id": sequence}));
        });
    }
}
