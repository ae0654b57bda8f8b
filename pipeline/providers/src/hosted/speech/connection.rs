//! One socket for a call, shared by its replies. It is reopened when it closes, and replaced before it wears out.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use futures_util::future::{BoxFuture, select_all};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::Message;
use url::Url;

use super::Transport;
use super::reply::{Reply, fail_waiting};
use crate::hosted::service::Service;
use crate::hosted::socket::{Incoming, Socket};
use crate::{FailureKind, Job, ProviderError, TtsSession, Utterance};

/// Keeps the path through NATs and proxies open.
const PING: Duration = Duration::from_secs(20);
/// A socket that has taken text and sent nothing for this long is half dead.
const DEAF: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Replies that the session's task has yet to take up. One more fails.
const REPLY_QUEUE: usize = 256;

/// What a vendor keeps for one socket. Each socket gets a clone of one that is unused.
pub(super) trait Protocol: Clone + Send + Sync + 'static {
    /// What is to be sent now: cancels, then as many phrases as the vendor's limits allow.
    fn requests(&mut self, replies: &mut [Reply]) -> Vec<Value>;

    fn hear(&mut self, message: Incoming, replies: &mut [Reply]);

    /// The socket is near one of the vendor's limits.
    fn is_worn(&self) -> bool {
        false
    }
}

/// A voice on a WebSocket.
pub(super) struct Sockets<F> {
    pub service: Arc<Service>,
    /// The rates that the vendor offers. A line at another gets 24 kHz, converted.
    pub rates: &'static [u32],
    /// The address and the protocol for a rate.
    pub dial: F,
}

#[async_trait::async_trait]
impl<P: Protocol, F: Fn(SampleRate) -> (Url, P) + Send + Sync> Transport for Sockets<F> {
    async fn reach(&self) -> Result<(), ProviderError> {
        let (url, _) = (self.dial)(SampleRate::WIDE);
        Socket::open(&self.service, &url).await?.close().await;
        Ok(())
    }

    fn session(&self, line: SampleRate) -> Box<dyn TtsSession> {
        let rate = if self.rates.contains(&line.hz()) { line } else { SampleRate::SUPER_WIDE };
        let (url, unused) = (self.dial)(rate);
        let (replies, arrivals) = mpsc::channel(REPLY_QUEUE);
        let connection = Connection {
            service: self.service.clone(),
            url,
            unused,
            link: None,
            opening: None,
            spare: None,
            replies: Vec::new(),
            retry_at: Instant::now(),
            retry: Duration::ZERO,
        };
        tokio::spawn(connection.run(arrivals));
        Box::new(Session { service: self.service.clone(), rate, line, replies })
    }
}

struct Session {
    service: Arc<Service>,
    rate: SampleRate,
    line: SampleRate,
    replies: mpsc::Sender<Reply>,
}

impl TtsSession for Session {
    fn speak(&self, job: Job) -> Utterance {
        let (reply, utterance) = Reply::new(self.service.clone(), job, self.rate, self.line);
        if let Err(refused) = self.replies.try_send(reply) {
            refused.into_inner().fail(self.service.error(FailureKind::Unavailable, "too many replies are waiting"));
        }
        utterance
    }
}

struct Link<P> {
    socket: Socket,
    protocol: P,
    opened_at: Instant,
    ping_at: Instant,
    /// When it counts as half dead, unless it sends something first.
    deaf_at: Option<Instant>,
}

struct Connection<P> {
    service: Arc<Service>,
    url: Url,
    unused: P,
    link: Option<Link<P>>,
    opening: Option<BoxFuture<'static, Result<Socket, ProviderError>>>,
    /// It takes over when no phrase is in flight.
    spare: Option<Socket>,
    replies: Vec<Reply>,
    /// When a socket may be opened although nothing waits for it.
    retry_at: Instant,
    retry: Duration,
}

impl<P: Protocol> Connection<P> {
    /// Runs until the session is dropped and its last reply is over.
    async fn run(mut self, mut arrivals: mpsc::Receiver<Reply>) {
        let mut session_open = true;
        while session_open || !self.replies.is_empty() {
            let wake_at = self.renew();
            tokio::select! {
                reply = arrivals.recv(), if session_open => match reply {
                    Some(reply) => self.replies.push(reply),
                    None => session_open = false,
                },
                () = any_input(&mut self.replies) => {}
                message = or_never(self.link.as_mut().map(|link| link.socket.receive_any())) => self.hear(message),
                socket = or_never(self.opening.as_mut()) => self.opened(socket),
                () = sleep_until(wake_at) => {
                    if self.link.as_ref().is_some_and(|link| link.ping_at <= Instant::now()) {
                        self.send(vec![Message::Ping(Default::default())]).await;
                    }
                }
            }
            self.send_requests().await;
        }
        if let Some(link) = self.link {
            link.socket.close().await;
        }
    }

    /// Begins to open a socket if one is due, and returns when to look again.
    fn renew(&mut self) -> Instant {
        let now = Instant::now();
        let deaf_at = self.link.as_ref().and_then(|link| link.deaf_at);
        let worn = self.link.as_ref().is_none_or(|link| link.protocol.is_worn()) || deaf_at.is_some_and(|at| at <= now);
        if worn && self.opening.is_none() && self.spare.is_none() && (self.is_blocked() || self.retry_at <= now) {
            let (service, url) = (self.service.clone(), self.url.clone());
            self.opening = Some(Box::pin(async move { Socket::open(&service, &url).await }));
        }
        let ping_at = self.link.as_ref().map_or(now + PING, |link| link.ping_at);
        deaf_at.into_iter().chain([self.retry_at]).filter(|at| *at > now).fold(ping_at, Instant::min)
    }

    fn is_busy(&self) -> bool {
        self.replies.iter().any(Reply::is_in_flight)
    }

    /// A phrase waits, and only a new socket can take it.
    fn is_blocked(&self) -> bool {
        !self.is_busy() && self.replies.iter().any(Reply::has_unsent)
    }

    fn opened(&mut self, socket: Result<Socket, ProviderError>) {
        self.opening = None;
        match socket {
            Ok(socket) => self.spare = Some(socket),
            Err(error) => {
                if self.is_blocked() {
                    fail_waiting(&mut self.replies, &error);
                }
                self.retry = if error.kind == FailureKind::Refused { LAST_RETRY } else { self.retry.max(FIRST_RETRY) };
                self.back_off();
            }
        }
    }

    fn hear(&mut self, message: Result<Incoming, ProviderError>) {
        match (message, &mut self.link) {
            (Ok(message), Some(link)) => {
                link.deaf_at = None;
                link.protocol.hear(message, &mut self.replies);
            }
            (Ok(_), None) => {}
            (Err(error), _) => self.lose(&error),
        }
    }

    async fn send_requests(&mut self) {
        // A failed write leaves replies to be sent again, each of them once at most.
        loop {
            if !self.is_busy()
                && let Some(socket) = self.spare.take()
            {
                self.take_over(socket);
            }
            let requests = self.link.as_mut().map(|link| link.protocol.requests(&mut self.replies)).unwrap_or_default();
            self.replies.retain(|reply| !reply.is_over());
            if requests.is_empty() {
                return;
            }
            if let (true, Some(link)) = (self.is_busy(), &mut self.link) {
                link.deaf_at.get_or_insert(Instant::now() + DEAF);
            }
            self.send(requests.iter().map(|request| Message::text(request.to_string())).collect()).await;
            self.replies.iter().filter(|reply| reply.is_in_flight()).for_each(|reply| reply.job.mark_speech_sent());
        }
    }

    fn take_over(&mut self, socket: Socket) {
        let now = Instant::now();
        let link = Link { socket, protocol: self.unused.clone(), opened_at: now, ping_at: now + PING, deaf_at: None };
        if let Some(worn) = self.link.replace(link) {
            tokio::spawn(worn.socket.close());
        }
        self.replies.iter_mut().for_each(|reply| reply.context = None);
    }

    async fn send(&mut self, messages: Vec<Message>) {
        let Some(link) = &mut self.link else { return };
        match link.socket.send(messages).await {
            Ok(()) => link.ping_at = Instant::now() + PING,
            Err(error) => self.lose(&error),
        }
    }

    fn lose(&mut self, error: &ProviderError) {
        self.replies.iter_mut().for_each(|reply| reply.lose_socket(error));
        if self.link.take().is_some_and(|link| link.opened_at.elapsed() > LAST_RETRY) {
            self.retry = Duration::ZERO;
        }
        self.back_off();
    }

    fn back_off(&mut self) {
        // Jitter keeps a node's calls from all returning at once.
        self.retry_at = Instant::now() + self.retry.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.retry = (self.retry * 2).clamp(FIRST_RETRY, LAST_RETRY);
    }
}

async fn any_input(replies: &mut [Reply]) {
    if replies.is_empty() {
        return pending().await;
    }
    select_all(replies.iter_mut().map(|reply| Box::pin(reply.take_input()))).await;
}

pub(super) async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
