//! SIP over TCP and TLS, whichever side connects.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rsipstack::sip::Transport;
use rsipstack::transport::channel::ChannelConnection;
use rsipstack::transport::{SipAddr, TransportEvent};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::address::canonical;
use super::dns::Hop;
use super::flow::{Dialled, Flow, Stream};
use super::framing::{Frame, PING, PONG, next_frame};
use super::reply::WRITE_LIMIT;
use super::stack::Stack;
use super::transport::PAUSE_AFTER_ERROR;
use crate::accept::accept_up_to;

/// On each of TCP and TLS. One more is closed at once.
const CONNECTION_LIMIT: usize = 512;
/// A connection that carries no call is closed after this long without a byte.
const IDLE_LIMIT: Duration = Duration::from_secs(150);
/// A message must be whole this long after its first byte, and so must a TLS handshake.
const MESSAGE_TIME_LIMIT: Duration = Duration::from_secs(10);
const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// Messages that wait to be written. A sender that finds it full waits, for [`WRITE_LIMIT`] at most.
const WRITE_QUEUE: usize = 64;
/// The table of connections and the connection's own task.
const OWN_REFERENCES: usize = 2;

type Outbox = mpsc::Receiver<TransportEvent>;

impl Stack {
    pub async fn accept(self: Arc<Self>, listener: TcpListener, tls: Option<TlsAcceptor>) {
        accept_up_to(CONNECTION_LIMIT, listener, &self.media, PAUSE_AFTER_ERROR, |socket, source| {
            self.tasks.track_future(self.clone().welcome(socket, canonical(source), tls.clone()))
        })
        .await;
    }

    async fn welcome(self: Arc<Self>, socket: TcpStream, peer: SocketAddr, tls: Option<TlsAcceptor>) {
        let _ = socket.set_nodelay(true);
        let Some(tls) = tls else {
            let (flow, outbox) = self.enrol(Transport::Tcp, peer, None).await;
            return self.carry(socket, flow, outbox).await;
        };
        match self.stopped.run_until_cancelled(timeout(MESSAGE_TIME_LIMIT, tls.accept(socket))).await {
            Some(Ok(Ok(socket))) => {
                let (flow, outbox) = self.enrol(Transport::Tls, peer, None).await;
                self.carry(socket, flow, outbox).await;
            }
            _ => self.media.tally().malformed_sip.add(1),
        }
    }

    /// The flow to a hop: a connection that is already open to it, or a new one.
    pub async fn open(self: &Arc<Self>, hop: &Hop) -> Result<Flow, String> {
        let (bound, peer) = (self.config.address.ip(), hop.address.ip());
        if hop.transport == Transport::Udp {
            let same_family = bound.is_ipv4() == peer.is_ipv4() || bound.is_ipv6() && bound.is_unspecified();
            if !same_family || bound.is_loopback() && !peer.is_loopback() {
                let wider = if peer.is_ipv4() { "0.0.0.0:5060" } else { "[::]:5060" };
                return Err(format!("{peer} cannot be reached by UDP from {bound}; listen with --sip {wider}"));
            }
            return Ok(self.datagrams_to(hop.address));
        }
        let fits = |flow: &Flow| !flow.is_closed() && flow.dialled().is_some_and(|dialled| dialled.name == hop.name);
        let known = self.streams.lock().get(&(hop.transport, hop.address)).cloned();
        match known.filter(fits) {
            Some(flow) => Ok(flow),
            None => timeout(CONNECT_LIMIT, self.connect(hop))
                .await
                .unwrap_or_else(|_| Err("the connection timed out".into()))
                .map_err(|cause| format!("{} by {}: {cause}", hop.address, hop.transport)),
        }
    }

    async fn connect(self: &Arc<Self>, hop: &Hop) -> Result<Flow, String> {
        let (socket, local) = self.connect_tcp(hop.address).await.map_err(|cause| cause.to_string())?;
        let dialled = Some(Dialled { name: hop.name.clone(), local });
        if hop.transport == Transport::Tls {
            let socket = self.config.trust.connect(&hop.name, socket).await?;
            let (flow, outbox) = self.enrol(hop.transport, hop.address, dialled).await;
            self.tasks.spawn(self.clone().carry(socket, flow.clone(), outbox));
            return Ok(flow);
        }
        let (flow, outbox) = self.enrol(hop.transport, hop.address, dialled).await;
        self.tasks.spawn(self.clone().carry(socket, flow.clone(), outbox));
        Ok(flow)
    }

    /// From the listener's IP address where that can reach the peer, since it is the one that peers allow.
    async fn connect_tcp(&self, peer: SocketAddr) -> io::Result<(TcpStream, SocketAddr)> {
        let socket = if peer.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        let bound = self.config.address.ip();
        if bound.is_ipv4() == peer.is_ipv4() && bound.is_loopback() == peer.ip().is_loopback() {
            socket.bind((bound, 0).into())?;
        }
        let socket = socket.connect(peer).await?;
        socket.set_nodelay(true)?;
        let local = socket.local_addr()?;
        Ok((socket, local))
    }

    /// rsipstack writes to a queue, so that one reader and one writer serve both kinds of socket.
    async fn enrol(&self, transport: Transport, peer: SocketAddr, dialled: Option<Dialled>) -> (Flow, Outbox) {
        let ((sender, outbox), (_, unread)) = (mpsc::channel(WRITE_QUEUE), mpsc::unbounded_channel());
        let channel =
            ChannelConnection::create_connection_bounded(unread, sender, SipAddr::new(transport, peer.into()), None);
        let connection = channel.await.expect("it only stores its arguments").into();
        let stream = Some(Arc::new(Stream { closed: self.stopped.child_token(), dialled }));
        let flow = Flow { transport, peer, connection, stream };
        self.streams.lock().insert((transport, peer), flow.clone());
        (flow, outbox)
    }

    async fn carry(self: Arc<Self>, socket: impl AsyncRead + AsyncWrite, flow: Flow, outbox: Outbox) {
        let ((reader, writer), pinged) = (tokio::io::split(socket), Notify::new());
        let reading = async {
            tokio::select! {
                () = self.read(reader, &flow, &pinged) => flow.close(),
                () = flow.closed() => {}
            }
        };
        let writing = async {
            write(writer, outbox, &flow, &pinged).await;
            flow.close();
        };
        tokio::join!(reading, writing);
        let (mut streams, key) = (self.streams.lock(), (flow.transport, flow.peer));
        if streams.get(&key).is_some_and(Flow::is_closed) {
            streams.remove(&key);
        }
    }

    async fn read(&self, mut reader: impl AsyncRead + Unpin, flow: &Flow, pinged: &Notify) {
        let is_held = || flow.stream.as_ref().is_some_and(|stream| Arc::strong_count(stream) > OWN_REFERENCES);
        let (mut buffer, mut chunk) = (Vec::new(), [0; 2048]);
        let mut deadline = Instant::now() + IDLE_LIMIT;
        loop {
            let mut at_boundary = buffer.is_empty();
            match timeout_at(deadline, reader.read(&mut chunk)).await {
                Ok(Ok(length @ 1..)) => buffer.extend_from_slice(&chunk[..length]),
                Err(_) if at_boundary && is_held() => {}
                _ => return self.media.tally().malformed_sip.add(u64::from(!at_boundary)),
            }
            loop {
                let (length, in_step) = match next_frame(&buffer) {
                    Frame::Incomplete => break,
                    Frame::Blank(length) => {
                        if length == PING.len() {
                            pinged.notify_one();
                        }
                        buffer.drain(..length);
                        at_boundary = true;
                        continue;
                    }
                    Frame::Message(length) => (length, true),
                    Frame::Unbounded => (buffer.len(), false),
                };
                if timeout(WRITE_LIMIT, self.take(&buffer[..length], flow)).await.is_err() || !in_step {
                    return;
                }
                buffer.drain(..length);
                at_boundary = true;
            }
            if at_boundary {
                deadline = Instant::now() + if buffer.is_empty() { IDLE_LIMIT } else { MESSAGE_TIME_LIMIT };
            }
        }
    }
}

/// Writes until the flow is closed and its queue is empty, or the peer stops reading.
async fn write(mut writer: impl AsyncWrite + Unpin, mut outbox: Outbox, flow: &Flow, pinged: &Notify) {
    loop {
        let bytes = tokio::select! {
            biased;
            Some(TransportEvent::Incoming(message, ..)) = outbox.recv() => message.to_bytes(),
            () = pinged.notified() => PONG.into(),
            () = flow.closed() => break,
        };
        let written = timeout(WRITE_LIMIT, async { writer.write_all(&bytes).await.and(writer.flush().await) });
        if !matches!(written.await, Ok(Ok(()))) {
            break;
        }
    }
    // Each message in the queue holds the queue open.
    outbox.close();
    while outbox.try_recv().is_ok() {}
    let _ = timeout(WRITE_LIMIT, writer.shutdown()).await;
}
