//! Cartesia Sonic: one socket for a call, shared by its replies.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use futures_util::future::select_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::Message;

use super::cartesia_reply::Reply;
use super::service::{Service, Vendor};
use super::socket::Socket;
use crate::{Endpoint, FailureKind, Job, Provider, ProviderError, ProviderInfo, Tts, TtsSession, Utterance};

const VENDOR: Vendor = Vendor {
    name: "cartesia",
    url: "wss://api.cartesia.ai/tts/websocket",
    model: "sonic-3.5",
    auth_scheme: "Bearer",
    headers: &[("cartesia-version", "2026-08-14")],
};
/// The voice in the examples of Cartesia's SDK.
const VOICE: &str = "e07c00bc-4134-4eae-9ea4-1a55fb45746b";
/// Keeps the path through NATs and proxies open.
const PING: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Replies that the session's task has yet to take up. One more fails.
const REPLY_QUEUE: usize = 256;

/// Text to speech by Cartesia's WebSocket API.
pub struct Cartesia {
    service: Arc<Service>,
    voice: String,
    language: Option<String>,
}

impl Cartesia {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self {
            service: Arc::new(Service::new(&VENDOR, &endpoint)?),
            voice: endpoint.voice.unwrap_or_else(|| VOICE.into()),
            // The accent comes with the voice.
            language: endpoint.language.as_deref().and_then(|tag| tag.split('-').next()).map(str::to_lowercase),
        })
    }
}

#[async_trait::async_trait]
impl Provider for Cartesia {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Socket::open(&self.service, &self.service.url).await?.close().await;
        Ok(())
    }
}

impl Tts for Cartesia {
    fn session(&self, rate: SampleRate) -> Box<dyn TtsSession> {
        let mut settings = json!({
            "model_id": self.service.info.model,
            // Older versions of the API require `mode`, and newer ones allow it.
            "voice": {"mode": "id", "id": self.voice},
            "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": rate.hz()},
            "max_buffer_delay_ms": 0,
        });
        if let Some(language) = &self.language {
            settings["language"] = language.as_str().into();
        }
        let (replies, arrivals) = mpsc::channel(REPLY_QUEUE);
        let connection = Connection {
            service: self.service.clone(),
            settings: self.service.body_with(settings),
            socket: None,
            replies: Vec::new(),
            wake_at: Instant::now(),
            retry: Duration::ZERO,
            opened_at: Instant::now(),
        };
        tokio::spawn(connection.run(arrivals));
        Box::new(Session { service: self.service.clone(), replies })
    }
}

struct Session {
    service: Arc<Service>,
    replies: mpsc::Sender<Reply>,
}

impl TtsSession for Session {
    fn speak(&self, _job: Job) -> Utterance {
        let (reply, utterance) = Reply::new(self.service.clone());
        if let Err(refused) = self.replies.try_send(reply) {
            refused.into_inner().fail(self.service.error(FailureKind::Unavailable, "too many replies are waiting"));
        }
        utterance
    }
}

struct Connection {
    service: Arc<Service>,
    /// The fields that are the same in every request.
    settings: Value,
    socket: Option<Socket>,
    replies: Vec<Reply>,
    /// When to ping, or with no socket, to open one although nothing waits for it.
    wake_at: Instant,
    retry: Duration,
    opened_at: Instant,
}

impl Connection {
    /// Runs until the session is dropped and its last reply is over.
    async fn run(mut self, mut arrivals: mpsc::Receiver<Reply>) {
        let mut session_open = true;
        while session_open || !self.replies.is_empty() {
            tokio::select! {
                reply = arrivals.recv(), if session_open => match reply {
                    Some(reply) => self.replies.push(reply),
                    None => session_open = false,
                },
                () = any_input(&mut self.replies) => {}
                message = receive(&mut self.socket) => match message {
                    Ok(message) => self.route(&message),
                    Err(error) => self.lose(&error),
                },
                () = sleep_until(self.wake_at) => match self.socket {
                    Some(_) => self.send(vec![Message::Ping(Default::default())]).await,
                    None => self.open().await,
                },
            }
            self.send_requests().await;
        }
        if let Some(socket) = self.socket {
            socket.close().await;
        }
    }

    async fn send_requests(&mut self) {
        // A failed write leaves replies to be sent again, each of them once at most.
        loop {
            if self.socket.is_none() && self.replies.iter().any(Reply::is_waiting) {
                self.open().await;
            }
            let requests: Vec<_> = self.replies.iter_mut().flat_map(|reply| reply.requests(&self.settings)).collect();
            self.replies.retain(|reply| !reply.is_over());
            if requests.is_empty() {
                return;
            }
            self.send(requests.iter().map(|request| Message::text(request.to_string())).collect()).await;
        }
    }

    async fn open(&mut self) {
        match Socket::open(&self.service, &self.service.url).await {
            Ok(socket) => {
                (self.socket, self.opened_at, self.wake_at) = (Some(socket), Instant::now(), Instant::now() + PING)
            }
            Err(error) => {
                self.fail_waiting(&error);
                self.retry = if error.kind == FailureKind::Refused { LAST_RETRY } else { self.retry };
                self.back_off();
            }
        }
    }

    async fn send(&mut self, messages: Vec<Message>) {
        let Some(socket) = &mut self.socket else { return };
        match socket.send(messages).await {
            Ok(()) => self.wake_at = Instant::now() + PING,
            Err(error) => self.lose(&error),
        }
    }

    fn route(&mut self, message: &Value) {
        match message["context_id"].as_str().filter(|id| !id.is_empty()) {
            // A cancelled context goes on sending for a while, and no reply claims it.
            Some(id) => self.replies.iter_mut().filter(|reply| reply.owns(id)).for_each(|reply| reply.hear(message)),
            None if message["type"] == "error" => self.fail_waiting(&self.service.reported(message)),
            None => {}
        }
    }

    fn fail_waiting(&mut self, error: &ProviderError) {
        self.replies.iter_mut().filter(|reply| reply.is_waiting()).for_each(|reply| reply.fail(error.clone()));
    }

    fn lose(&mut self, error: &ProviderError) {
        self.socket = None;
        self.replies.iter_mut().for_each(|reply| reply.lose_socket(error));
        if self.opened_at.elapsed() > LAST_RETRY {
            self.retry = Duration::ZERO;
        }
        self.back_off();
    }

    fn back_off(&mut self) {
        // Jitter keeps a node's calls from all returning at once.
        self.wake_at = Instant::now() + self.retry.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.retry = (self.retry * 2).clamp(FIRST_RETRY, LAST_RETRY);
    }
}

async fn any_input(replies: &mut [Reply]) {
    if replies.is_empty() {
        return pending().await;
    }
    select_all(replies.iter_mut().map(|reply| Box::pin(reply.take_input()))).await;
}

async fn receive(socket: &mut Option<Socket>) -> Result<Value, ProviderError> {
    match socket {
        Some(socket) => socket.receive().await,
        None => pending().await,
    }
}
