//! The port that all calls share. ICE checks find their call by its user name; other packets, by their source.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use rtc::shared::TransportProtocol;
use rtc::stun::attributes::ATTR_USERNAME;
use rtc::stun::message::{Message, is_stun_message};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::link::{Connection, Link};
use crate::Media;
use crate::accept::accept_up_to;

/// Above any MTU.
const PACKET_LIMIT: usize = 2048;
/// One more is closed at once.
const CONNECTION_LIMIT: usize = 1024;
/// A connection has this long to pass an ICE check.
const ANONYMOUS_LIMIT: Duration = Duration::from_secs(10);
/// A socket that keeps failing, as when file descriptors run out, must not spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(20);

pub(super) type LinkName = (TransportProtocol, SocketAddr);

/// What reaches a call from the port.
pub(super) enum Delivery {
    Packet { at: Instant, link: Link, bytes: BytesMut },
    Closed(LinkName),
}

pub(super) fn is_check(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0, 1]) && is_stun_message(bytes)
}

pub(super) fn is_check_success(bytes: &[u8]) -> bool {
    bytes.starts_with(&[1, 1]) && is_stun_message(bytes)
}

/// Our half of the user name in an ICE check.
pub(super) fn user_in(check: &[u8]) -> Option<String> {
    let mut message = Message::new();
    message.unmarshal_binary(check).ok()?;
    let name = String::from_utf8(message.get(ATTR_USERNAME).ok()?).ok()?;
    Some(name.split_once(':')?.0.to_owned())
}

pub(super) struct TooLong;

/// Takes the next whole packet from what a connection has sent. Each comes after its length (RFC 4571).
pub(super) fn unframe(buffer: &mut BytesMut) -> Option<Result<BytesMut, TooLong>> {
    let length = usize::from(u16::from_be_bytes(*buffer.first_chunk()?));
    if length > PACKET_LIMIT {
        return Some(Err(TooLong));
    }
    (buffer.len() >= 2 + length).then(|| {
        buffer.advance(2);
        Ok(buffer.split_to(length))
    })
}

#[derive(Default)]
struct Directory {
    calls: HashMap<String, mpsc::Sender<Delivery>>,
    links: HashMap<LinkName, mpsc::Sender<Delivery>>,
}

#[derive(Clone)]
pub(super) struct Port {
    directory: Arc<Mutex<Directory>>,
    media: Media,
}

/// A call's entries in the directory. Dropping it takes them out.
pub(super) struct Registration {
    directory: Arc<Mutex<Directory>>,
    user: String,
    call: mpsc::Sender<Delivery>,
}

impl Registration {
    /// Sends all that comes over a link to this call.
    pub fn claim(&self, link: LinkName) {
        self.directory.lock().links.insert(link, self.call.clone());
    }

    pub fn release(&self, link: LinkName) {
        let links = &mut self.directory.lock().links;
        if links.get(&link).is_some_and(|call| call.same_channel(&self.call)) {
            links.remove(&link);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut directory = self.directory.lock();
        directory.calls.remove(&self.user);
        directory.links.retain(|_, call| !call.same_channel(&self.call));
    }
}

impl Port {
    pub fn new(media: &Media) -> Self {
        Self { directory: Arc::default(), media: media.clone() }
    }

    pub fn register(&self, user: String, call: mpsc::Sender<Delivery>) -> Registration {
        self.directory.lock().calls.insert(user.clone(), call.clone());
        Registration { directory: self.directory.clone(), user, call }
    }

    pub async fn read_udp(self, socket: UdpSocket) {
        let (socket, mut buffer) = (Arc::new(socket), [0; PACKET_LIMIT]);
        loop {
            match socket.recv_from(&mut buffer).await {
                Ok((length, source)) => _ = self.deliver(Link::Udp(socket.clone(), source), buffer[..length].into()),
                Err(_) => sleep(PAUSE_AFTER_ERROR).await,
            }
        }
    }

    pub async fn accept_tcp(self, listener: TcpListener) {
        accept_up_to(CONNECTION_LIMIT, listener, &self.media, PAUSE_AFTER_ERROR, |stream, source| {
            self.clone().serve(Connection::new(stream, source))
        })
        .await;
    }

    /// Reads a connection until it closes or its call ends.
    async fn serve(self, connection: Arc<Connection>) {
        let name = Link::Tcp(connection.clone()).name();
        let owner = || self.directory.lock().links.get(&name).cloned();
        let mut reading = std::pin::pin!(self.read_tcp(&connection));
        if timeout(ANONYMOUS_LIMIT, &mut reading).await.is_err()
            && let Some(call) = owner()
        {
            tokio::select! {
                _ = reading => {}
                () = call.closed() => {}
            }
        }
        if let Some(call) = owner() {
            let _ = call.send(Delivery::Closed(name)).await;
        }
    }

    async fn read_tcp(&self, connection: &Arc<Connection>) -> Option<()> {
        let mut buffer = BytesMut::new();
        connection.stream.writable().await.ok()?;
        loop {
            connection.stream.readable().await.ok()?;
            buffer.reserve(PACKET_LIMIT);
            match connection.stream.try_read_buf(&mut buffer) {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                _ => return None,
            }
            while let Some(packet) = unframe(&mut buffer) {
                let packet = packet.map_err(|TooLong| self.media.tally().malformed_rtp.add(1)).ok()?;
                self.deliver(Link::Tcp(connection.clone()), packet)?;
            }
            // Waiting for readiness does not yield by itself, and a flood would hold the thread.
            tokio::task::yield_now().await;
        }
    }

    /// `None` if the packet is for no call.
    fn deliver(&self, link: Link, bytes: BytesMut) -> Option<()> {
        let (at, user) = (Instant::now(), is_check(&bytes).then(|| user_in(&bytes)));
        let directory = self.directory.lock();
        let call = match user {
            Some(user) => user.and_then(|user| directory.calls.get(&user)),
            None => directory.links.get(&link.name()),
        };
        let Some(call) = call else {
            self.media.tally().stranger_packets.add(1);
            return None;
        };
        let _ = call.try_send(Delivery::Packet { at, link, bytes });
        Some(())
    }
}
