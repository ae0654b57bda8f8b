//! Cartesia's WebSocket API.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use antiphon_audio::SampleRate;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{self, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::{Fault, State, refusal, wait};

const AMPLITUDE: f64 = 8_000.0;

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Bearer") {
        return refusal;
    }
    if let Some(status) = state.script.lock().tts.faults.take_refusal() {
        return refusal(status, "scripted refusal");
    }
    if !headers.contains_key("cartesia-version") {
        return state.malformed("speak needs a Cartesia-Version header");
    }
    upgrade.on_upgrade(move |socket| async move {
        state.note(|seen| {
            seen.tts_connections += 1;
            seen.open_sockets += 1;
        });
        tokio::select! {
            () = state.cut.notified() => {}
            _ = serve(&state, socket) => {}
        }
        state.note(|seen| seen.open_sockets -= 1);
    })
}

/// What the socket keeps of a context.
struct Inbox {
    requests: mpsc::Sender<(Instant, Value)>,
    cancelled: Arc<AtomicBool>,
    first: Value,
}

/// Returns when the connection is to be cut.
async fn serve(state: &Arc<State>, mut socket: WebSocket) -> Option<()> {
    // `None` cuts the connection. A context waits when this is full.
    let (outbox, mut outgoing) = mpsc::channel::<Option<String>>(64);
    let (mut inboxes, mut tasks) = (HashMap::<String, Inbox>::new(), JoinSet::new());
    loop {
        let request: Value = tokio::select! {
            text = outgoing.recv() => {
                socket.send(Message::text(text??)).await.ok()?;
                continue;
            }
            message = socket.recv() => match message?.ok()? {
                Message::Text(text) => serde_json::from_str(&text).unwrap_or_default(),
                _ => continue,
            },
        };
        let id = request["context_id"].as_str().unwrap_or_default().to_owned();
        if request["cancel"] == true {
            state.note(|seen| seen.tts_cancels += 1);
            inboxes.get(&id).inspect(|inbox| inbox.cancelled.store(true, Ordering::Relaxed));
            continue;
        }
        let rate = match check(&request, inboxes.get(&id).map(|inbox| &inbox.first)) {
            Ok(rate) => rate,
            Err(complaint) => {
                state.malformed(complaint);
                socket.send(Message::text(error(&id, 400, complaint))).await.ok()?;
                continue;
            }
        };
        let text = request["transcript"].as_str().map(str::trim).filter(|text| !text.is_empty());
        state.note(|seen| seen.tts_texts.extend(text.map(String::from)));
        let inbox = inboxes.entry(id.clone()).or_insert_with(|| {
            state.note(|seen| seen.tts_contexts.push(request.clone()));
            let (requests, queue) = mpsc::channel(1_024);
            let cancelled = Arc::new(AtomicBool::new(false));
            let (fault, outbox) = (state.script.lock().tts.faults.take(), outbox.clone());
            let context = Context { state: state.clone(), id: id.clone(), rate, fault, outbox, samples: 0, chunks: 0 };
            tasks.spawn(context.run(queue, cancelled.clone()));
            Inbox { requests, cancelled, first: request.clone() }
        });
        if inbox.requests.try_send((Instant::now(), request)).is_err() {
            socket.send(Message::text(error(&id, 400, "the context has expired"))).await.ok()?;
        }
    }
}

fn check(request: &Value, first: Option<&Value>) -> Result<SampleRate, &'static str> {
    let format = &request["output_format"];
    if [&request["model_id"], &request["context_id"], &request["transcript"], &request["voice"]["id"]]
        .iter()
        .any(|v| !v.is_string())
    {
        return Err("speak needs a model_id, a context_id, a transcript and a voice");
    }
    if first
        .is_some_and(|first| ["model_id", "voice", "output_format", "language"].iter().any(|k| first[k] != request[k]))
    {
        return Err("a context's settings must not change");
    }
    let rate = [8_000, 16_000, 22_050, 24_000, 44_100, 48_000].into_iter().find(|&hz| format["sample_rate"] == hz);
    let raw = format["container"] == "raw" && format["encoding"] == "pcm_s16le";
    rate.filter(|_| raw).and_then(SampleRate::new).ok_or("speak needs raw pcm_s16le at a listed rate")
}

fn error(id: &str, status: u16, message: &str) -> String {
    json!({"type": "error", "context_id": id, "status_code": status, "done": true, "title": "Error", "message": message})
        .to_string()
}

struct Context {
    state: Arc<State>,
    id: String,
    rate: SampleRate,
    fault: Option<Fault>,
    outbox: mpsc::Sender<Option<String>>,
    samples: usize,
    chunks: usize,
}

impl Context {
    async fn run(mut self, mut queue: mpsc::Receiver<(Instant, Value)>, cancelled: Arc<AtomicBool>) -> Option<()> {
        let mut flushes = 0;
        let mut next = queue.recv().await;
        while let Some((arrived, request)) = next {
            let script = self.state.script.lock().tts.clone();
            let words = request["transcript"].as_str()?.split_whitespace().count();
            if script.expires_in_flight && self.chunks > 0 && words > 0 {
                break;
            }
            // As at Cartesia, a cancel stops only the phrases that have not begun.
            if cancelled.load(Ordering::Relaxed) {
                return None;
            }
            for word in 0..words {
                wait(if word == 0 {
                    script.first_audio_delay.saturating_sub(arrived.elapsed())
                } else {
                    script.chunk_delay
                })
                .await;
                self.misbehave().await?;
                let pcm = self.tone(script.pitch, self.rate.samples(script.word_length));
                let (head, tail) = pcm.split_at(if script.odd_chunks { pcm.len().min(33) } else { 0 });
                for part in [head, tail].into_iter().filter(|part| !part.is_empty()) {
                    self.send("chunk", json!({"data": BASE64_STANDARD.encode(part), "step_time": 1.0})).await?;
                }
                self.chunks += 1;
            }
            for _ in 0..usize::from(request["flush"] == true) * (1 + usize::from(script.unasked_flushes)) {
                flushes += 1;
                self.send("flush_done", json!({"flush_done": true, "flush_id": flushes})).await?;
            }
            if request["continue"] != true {
                break;
            }
            next = timeout(script.context_life, queue.recv()).await.ok().flatten();
        }
        self.send("done", json!({})).await
    }

    /// Returns `None` once the fault has struck.
    async fn misbehave(&self) -> Option<()> {
        let last_word = match self.fault {
            Some(Fault::Stall) => std::future::pending().await,
            Some(Fault::DropAfter(count)) if self.chunks >= count => None,
            Some(Fault::ErrorAfter(count)) if self.chunks >= count => Some(error(&self.id, 500, "scripted error")),
            Some(Fault::Refuse(status)) => Some(error(&self.id, status, "scripted refusal")),
            Some(fault @ (Fault::Garbage | Fault::Oversized)) => fault.rubbish(),
            _ => return Some(()),
        };
        let _ = self.outbox.send(last_word).await;
        None
    }

    fn tone(&mut self, pitch: f32, samples: usize) -> Vec<u8> {
        let step = TAU * f64::from(pitch) / f64::from(self.rate.hz());
        let start = self.samples;
        self.samples += samples;
        (start..self.samples).flat_map(|at| ((AMPLITUDE * (step * at as f64).sin()) as i16).to_le_bytes()).collect()
    }

    async fn send(&self, kind: &str, mut message: Value) -> Option<()> {
        message["type"] = kind.into();
        message["context_id"] = self.id.as_str().into();
        message["status_code"] = 206.into();
        message["done"] = (kind == "done").into();
        self.outbox.send(Some(message.to_string())).await.ok()
    }
}
