//! ElevenLabs' multi-context WebSocket.

use std::collections::HashMap;
use std::sync::Arc;

use antiphon_audio::SampleRate;
use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Outbox, Voice, accept, note_text, offered};
use crate::mocks::{State, Vendors};

const MOST_CONTEXTS: usize = 5;

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let format = query.get("output_format").and_then(|format| format.strip_prefix("pcm_"));
    let Some(rate) = format.and_then(|hz| offered(&[8_000, 16_000, 22_050, 24_000, 44_100], hz)) else {
        return state.malformed("speak needs PCM at a listed rate");
    };
    // The handshake passes whatever the key and the model are.
    let refusal = if headers.get("xi-api-key").is_none_or(|key| key != Vendors::KEY) {
        Some(("invalid_api_key", "Invalid API key"))
    } else {
        query
            .get("model_id")
            .filter(|model| model.starts_with(Vendors::NO_SUCH))
            .map(|_| ("model_not_found", "no such model"))
    };
    accept(state, upgrade, move |outbox| {
        let mut session = Session { outbox, rate, query: json!(query), inboxes: HashMap::new(), tasks: JoinSet::new() };
        move |request| {
            if let Some((code, complaint)) = refusal.or_else(|| session.take(request).err()) {
                session.outbox.state.malformed(complaint);
                session.outbox.untyped(&json!({"error": code, "message": complaint, "code": 1008}));
                session.outbox.close(1008, complaint);
            }
        }
    })
}

struct Session {
    outbox: Outbox,
    rate: SampleRate,
    query: Value,
    inboxes: HashMap<String, mpsc::UnboundedSender<(Instant, Value)>>,
    tasks: JoinSet<()>,
}

impl Session {
    fn take(&mut self, request: Value) -> Result<(), (&'static str, &'static str)> {
        let (state, id) = (&self.outbox.state, request["context_id"].as_str().unwrap_or_default().to_owned());
        // A context holds its place until it is final.
        self.inboxes.retain(|_, inbox| !inbox.is_closed());
        let Some(inbox) = self.inboxes.get(&id) else {
            if request["text"] != " " {
                return Err(("invalid_request", "a context must open with a space"));
            } else if self.inboxes.len() == MOST_CONTEXTS {
                return Err(("max_active_conversations", "at most 5 contexts may be active"));
            }
            state.typed("elevenlabs.types:InitializeConnectionMulti", &request);
            let (inbox, queue) = mpsc::unbounded_channel();
            self.tasks.spawn(run(self.outbox.clone(), id.clone(), Voice::new(state, self.rate, &self.query), queue));
            self.inboxes.insert(id, inbox);
            return Ok(());
        };
        let text = request["text"].as_str();
        state.typed(text.map_or("elevenlabs.types:CloseContext", |_| "elevenlabs.types:SendTextMulti"), &request);
        if !request["voice_settings"].is_null() {
            return Err(("invalid_request", "voice_settings belongs in a context's first message"));
        } else if text.is_some_and(|text| !text.is_empty() && !text.ends_with(' ')) {
            return Err(("invalid_request", "text must end in a space"));
        }
        note_text(state, text.unwrap_or_default());
        let _ = inbox.send((Instant::now(), request));
        Ok(())
    }
}

/// Closing a context does not cancel it.
async fn run(outbox: Outbox, id: String, mut voice: Voice, mut queue: mpsc::UnboundedReceiver<(Instant, Value)>) {
    let mut unflushed = String::new();
    while let Some((arrived, request)) = queue.recv().await {
        if request["close_context"] == true {
            drop(queue);
            return outbox.typed("elevenlabs.types:FinalOutputMulti", &json!({"isFinal": true, "contextId": id}));
        }
        unflushed += request["text"].as_str().unwrap_or_default();
        let text = if request["flush"] == true { std::mem::take(&mut unflushed) } else { String::new() };
        for (place, word) in text.split_whitespace().enumerate() {
            let began = voice.seconds();
            let chunks = match voice.word(place, arrived).await {
                Ok(chunks) => chunks,
                Err(strike) => {
                    let code = |status| if status < 429 { "invalid_request" } else { "system_busy" };
                    outbox.strike(strike, |status| {
                        outbox.untyped(&json!({"error": code(status), "message": "scripted error", "contextId": id}));
                    });
                    // Its `close_context` may still be on the way.
                    while queue.recv().await.is_some_and(|(_, request)| request["close_context"] != true) {}
                    return;
                }
            };
            let mut times = Some(alignment(word, voice.seconds() - began));
            for chunk in chunks {
                let message =
                    json!({"audio": BASE64_STANDARD.encode(chunk), "alignment": times.take(), "contextId": id});
                outbox.typed("elevenlabs.types:AudioOutputMulti", &message);
            }
        }
    }
}

/// The space before a word comes with it, so the word before is not known to be whole until then.
fn alignment(word: &str, seconds: f64) -> Value {
    let each = (seconds * 1e3).round() as usize / word.chars().count();
    let letters = word.chars().enumerate().map(|(index, letter)| (letter, index * each, each));
    let (chars, starts, lengths): (Vec<_>, Vec<_>, Vec<_>) = std::iter::once((' ', 0, 0)).chain(letters).collect();
    json!({"chars": chars, "charStartTimesMs": starts, "charDurationsMs": lengths})
}
