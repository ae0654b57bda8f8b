//! Cartesia's WebSocket API.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use antiphon_audio::SampleRate;
use axum::extract::{self, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::{Outbox, Voice, accept, note_text, offered};
use crate::mocks::{State, Vendors};

/// The contexts that a paid plan may have open at once.
const MOST_CONTEXTS: usize = 15;

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Bearer") {
        return refusal;
    }
    if !headers.contains_key("cartesia-version") {
        return state.malformed("speak needs a Cartesia-Version header");
    }
    accept(state, upgrade, |outbox| {
        let mut session = Session { outbox, inboxes: HashMap::new(), tasks: JoinSet::new() };
        move |request| session.take(request)
    })
}

struct Session {
    outbox: Outbox,
    inboxes: HashMap<String, Inbox>,
    tasks: JoinSet<()>,
}

/// What the socket keeps of a context.
struct Inbox {
    requests: mpsc::Sender<(Instant, Value)>,
    cancelled: Arc<AtomicBool>,
    first: Value,
}

impl Session {
    fn take(&mut self, request: Value) {
        let state = self.outbox.state.clone();
        state.typed("cartesia.types:WebsocketClientEvent", &request);
        let id = request["context_id"].as_str().unwrap_or_default().to_owned();
        let context = Context { outbox: self.outbox.clone(), id: id.clone() };
        if request["cancel"] == true {
            state.note(|seen| seen.tts_cancels += 1);
            self.inboxes.get(&id).inspect(|inbox| inbox.cancelled.store(true, Ordering::Relaxed));
            return;
        }
        let rate = match self.check(&id, &request) {
            Ok(rate) => rate,
            Err((status, complaint)) => {
                state.malformed(complaint);
                return context.error(status, complaint);
            }
        };
        note_text(&state, request["transcript"].as_str().unwrap_or_default());
        let inbox = self.inboxes.entry(id).or_insert_with(|| {
            let ((requests, queue), cancelled) = (mpsc::channel(1_024), Arc::new(AtomicBool::new(false)));
            self.tasks.spawn(context.clone().run(Voice::new(&state, rate, &request), queue, cancelled.clone()));
            Inbox { requests, cancelled, first: request.clone() }
        });
        if inbox.requests.try_send((Instant::now(), request)).is_err() {
            context.error(400, "the context has expired");
        }
    }

    fn check(&self, id: &str, request: &Value) -> Result<SampleRate, (u16, &'static str)> {
        let (format, first) = (&request["output_format"], self.inboxes.get(id).map(|inbox| &inbox.first));
        let needed = [&request["model_id"], &request["context_id"], &request["transcript"], &request["voice"]["id"]];
        let is_active = |inbox: &&Inbox| !inbox.requests.is_closed() && !inbox.cancelled.load(Ordering::Relaxed);
        let fixed = ["model_id", "voice", "output_format", "language"];
        if needed.iter().any(|value| !value.is_string()) {
            Err((400, "speak needs a model_id, a context_id, a transcript and a voice"))
        } else if request["model_id"].as_str().is_some_and(|model| model.starts_with(Vendors::NO_SUCH)) {
            Err((404, "no such model"))
        } else if first.is_some_and(|first| fixed.iter().any(|key| first[key] != request[key])) {
            Err((400, "a context's settings must not change"))
        } else if first.is_none() && self.inboxes.values().filter(is_active).count() >= MOST_CONTEXTS {
            Err((429, "too many contexts are active"))
        } else {
            let rate = offered(&[8_000, 16_000, 22_050, 24_000, 44_100, 48_000], &format["sample_rate"].to_string());
            let raw = format["container"] == "raw" && format["encoding"] == "pcm_s16le";
            rate.filter(|_| raw).ok_or((400, "speak needs raw pcm_s16le at a listed rate"))
        }
    }
}

#[derive(Clone)]
struct Context {
    outbox: Outbox,
    id: String,
}

impl Context {
    async fn run(self, mut voice: Voice, mut queue: mpsc::Receiver<(Instant, Value)>, cancelled: Arc<AtomicBool>) {
        let mut flushes = 0;
        let mut next = queue.recv().await;
        while let Some((arrived, request)) = next {
            let script = self.outbox.state.script.lock().tts.clone();
            let words: Vec<_> = request["transcript"].as_str().unwrap_or_default().split_whitespace().collect();
            if script.expires_in_flight && voice.words > 0 && !words.is_empty() {
                break;
            }
            // As at Cartesia, a cancel stops only the phrases that have not begun.
            if cancelled.load(Ordering::Relaxed) {
                return;
            }
            for (place, word) in words.iter().enumerate() {
                let start = voice.seconds();
                let chunks = match voice.word(place, arrived).await {
                    Ok(chunks) => chunks,
                    Err(strike) => return self.outbox.strike(strike, |status| self.error(status, "scripted error")),
                };
                for chunk in chunks {
                    self.send("chunk", json!({"data": BASE64_STANDARD.encode(chunk), "step_time": 1.0}));
                }
                if request["add_timestamps"] == true {
                    let times = json!({"words": [word], "start": [start], "end": [voice.seconds()]});
                    self.send("timestamps", json!({"word_timestamps": times}));
                }
            }
            for _ in 0..usize::from(request["flush"] == true) * (1 + usize::from(script.unasked_flushes)) {
                flushes += 1;
                self.send("flush_done", json!({"flush_done": true, "flush_id": flushes}));
            }
            if request["continue"] != true {
                break;
            }
            next = timeout(script.context_life, queue.recv()).await.ok().flatten();
        }
        self.send("done", json!({"done": true}));
    }

    fn error(&self, status: u16, message: &str) {
        self.send("error", json!({"status_code": status, "done": true, "title": "Error", "message": message}));
    }

    fn send(&self, kind: &str, fields: Value) {
        let mut message = json!({"type": kind, "context_id": self.id, "status_code": 206, "done": false});
        fields.as_object().into_iter().flatten().for_each(|(name, value)| message[name] = value.clone());
        self.outbox.typed("cartesia.types:WebsocketResponse", &message);
    }
}
