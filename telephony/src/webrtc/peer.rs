//! A peer connection and the links to its browser, shared by the call's task and the pacer.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use rtc::peer_connection::RTCPeerConnection;
use rtc::peer_connection::transport::RTCDtlsTransportState;
use rtc::rtp;
use rtc::sansio::Protocol;
use rtc::shared::{TaggedBytesMut, TransportContext};
use rtc::stun::message::is_stun_message;
use tokio::sync::Notify;

use super::link::Link;
use super::offer::Track;
use super::port::{LinkName, Registration, is_check, is_check_success};
use crate::media::{Packet, Wire};

/// Links that a call may have. One more displaces the oldest that is not in use.
const LINK_LIMIT: usize = 32;
/// A second of packets that wait for the connection to be free. One more displaces the oldest.
const OUTBOX_LIMIT: usize = 50;

pub(super) struct Peer {
    pub connection: RTCPeerConnection,
    /// When the browser last proved that it is there (RFC 7675).
    pub last_consent: Instant,
    track: Track,
    /// One of our candidates. All of them are the same sockets.
    local: SocketAddr,
    registration: Registration,
    /// The links that have passed an ICE check.
    links: VecDeque<Link>,
    /// The link that the browser last sent media on. Ours goes the same way.
    in_use: Option<Link>,
    /// A check that the agent has yet to answer.
    unanswered: Option<(Link, BytesMut)>,
}

impl Peer {
    pub fn new(connection: RTCPeerConnection, track: Track, local: SocketAddr, registration: Registration) -> Self {
        let (last_consent, links) = (Instant::now(), VecDeque::new());
        Self { connection, last_consent, track, local, registration, links, in_use: None, unanswered: None }
    }

    pub fn receive(&mut self, at: Instant, link: Link, bytes: BytesMut) {
        if !is_stun_message(&bytes) {
            self.in_use = Some(link.clone());
        } else if is_check(&bytes) {
            self.unanswered = Some((link.clone(), bytes.clone()));
        }
        let confirms = is_check_success(&bytes);
        self.feed(at, &link, bytes);
        // The agent ignores a nomination until its own check has succeeded, and over TCP none is sent again.
        if confirms && let Some((link, check)) = self.unanswered.take_if(|(waiting, _)| waiting.name() == link.name()) {
            self.feed(at, &link, check);
        }
    }

    fn feed(&mut self, now: Instant, link: &Link, message: BytesMut) {
        let (transport_protocol, peer_addr) = link.name();
        let transport = TransportContext { local_addr: self.local, peer_addr, transport_protocol, ecn: None };
        let _ = self.connection.handle_read(TaggedBytesMut { now, transport, message });
        self.flush(Some(link));
    }

    /// Sends what the connection has to send. `heard_on` is the link of the packet that it has just been given.
    pub fn flush(&mut self, heard_on: Option<&Link>) {
        while let Some(TaggedBytesMut { transport, message, .. }) = self.connection.poll_write() {
            let (name, is_ice) = ((transport.transport_protocol, transport.peer_addr), is_stun_message(&message));
            // The agent says nothing to a source whose check has the wrong password.
            if let Some(link) = heard_on.filter(|link| is_ice && link.name() == name) {
                self.trust(link);
            }
            if is_check_success(&message) {
                (self.last_consent, self.unanswered) = (Instant::now(), None);
            }
            let named = || self.links.iter().find(|link| link.name() == name);
            if let Some(link) = self.in_use.as_ref().filter(|_| !is_ice).or_else(named) {
                link.send(&message);
            }
        }
    }

    fn trust(&mut self, link: &Link) {
        self.links.retain(|known| known.name() != link.name());
        self.links.push_back(link.clone());
        self.registration.claim(link.name());
        if self.links.len() > LINK_LIMIT
            && let Some(oldest) = self.links.iter().map(Link::name).find(|&name| !self.is_in_use(name))
        {
            self.forget(oldest);
        }
    }

    pub fn is_in_use(&self, name: LinkName) -> bool {
        self.in_use.as_ref().is_some_and(|link| link.name() == name)
    }

    pub fn forget(&mut self, name: LinkName) {
        self.links.retain(|link| link.name() != name);
        self.in_use.take_if(|link| link.name() == name);
        self.registration.release(name);
    }

    /// Whether the browser has closed the connection. `rtc` raises no event for it.
    pub fn is_closed(&mut self) -> bool {
        let sender = self.connection.rtp_sender(self.track.sender);
        sender
            .is_some_and(|sender| sender.transport().is_some_and(|dtls| dtls.state() == RTCDtlsTransportState::Closed))
    }

    /// Sends the pacer's packets.
    pub fn speak(&mut self, outbox: &Outbox) {
        loop {
            let Some(mut packet) = outbox.packets.lock().pop_front() else { break };
            packet.header.ssrc = self.track.ssrc;
            if let Some(mut sender) = self.connection.rtp_sender(self.track.sender) {
                let _ = sender.write_rtp(Instant::now(), packet);
            }
        }
        self.flush(None);
    }
}

/// Packets from the pacer.
#[derive(Default)]
pub(super) struct Outbox {
    packets: Mutex<VecDeque<rtp::Packet>>,
    /// Asks the call's task to send them.
    pub left_waiting: Notify,
}

pub(super) struct PeerWire {
    pub peer: Arc<Mutex<Peer>>,
    pub outbox: Arc<Outbox>,
}

impl Wire for PeerWire {
    fn send(&mut self, packet: &Packet) {
        let Packet { marker, payload_type, sequence: sequence_number, timestamp, payload, .. } = *packet;
        let header = rtp::Header { version: 2, marker, payload_type, sequence_number, timestamp, ..Default::default() };
        let mut packets = self.outbox.packets.lock();
        if packets.len() == OUTBOX_LIMIT {
            packets.pop_front();
        }
        packets.push_back(rtp::Packet { header, payload: Bytes::copy_from_slice(payload) });
        drop(packets);
        // The pacer serves every call, so it does not wait for this one's task.
        match self.peer.try_lock() {
            Some(mut peer) => peer.speak(&self.outbox),
            None => self.outbox.left_waiting.notify_one(),
        }
    }
}
