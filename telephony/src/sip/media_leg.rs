//! A SIP call's RTP and RTCP sockets, and the stream between them and the line.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use antiphon_audio::{EndCause, Line, LineEnd};
use parking_lot::Mutex;
use tokio::net::UdpSocket;

use super::latch::Latch;
use super::liveness::{Liveness, Verdict};
use super::sdp::{Format, Remote};
use crate::Media;
use crate::media::{Packet, Stream, Wire, is_rtcp};

/// How often to draw a port whose neighbour turns out to be taken.
const DRAWS: usize = 64;
/// Above any MTU. A longer datagram is cut, and then holds more sound than a packet may.
const DATAGRAM_LIMIT: usize = 2048;
/// Datagrams read in one go, so that a flood cannot keep a call from its signalling.
const BURST: usize = 64;

/// An even port for RTP and the next for RTCP (RFC 3550 §11).
pub(super) struct Ports {
    rtp: Arc<UdpSocket>,
    rtcp: UdpSocket,
    pub number: u16,
}

impl Ports {
    pub async fn open(ip: IpAddr) -> io::Result<Self> {
        let mut last_error = io::ErrorKind::AddrInUse.into();
        for _ in 0..DRAWS {
            let drawn = UdpSocket::bind((ip, 0)).await?;
            let port = drawn.local_addr()?.port();
            match UdpSocket::bind((ip, port ^ 1)).await {
                Ok(neighbour) => {
                    let (rtp, rtcp) = if port % 2 == 0 { (drawn, neighbour) } else { (neighbour, drawn) };
                    // The pacer's sends are refused until the runtime has seen the socket writable.
                    rtp.writable().await?;
                    return Ok(Self { rtp: Arc::new(rtp), rtcp, number: port & !1 });
                }
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }
}

struct UdpWire {
    socket: Arc<UdpSocket>,
    destination: Arc<Mutex<Option<SocketAddr>>>,
    datagram: Vec<u8>,
}

impl Wire for UdpWire {
    fn send(&mut self, packet: &Packet) {
        let Some(destination) = *self.destination.lock() else { return };
        packet.write(&mut self.datagram);
        // A packet that the system refuses is as good as lost on the way.
        let _ = self.socket.try_send_to(&self.datagram, destination);
    }
}

pub(super) struct MediaLeg {
    ports: Ports,
    stream: Stream,
    latch: Latch,
    destination: Arc<Mutex<Option<SocketAddr>>>,
    liveness: Liveness,
    remote: Remote,
}

impl MediaLeg {
    pub fn start(media: &Media, ports: Ports, remote: Remote) -> (Self, Line) {
        let (stream, line) = Stream::open(media, remote.codec);
        let liveness = Liveness::new(Instant::now(), media.timeout());
        let mut leg = Self { ports, stream, latch: Latch::default(), destination: Arc::default(), liveness, remote };
        leg.apply(true);
        (leg, line)
    }

    pub fn line(&self) -> &LineEnd {
        self.stream.line()
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    pub fn accept(&mut self, formats: &[Format]) {
        formats.iter().for_each(|format| self.stream.accept(format.payload_type, format.payload));
    }

    /// Follows a new description from the far end.
    pub fn update(&mut self, remote: Remote) {
        let sending = |remote: &Remote| (remote.codec, remote.payload_type, remote.receives);
        let changed = sending(&remote) != sending(&self.remote);
        self.remote = remote;
        self.apply(changed);
    }

    fn apply(&mut self, sending_changed: bool) {
        let now = Instant::now();
        let Remote { address, sends, receives, codec, payload_type, .. } = self.remote;
        self.accept(&self.remote.formats.clone());
        if let Some(address) = address {
            self.latch.announce(now, self.in_our_family(address));
            *self.destination.lock() = self.latch.destination();
        }
        // A far end that will not hear us has put us on hold, and what it sends is music.
        self.stream.listen(now, receives);
        self.liveness.expect_media(now, sends && receives);
        if sending_changed && receives {
            let (socket, destination) = (self.ports.rtp.clone(), self.destination.clone());
            self.stream.send_to(codec, payload_type, UdpWire { socket, destination, datagram: Vec::new() });
        } else if sending_changed {
            self.stream.stop_sending();
        }
    }

    /// A socket bound to `[::]` knows IPv4 peers by their mapped addresses.
    fn in_our_family(&self, address: SocketAddr) -> SocketAddr {
        match (address, self.ports.rtp.local_addr()) {
            (SocketAddr::V4(v4), Ok(SocketAddr::V6(_))) => (v4.ip().to_ipv6_mapped(), v4.port()).into(),
            _ => address,
        }
    }

    pub fn saw_signalling(&mut self) {
        self.liveness.signalling(Instant::now());
    }

    /// Carries the audio until the far end's silence needs something done. It is safe to cancel.
    pub async fn carry(&mut self) -> Verdict {
        let mut datagram = [0; DATAGRAM_LIMIT];
        loop {
            let deadline = self.stream.deadline().into_iter().fold(self.liveness.deadline(), Instant::min);
            tokio::select! {
                _ = self.ports.rtp.readable() => {}
                _ = self.ports.rtcp.readable() => {}
                () = tokio::time::sleep_until(deadline.into()) => {}
            }
            let mut drained = false;
            for _ in 0..BURST {
                if let Ok((length, source)) = self.ports.rtp.try_recv_from(&mut datagram) {
                    self.take_rtp(&datagram[..length], source);
                } else if let Ok((length, source)) = self.ports.rtcp.try_recv_from(&mut datagram) {
                    self.take_rtcp(&datagram[..length], source);
                } else {
                    drained = true;
                    break;
                }
            }
            // Packets that are only waiting to be read are not missing.
            let now = Instant::now();
            if drained {
                self.stream.poll(now);
            }
            if let Some(verdict) = self.liveness.poll(now) {
                return verdict;
            }
            if !drained {
                tokio::task::yield_now().await;
            }
        }
    }

    fn take_rtp(&mut self, datagram: &[u8], source: SocketAddr) {
        if is_rtcp(datagram) {
            return self.take_rtcp(datagram, source);
        }
        let now = Instant::now();
        let Some(packet) = Packet::parse(datagram) else { return self.stream.drop_malformed() };
        if !self.latch.admit(now, source, self.stream.accepts(&packet)) {
            return self.stream.drop_stranger();
        }
        *self.destination.lock() = self.latch.destination();
        self.liveness.media(now);
        self.stream.receive(now, &packet);
    }

    /// RTCP is only a sign of life. A NAT gives it a port of its own, so only its host is checked.
    fn take_rtcp(&mut self, datagram: &[u8], source: SocketAddr) {
        if !is_rtcp(datagram) {
            self.stream.drop_malformed();
        } else if self.latch.destination().is_some_and(|caller| caller.ip() == source.ip()) {
            self.liveness.media(Instant::now());
        } else {
            self.stream.drop_stranger();
        }
    }

    pub fn end(self, cause: EndCause) {
        self.stream.end(cause);
    }
}
