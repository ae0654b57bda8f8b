//! What the WebSocket mocks share: messages that leave when they are due, and the scripted faults.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{Message, WebSocket};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::mocks::{Fault, State};

/// The client did what the vendor would close the stream for.
pub(super) type Complaint = &'static str;

pub(super) trait Protocol: Send + 'static {
    /// How long the vendor lets a client send nothing.
    const IDLE_LIMIT: Duration = Duration::from_secs(3_600);

    /// The SDK's type for a message of the server's.
    fn server_type(message: &Value) -> Option<&'static str>;

    fn greet(&mut self, _out: &mut Outbox) {}

    fn on_audio(&mut self, state: &State, bytes: &[u8], out: &mut Outbox) -> Result<(), Complaint>;

    fn on_command(&mut self, state: &State, command: Value, out: &mut Outbox) -> Result<(), Complaint>;

    /// How the vendor reports a fault of its own.
    fn error(&mut self) -> Value;
}

/// What a message is to the faults, and to those who would take it back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// No fault touches it.
    Notice,
    Interim,
    Final,
    /// Part of a model's response.
    Output,
}

#[derive(Default)]
pub(super) struct Outbox {
    queue: Vec<(Instant, Kind, Value)>,
    /// For transcripts and for responses: the fault, and the count of messages since it was drawn.
    faults: [Option<(Option<Fault>, usize)>; 2],
    is_closing: bool,
}

impl Outbox {
    /// An interim never overtakes a final, and is dropped when a final overtakes it.
    pub fn send(&mut self, kind: Kind, delay: Duration, message: Value) {
        let mut due = Instant::now() + delay;
        if kind == Kind::Final {
            self.queue.retain(|&(other, kind, _)| other <= due || kind != Kind::Interim);
        }
        if matches!(kind, Kind::Interim | Kind::Final) {
            due = self.queue.iter().filter(|(_, kind, _)| *kind == Kind::Final).map(|it| it.0).fold(due, Instant::max);
        }
        self.queue.insert(self.queue.partition_point(|(other, ..)| *other <= due), (due, kind, message));
    }

    pub fn notice(&mut self, message: Value) {
        self.send(Kind::Notice, Duration::ZERO, message);
    }

    /// Closes the stream, once what is due has left.
    pub fn close(&mut self) {
        self.is_closing = true;
    }

    /// A stream counts as a use of the recogniser when it first sends audio.
    pub fn draw_stt_fault(&mut self, state: &State) {
        self.faults[0].get_or_insert_with(|| (state.script.lock().stt.faults.take(), 0));
    }

    pub fn begin_output(&mut self, fault: Option<Fault>) {
        self.faults[1] = Some((fault, 0));
    }

    pub fn has_output(&self) -> bool {
        self.queue.iter().any(|(_, kind, _)| *kind == Kind::Output)
    }

    pub fn take_back_output(&mut self) {
        self.queue.retain(|(_, kind, _)| *kind != Kind::Output);
    }
}

pub(super) fn accept(
    state: Arc<State>,
    upgrade: WebSocketUpgrade,
    query: Vec<(String, String)>,
    protocol: impl Protocol,
) -> Response {
    upgrade.on_upgrade(move |socket| async move {
        let cut = state.cut.notified();
        state.note(|seen| {
            seen.stt_streams.push(query);
            seen.open_sockets += 1;
        });
        tokio::select! {
            () = cut => {}
            _ = serve(&state, socket, protocol) => {}
        }
        state.note(|seen| seen.open_sockets -= 1);
    })
}

/// Returns when the connection is to be cut.
async fn serve<P: Protocol>(state: &State, mut socket: WebSocket, mut protocol: P) -> Option<()> {
    let (mut out, mut idle_at) = (Outbox::default(), Instant::now() + P::IDLE_LIMIT);
    protocol.greet(&mut out);
    loop {
        while out.queue.first().is_some_and(|(due, ..)| *due <= Instant::now()) {
            let (_, kind, mut message) = out.queue.remove(0);
            let mut rubbish = None;
            if let Some((fault, sent)) =
                out.faults[usize::from(kind == Kind::Output)].as_mut().filter(|_| kind != Kind::Notice)
            {
                match *fault {
                    Some(Fault::Stall) => continue,
                    Some(Fault::DropAfter(count)) if *sent >= count => return None,
                    Some(Fault::Refuse(_)) => return None,
                    Some(Fault::ErrorAfter(count)) if *sent >= count => message = protocol.error(),
                    _ => rubbish = fault.and_then(Fault::rubbish),
                }
                *sent += 1;
            }
            if state.script.lock().unknown_events {
                socket.send(Message::text(json!({"type": "Novelty", "transcript": 7}).to_string())).await.ok()?;
            }
            P::server_type(&message).inspect(|name| state.typed(name, &message));
            socket.send(Message::text(rubbish.unwrap_or_else(|| message.to_string()))).await.ok()?;
        }
        if out.is_closing {
            return socket.send(Message::Close(None)).await.ok();
        }
        let message = tokio::select! {
            message = socket.recv() => message?.ok()?,
            () = sleep_until(out.queue.first().map_or(idle_at, |(due, ..)| *due)) => {
                if Instant::now() >= idle_at {
                    return None;
                }
                continue;
            }
        };
        idle_at = Instant::now() + P::IDLE_LIMIT;
        let outcome = match message {
            Message::Binary(bytes) if bytes.is_empty() || !bytes.len().is_multiple_of(2) => {
                Err("a recogniser was sent audio that is empty or ends inside a sample")
            }
            Message::Binary(bytes) => {
                out.draw_stt_fault(state);
                protocol.on_audio(state, &bytes, &mut out)
            }
            Message::Text(text) => {
                protocol.on_command(state, serde_json::from_str(&text).unwrap_or_default(), &mut out)
            }
            _ => Ok(()),
        };
        outcome.inspect_err(|complaint| state.note(|seen| seen.complaints.push((*complaint).into()))).ok()?;
    }
}
