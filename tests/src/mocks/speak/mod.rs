//! Synthesisers. One voice sounds and fails by the script; a file for each vendor puts that on the wire.

mod aura;
mod cartesia;
mod elevenlabs;
mod openai;

use std::f64::consts::TAU;
use std::sync::Arc;

use antiphon_audio::SampleRate;
use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{CloseFrame, Message, WebSocket};
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{Fault, State, refusal, wait};

const AMPLITUDE: f64 = 8_000.0;

pub(super) fn routes() -> Router<Arc<State>> {
    Router::new()
        .route("/tts/websocket", get(cartesia::upgrade))
        .route("/v1/text-to-speech/{voice}/multi-stream-input", get(elevenlabs::upgrade))
        .route("/v1/speak", get(aura::upgrade))
        .route("/v1/audio/speech", post(openai::speak))
}

/// Accepts a socket, and gives each of its requests to what `session` makes.
fn accept<S: FnMut(Value) + Send + 'static>(
    state: Arc<State>,
    upgrade: WebSocketUpgrade,
    session: impl FnOnce(Outbox) -> S + Send + 'static,
) -> Response {
    if let Some(status) = state.script.lock().tts.faults.take_refusal() {
        return refusal(status, "scripted refusal");
    }
    upgrade.on_upgrade(move |socket| async move {
        state.note(|seen| {
            seen.tts_connections += 1;
            seen.open_sockets += 1;
        });
        let (messages, outgoing) = mpsc::unbounded_channel();
        let take = session(Outbox { state: state.clone(), messages });
        tokio::select! {
            () = state.cut.notified() => {}
            _ = serve(socket, outgoing, take) => {}
        }
        state.note(|seen| seen.open_sockets -= 1);
    })
}

/// Returns when the connection is to be cut.
async fn serve(
    mut socket: WebSocket,
    mut outgoing: mpsc::UnboundedReceiver<Option<Message>>,
    mut take: impl FnMut(Value),
) -> Option<()> {
    loop {
        tokio::select! {
            message = outgoing.recv() => socket.send(message??).await.ok()?,
            message = socket.recv() => if let Message::Text(text) = message?.ok()? {
                take(serde_json::from_str(&text).unwrap_or_default());
            },
        }
    }
}

#[derive(Clone)]
struct Outbox {
    state: Arc<State>,
    /// `None` cuts the connection.
    messages: mpsc::UnboundedSender<Option<Message>>,
}

impl Outbox {
    fn send(&self, message: Message) {
        let _ = self.messages.send(Some(message));
    }

    /// Sends a message for which the SDK has no type.
    fn untyped(&self, message: &Value) {
        self.send(Message::text(message.to_string()));
    }

    fn typed(&self, sdk_type: &str, message: &Value) {
        self.state.typed(sdk_type, message);
        if self.state.script.lock().unknown_events {
            self.untyped(&json!({"type": "novelty", "context_id": message["context_id"], "x": [1]}));
        }
        self.untyped(message);
    }

    fn close(&self, code: u16, reason: &str) {
        self.send(Message::Close(Some(CloseFrame { code, reason: reason.into() })));
    }

    /// Carries a fault out. `error` sends the vendor's form of an error.
    fn strike(&self, strike: Strike, error: impl FnOnce(u16)) {
        match strike {
            Strike::Cut => drop(self.messages.send(None)),
            Strike::Error(status) => error(status),
            Strike::Rubbish(text) => self.send(Message::text(text)),
        }
    }
}

enum Strike {
    Cut,
    Error(u16),
    Rubbish(String),
}

/// An unbroken tone, for one context.
struct Voice {
    state: Arc<State>,
    rate: SampleRate,
    fault: Option<Fault>,
    samples: usize,
    words: usize,
}

impl Voice {
    /// `request` is the one that opened the context.
    fn new(state: &Arc<State>, rate: SampleRate, request: &Value) -> Self {
        let fault = state.script.lock().tts.faults.take();
        state.note(|seen| {
            seen.tts_contexts.push(request.clone());
            seen.tts_rates.push(rate.hz());
        });
        Self { state: state.clone(), rate, fault, samples: 0, words: 0 }
    }

    /// The chunks of the next word, in their time. It is at `place` in a phrase that `arrived` then.
    async fn word(&mut self, place: usize, arrived: Instant) -> Result<Vec<Vec<u8>>, Strike> {
        let script = self.state.script.lock().tts.clone();
        wait(if place == 0 { script.first_audio_delay.saturating_sub(arrived.elapsed()) } else { script.chunk_delay })
            .await;
        match self.fault {
            Some(Fault::Stall) => std::future::pending().await,
            Some(Fault::DropAfter(count)) if self.words >= count => return Err(Strike::Cut),
            Some(Fault::ErrorAfter(count)) if self.words >= count => return Err(Strike::Error(500)),
            Some(Fault::Refuse(status)) => return Err(Strike::Error(status)),
            fault => fault.and_then(Fault::rubbish).map_or(Ok(()), |text| Err(Strike::Rubbish(text)))?,
        }
        let (step, start) = (TAU * f64::from(script.pitch) / f64::from(self.rate.hz()), self.samples);
        (self.samples, self.words) = (start + self.rate.samples(script.word_length), self.words + 1);
        let sample = |at: usize| ((AMPLITUDE * (step * at as f64).sin()) as i16).to_le_bytes();
        let mut head: Vec<_> = (start..self.samples).flat_map(sample).collect();
        let tail = head.split_off(if script.odd_chunks { head.len().min(33) } else { 0 });
        Ok([head, tail].into_iter().filter(|part| !part.is_empty()).collect())
    }

    fn seconds(&self) -> f64 {
        self.rate.duration(self.samples).as_secs_f64()
    }
}

fn note_text(state: &State, text: &str) {
    state.note(|seen| seen.tts_texts.extend(Some(text.trim().to_owned()).filter(|text| !text.is_empty())));
}

fn offered(rates: &[u32], asked: &str) -> Option<SampleRate> {
    asked.parse().ok().filter(|hz| rates.contains(hz)).and_then(SampleRate::new)
}
