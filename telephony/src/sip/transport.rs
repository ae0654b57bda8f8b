//! Reads SIP from the sockets, screens it and hands it to the transaction layer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rsipstack::sip::{Method, SipMessage, Transport};
use rsipstack::transaction::endpoint::EndpointInnerRef;
use rsipstack::transport::tcp::TcpConnection;
use rsipstack::transport::udp::{UdpConnection, UdpInner};
use rsipstack::transport::{SipAddr, SipConnection};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::time::{sleep, timeout};

use super::reply::{Reply, WRITE_LIMIT};
use super::screen::{MESSAGE_LIMIT, Screened, body_start, declared_length, screen, to_tag};
use crate::Media;
use crate::accept::accept_up_to;

/// One more is closed at once.
const CONNECTION_LIMIT: usize = 512;
/// A connection that carries no call is closed after this long without a byte.
const IDLE_LIMIT: Duration = Duration::from_secs(150);
/// A message must be whole this long after its first byte.
const MESSAGE_TIME_LIMIT: Duration = Duration::from_secs(10);
/// Transactions are remembered for 32 s. Beyond this many, new calls get 503, and beyond twice as many all requests do.
const TRANSACTION_LIMIT: usize = 20_000;
/// A socket that keeps failing, as when file descriptors run out, must not spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(20);
/// RFC 5626 §4.4.1.
const PING: &[u8] = b"\r\n\r\n";
const PONG: &[u8] = b"\r\n";

#[derive(Clone)]
pub(super) struct Intake {
    pub endpoint: EndpointInnerRef,
    pub media: Media,
    pub address: SocketAddr,
}

impl Intake {
    pub async fn read_udp(self, socket: UdpSocket) {
        let socket = Arc::new(socket);
        let inner = UdpInner { conn: socket.clone(), addr: SipAddr::new(Transport::Udp, self.address.into()) };
        let connection = SipConnection::Udp(UdpConnection::attach(inner, None, None).await);
        let mut buffer = vec![0; usize::from(u16::MAX)];
        loop {
            let Ok((length, source)) = socket.recv_from(&mut buffer).await else {
                sleep(PAUSE_AFTER_ERROR).await;
                continue;
            };
            // Phones keep their NAT open with blank lines or zeros.
            let start = buffer[..length].iter().position(|&byte| byte != 0 && !byte.is_ascii_whitespace());
            if let Some(start) = start {
                self.take(&buffer[start..length], &connection, source).await;
            }
        }
    }

    pub async fn accept_tcp(self, listener: TcpListener) {
        accept_up_to(CONNECTION_LIMIT, listener, &self.media, PAUSE_AFTER_ERROR, |stream, source| {
            self.clone().read_tcp(stream, source)
        })
        .await;
    }

    async fn read_tcp(self, stream: TcpStream, source: SocketAddr) {
        let _ = stream.set_nodelay(true);
        let local = SipAddr::new(Transport::Tcp, self.address.into());
        let Ok(tcp) = TcpConnection::from_stream(stream, local, None) else { return };
        let Some(mut reader) = tcp.inner.read_half.lock().await.take() else { return };
        let connection = SipConnection::Tcp(tcp.clone());
        let own_references = Arc::strong_count(&tcp.inner);
        let (mut buffer, mut chunk) = (Vec::new(), [0; 2048]);
        let mut deadline = tokio::time::Instant::now() + IDLE_LIMIT;
        'connection: loop {
            let mut at_boundary = buffer.is_empty();
            match tokio::time::timeout_at(deadline, reader.read(&mut chunk)).await {
                Ok(Ok(length @ 1..)) => buffer.extend_from_slice(&chunk[..length]),
                // A call or a transaction still holds the connection.
                Err(_) if at_boundary && Arc::strong_count(&tcp.inner) > own_references => {}
                _ => break self.media.tally().malformed_sip.add(u64::from(!at_boundary)),
            }
            loop {
                let (length, in_step) = match next_frame(&buffer) {
                    Frame::Incomplete => break,
                    Frame::Blank(length) => {
                        if length == PING.len() && timeout(WRITE_LIMIT, tcp.inner.send_raw(PONG)).await.is_err() {
                            break 'connection;
                        }
                        buffer.drain(..length);
                        at_boundary = true;
                        continue;
                    }
                    Frame::Message(length) => (length, true),
                    Frame::Unbounded => (buffer.len(), false),
                };
                if timeout(WRITE_LIMIT, self.take(&buffer[..length], &connection, source)).await.is_err() || !in_step {
                    break 'connection;
                }
                buffer.drain(..length);
                at_boundary = true;
            }
            if at_boundary {
                deadline =
                    tokio::time::Instant::now() + if buffer.is_empty() { IDLE_LIMIT } else { MESSAGE_TIME_LIMIT };
            }
        }
        let _ = timeout(WRITE_LIMIT, connection.close()).await;
    }

    async fn take(&self, bytes: &[u8], connection: &SipConnection, source: SocketAddr) {
        let answer = match screen(bytes, source) {
            Screened::Pass(SipMessage::Request(request)) if self.is_full(&request) => {
                self.media.tally().over_limit.add(1);
                Some((request, Reply::busy()))
            }
            Screened::Pass(message) => {
                let _ = self.endpoint.on_received_message(message, connection.clone(), &source.into()).await;
                None
            }
            Screened::Answer(request, reply) => Some((request, reply)),
            Screened::Malformed(answer) => {
                self.media.tally().malformed_sip.add(1);
                answer
            }
        };
        if let Some((request, reply)) = answer {
            reply.send_statelessly(&request, connection, source).await;
        }
    }

    fn is_full(&self, request: &rsipstack::sip::Request) -> bool {
        let stats = self.endpoint.get_stats();
        let limit = if to_tag(request).is_some() { 2 * TRANSACTION_LIMIT } else { TRANSACTION_LIMIT };
        !matches!(request.method, Method::Ack | Method::Cancel)
            && stats.running_transactions + stats.finished_transactions >= limit
    }
}

/// What lies at the start of a TCP stream's unread bytes.
enum Frame {
    Incomplete,
    Blank(usize),
    Message(usize),
    /// A message that is too large or of no known length, so that nothing after it can be found.
    Unbounded,
}

fn next_frame(bytes: &[u8]) -> Frame {
    if let Some(blank) = [PING, PONG].into_iter().find(|blank| bytes.starts_with(blank)) {
        return Frame::Blank(blank.len());
    }
    let Some(head) = body_start(bytes) else {
        return if bytes.len() > MESSAGE_LIMIT { Frame::Unbounded } else { Frame::Incomplete };
    };
    match declared_length(&bytes[..head]).map(|length| head.saturating_add(length.unwrap_or(0))) {
        Ok(length) if length > MESSAGE_LIMIT => Frame::Unbounded,
        Ok(length) if length <= bytes.len() => Frame::Message(length),
        Ok(_) => Frame::Incomplete,
        Err(_) => Frame::Unbounded,
    }
}
