//! Twilio's end of a media stream: it sends the caller's sound, and plays what it is sent, both in real time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use antiphon_audio::{FRAME, g711};
use antiphon_tests::harness::Sound;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::desk::{ms, text};

enum Queued {
    Sound(Vec<u8>),
    Mark(String),
}

#[derive(Default)]
pub struct State {
    saying: VecDeque<i16>,
    queue: VecDeque<Queued>,
    pub played: Vec<i16>,
    pub marks_sent: usize,
    pub clears: usize,
    /// While it is set, nothing is played, so no mark is echoed.
    pub stalled: bool,
    pub closed: bool,
}

/// Dropping it cuts the connection.
pub struct Stream {
    pub state: Arc<Mutex<State>>,
    outbox: mpsc::UnboundedSender<Message>,
    sid: String,
}

impl Stream {
    pub fn start(socket: WebSocketStream<TcpStream>, start: Value) -> Self {
        let (outbox, to_send) = mpsc::unbounded_channel();
        let stream = Self { state: Arc::default(), outbox, sid: text(&start["streamSid"]).into() };
        stream.send_text(&json!({"event": "connected", "protocol": "Call", "version": "1.0.0"}).to_string());
        stream.send("start", start);
        tokio::spawn(carry(socket, stream.sid.clone(), stream.state.clone(), to_send));
        stream
    }

    pub fn send(&self, event: &str, body: Value) {
        let _ = self.outbox.send(message(&self.sid, event, body));
    }

    pub fn send_text(&self, text: &str) {
        let _ = self.outbox.send(Message::text(text));
    }

    pub fn say(&self, samples: &[i16]) {
        self.state.lock().saying.extend(samples);
    }

    pub fn press(&self, digit: &str) {
        self.send("dtmf", json!({"track": "inbound_track", "digit": digit}));
    }

    pub async fn stop(&self) {
        self.send("stop", json!({}));
        self.until(|state| state.closed).await;
    }

    pub fn played(&self) -> Sound {
        Sound(self.state.lock().played.clone())
    }

    pub async fn until(&self, condition: impl Fn(&State) -> bool) {
        let began = Instant::now();
        while !condition(&self.state.lock()) {
            assert!(began.elapsed() < ms(60_000), "the stream never came to what was expected");
            tokio::time::sleep(FRAME).await;
        }
    }
}

impl State {
    pub fn has_played(&self, clips: usize) -> bool {
        self.marks_sent >= clips && self.queue.is_empty()
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// The marks that are reached in the next 20 ms.
    fn play(&mut self) -> Vec<String> {
        if !self.stalled
            && let Some(Queued::Sound(sound)) = self.queue.pop_front_if(|next| matches!(next, Queued::Sound(_)))
        {
            self.played.extend(sound.into_iter().map(g711::from_mu_law));
        }
        let reached = |next: &mut Queued| !self.stalled && matches!(next, Queued::Mark(_));
        std::iter::from_fn(|| self.queue.pop_front_if(reached)).filter_map(Queued::mark).collect()
    }

    /// The marks that it makes Twilio echo.
    fn take(&mut self, message: &Value) -> Vec<String> {
        match text(&message["event"]) {
            "media" => {
                self.queue.push_back(Queued::Sound(STANDARD.decode(text(&message["media"]["payload"])).unwrap()))
            }
            "mark" => {
                self.marks_sent += 1;
                self.queue.push_back(Queued::Mark(text(&message["mark"]["name"]).into()));
            }
            "clear" => {
                self.clears += 1;
                return self.queue.drain(..).filter_map(Queued::mark).collect();
            }
            other => panic!("Twilio takes no `{other}`"),
        }
        Vec::new()
    }
}

impl Queued {
    fn mark(self) -> Option<String> {
        if let Self::Mark(name) = self { Some(name) } else { None }
    }
}

fn message(sid: &str, event: &str, body: Value) -> Message {
    Message::text(json!({"event": event, "sequenceNumber": "1", "streamSid": sid, event: body}).to_string())
}

async fn carry(
    mut socket: WebSocketStream<TcpStream>,
    sid: String,
    state: Arc<Mutex<State>>,
    mut to_send: mpsc::UnboundedReceiver<Message>,
) {
    let (mut ticks, mut chunk) = (tokio::time::interval(FRAME), 0);
    loop {
        let (first, marks) = tokio::select! {
            biased;
            message = to_send.recv() => if message.is_some() { (message, Vec::new()) } else { break },
            received = socket.next() => {
                let Some(Ok(Message::Text(received))) = received else { break };
                let received: Value = serde_json::from_str(&received).unwrap();
                assert_eq!(received["streamSid"], sid);
                (None, state.lock().take(&received))
            }
            _ = ticks.tick() => {
                let mut state = state.lock();
                let sound: Vec<_> = (0..160).map(|_| g711::to_mu_law(state.saying.pop_front().unwrap_or(0))).collect();
                chunk += 1;
                let (payload, at) = (STANDARD.encode(sound), (chunk * 20).to_string());
                let media = json!({"track": "inbound", "chunk": chunk.to_string(), "timestamp": at, "payload": payload});
                (Some(message(&sid, "media", media)), state.play())
            }
        };
        for message in first.into_iter().chain(marks.iter().map(|name| message(&sid, "mark", json!({"name": name})))) {
            let _ = socket.send(message).await;
        }
    }
    state.lock().closed = true;
}
