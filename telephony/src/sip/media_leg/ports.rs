//! A call's two UDP sockets.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt};
use nix::sys::time::{TimeVal, TimeValLike};
use tokio::io::Interest;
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
    /// Room for the kernel's stamp on an RTP datagram, if it has been asked for one.
    stamp: Option<Vec<u8>>,
}

impl Ports {
    pub async fn open(media: &Media, ip: IpAddr) -> io::Result<Self> {
        let (range, turn) = (media.ports(), media.next_turn());
        for attempt in 0..range.map_or(DRAWS, |range| range.calls()) {
            let port = range.map_or(0, |range| range.rtp_port(turn.wrapping_add(attempt)));
            match Self::bind(ip, port, media.pacing().is_some()).await {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        let which = range.map(|range| format!(" in {range}")).unwrap_or_default();
        Err(io::Error::new(io::ErrorKind::AddrInUse, format!("no two neighbouring ports{which} are free")))
    }

    async fn bind(ip: IpAddr, port: u16, is_stamped: bool) -> io::Result<Self> {
        let drawn = UdpSocket::bind((ip, port)).await?;
        let port = drawn.local_addr()?.port();
        let neighbour = UdpSocket::bind((ip, port ^ 1)).await?;
        let (rtp, rtcp) = if port % 2 == 0 { (drawn, neighbour) } else { (neighbour, drawn) };
        // Sends that do not wait are refused until the runtime has seen the socket writable.
        rtp.writable().await?;
        rtcp.writable().await?;
        if is_stamped {
            setsockopt(rtp.as_raw_fd(), sockopt::ReceiveTimestamp, &true)?;
        }
        let stamp = is_stamped.then(|| nix::cmsg_space!(TimeVal));
        Ok(Self { rtp: Arc::new(rtp), rtcp, number: port & !1, stamp })
    }

    /// Reads a datagram that waits on the RTP port. Gives its length, its source and when it arrived.
    pub(super) fn try_read_rtp(&mut self, datagram: &mut [u8]) -> io::Result<(usize, SocketAddr, Instant)> {
        let Some(stamp) = &mut self.stamp else {
            return self.rtp.try_recv_from(datagram).map(|(length, source)| (length, source, Instant::now()));
        };
        self.rtp.try_io(Interest::READABLE, || read_stamped(&self.rtp, datagram, stamp))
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

fn read_stamped(
    socket: &UdpSocket,
    datagram: &mut [u8],
    stamp: &mut Vec<u8>,
) -> io::Result<(usize, SocketAddr, Instant)> {
    let mut parts = [IoSliceMut::new(datagram)];
    let message = recvmsg::<SockaddrStorage>(socket.as_raw_fd(), &mut parts, Some(stamp), MsgFlags::empty())?;
    let source = message.address.and_then(|address| {
        let v4 = address.as_sockaddr_in().map(|&v4| SocketAddr::V4(v4.into()));
        v4.or_else(|| address.as_sockaddr_in6().map(|&v6| SocketAddr::V6(v6.into())))
    });
    let (now, wall) = (Instant::now(), SystemTime::now());
    let arrived = message.cmsgs().find_map(|control| {
        let ControlMessageOwned::ScmTimestamp(time) = control else { return None };
        let stamped = SystemTime::UNIX_EPOCH + Duration::from_micros(time.num_microseconds().try_into().ok()?);
        now.checked_sub(wall.duration_since(stamped).ok()?)
    });
    Ok((message.bytes, source.ok_or(io::ErrorKind::InvalidData)?, arrived.unwrap_or(now)))
}
