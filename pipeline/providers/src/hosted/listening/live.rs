//! A WebSocket that takes audio as it is spoken. Each vendor's protocol is a [`Dialect`], which does no I/O.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message;
use url::Url;

use super::uplink::Uplink;
use crate::hosted::service::{NETWORK_TIMEOUT, Service};
use crate::hosted::socket::Socket;
use crate::{ProviderError, SttEvent, SttInput, SttSignal, SttStream, Transcript};

/// Deepgram closes a stream that has been sent nothing for 10 s.
const KEEP_ALIVE: Duration = Duration::from_secs(4);
const MOST_AT_ONCE: usize = 64;

pub(super) trait Dialect: Send + 'static {
    /// The command that ends a stream.
    const GOODBYE: &'static str;
    /// The type of the message that says that a stream is accepted, if the handshake does not.
    const WELCOME: Option<&'static str>;

    fn uplink(&mut self) -> &mut Uplink;

    fn keep_alive(&self) -> Message {
        Message::Ping(Default::default())
    }

    /// No more audio is waiting just now.
    fn on_all_heard(&mut self, _out: &mut Outbox) {}

    /// Is told everything but the audio.
    fn on_input(&mut self, input: SttInput, out: &mut Outbox);

    fn on_message(&mut self, service: &Service, message: Value, out: &mut Outbox) -> Result<(), ProviderError>;

    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn on_deadline(&mut self, _out: &mut Outbox) {}
}

/// What a dialect has for the service, and for the call.
#[derive(Default)]
pub(super) struct Outbox {
    pub messages: Vec<Message>,
    events: Vec<SttEvent>,
    asks_for_a_final: bool,
}

impl Outbox {
    pub fn ask_for_a_final(&mut self, name: &str) {
        self.messages.push(command(name));
        self.asks_for_a_final = true;
    }

    pub fn transcript(&mut self, transcript: Transcript) {
        self.events.push(SttEvent::Transcript(transcript));
    }

    pub fn signal(&mut self, signal: SttSignal) {
        self.events.push(SttEvent::Signal(signal));
    }
}

pub(super) fn command(name: &str) -> Message {
    Message::text(format!(r#"{{"type":"{name}"}}"#))
}

pub(super) fn read<T: DeserializeOwned>(service: &Service, message: Value) -> Result<T, ProviderError> {
    serde_json::from_value(message).map_err(|_| service.garbled("results that we cannot read"))
}

/// Opens and closes a stream, which proves the key, the model and the query.
pub(super) async fn prove<D: Dialect>(service: &Arc<Service>, url: &Url, mut dialect: D) -> Result<(), ProviderError> {
    let mut socket = Socket::open(service, url).await?;
    let welcomed = async {
        while let Some(welcome) = D::WELCOME {
            let message = socket.receive().await?;
            if message["type"] == welcome {
                break;
            }
            dialect.on_message(service, message, &mut Outbox::default())?;
        }
        Ok::<_, ProviderError>(())
    };
    timeout(NETWORK_TIMEOUT, welcomed).await.map_err(|_| service.timed_out())??;
    leave::<D>(socket).await;
    Ok(())
}

pub(super) fn listen(service: &Arc<Service>, url: Url, dialect: impl Dialect) -> SttStream {
    super::spawn(|inputs, reports| stream(service.clone(), url, dialect, inputs, reports))
}

async fn stream<D: Dialect>(
    service: Arc<Service>,
    url: Url,
    mut dialect: D,
    mut inputs: mpsc::Receiver<SttInput>,
    reports: mpsc::Sender<SttEvent>,
) -> Result<(), ProviderError> {
    let mut socket = tokio::select! {
        socket = Socket::open(&service, &url) => socket?,
        () = reports.closed() => return Ok(()),
    };
    let (mut batch, mut out, mut last_sent) = (Vec::new(), Outbox::default(), Instant::now());
    let mut timer = pin!(sleep_until(last_sent));
    loop {
        let deadline = dialect.deadline();
        timer.as_mut().reset(deadline.unwrap_or(last_sent + KEEP_ALIVE));
        tokio::select! {
            // Input first, so that a result is read in the light of every `Settled` sent before it.
            biased;
            count = inputs.recv_many(&mut batch, MOST_AT_ONCE) => {
                if count == 0 {
                    break;
                }
                dialect.uplink().make_room(count);
                for input in batch.drain(..) {
                    match input {
                        SttInput::Audio(frame) => out.messages.extend(dialect.uplink().push(&frame)),
                        other => dialect.on_input(other, &mut out),
                    }
                }
                dialect.on_all_heard(&mut out);
            }
            message = socket.receive() => dialect.on_message(&service, message?, &mut out)?,
            () = reports.closed() => break,
            () = &mut timer => match deadline {
                Some(_) => dialect.on_deadline(&mut out),
                None => out.messages.push(dialect.keep_alive()),
            },
        }
        if !out.messages.is_empty() {
            socket.send(out.messages.drain(..)).await?;
            last_sent = Instant::now();
        }
        if std::mem::take(&mut out.asks_for_a_final) {
            out.signal(SttSignal::FinalizeSent(last_sent.into_std()));
        }
        for event in out.events.drain(..) {
            let _ = reports.send(event).await;
        }
    }
    leave::<D>(socket).await;
    Ok(())
}

async fn leave<D: Dialect>(mut socket: Socket) {
    let _ = socket.send([command(D::GOODBYE)]).await;
    socket.close().await;
}
