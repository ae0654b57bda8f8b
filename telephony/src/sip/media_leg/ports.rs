//! A call's two UDP sockets.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use tokio::net::UdpSocket;

use crate::Media;

/// How often to draw a port whose neighbour turns out to be taken.
const DRAWS: usize = 64;
/// More datagrams than a socket's buffer holds.
const MOST_WAITING: usize = 4096;

/// An even port for RTP and the next for RTCP (RFC 3550 §11).
pub(in crate::sip) struct Ports {
    pub(super) rtp: Arc<UdpSocket>,
    pub(super) rtcp: UdpSocket,
    pub number: u16,
}

impl Ports {
    pub async fn open(media: &Media, ip: IpAddr) -> io::Result<Self> {
        let (range, turn) = (media.ports(), media.next_turn());
        for attempt in 0..range.map_or(DRAWS, |range| range.calls()) {
            let port = range.map_or(0, |range| range.rtp_port(turn.wrapping_add(attempt)));
            match Self::bind(ip, port).await {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        let which = range.map(|range| format!(" in {range}")).unwrap_or_default();
        Err(io::Error::new(io::ErrorKind::AddrInUse, format!("no two neighbouring ports{which} are free")))
    }

    async fn bind(ip: IpAddr, port: u16) -> io::Result<Self> {
        let drawn = UdpSocket::bind((ip, port)).await?;
        let port = drawn.local_addr()?.port();
        let neighbour = UdpSocket::bind((ip, port ^ 1)).await?;
        let (rtp, rtcp) = if port % 2 == 0 { (drawn, neighbour) } else { (neighbour, drawn) };
        // Sends that do not wait are refused until the runtime has seen the socket writable.
        rtp.writable().await?;
        rtcp.writable().await?;
        Ok(Self { rtp: Arc::new(rtp), rtcp, number: port & !1 })
    }

    /// Throws away what came before the call was answered, such as a ringing tone.
    pub fn discard_waiting(&self) {
        for socket in [&*self.rtp, &self.rtcp] {
            (0..MOST_WAITING).find(|_| socket.try_recv_from(&mut [0; 1]).is_err());
        }
    }

    /// A socket bound to `[::]` knows IPv4 peers by their mapped addresses.
    pub(super) fn in_our_family(&self, address: SocketAddr) -> SocketAddr {
        match (address, self.rtp.local_addr()) {
            (SocketAddr::V4(v4), Ok(SocketAddr::V6(_))) => (v4.ip().to_ipv6_mapped(), v4.port()).into(),
            _ => address,
        }
    }
}
