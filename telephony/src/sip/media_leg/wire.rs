//! Between packets and datagrams, either way: encryption, and where ours go.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::net::UdpSocket;

use crate::media::{Keying, Packet, Sending, Srtp, Wire};

/// After the far end changes its key, packets under the old one are taken for this long. It goes on using that one
/// until it has our answer.
const OLD_KEY_LASTS: Duration = Duration::from_secs(5);

/// What the call shares with the pacer's thread.
#[derive(Default)]
pub(super) struct Outlet {
    pub destination: Option<SocketAddr>,
    pub srtp: Option<Srtp>,
    pub sending: Sending,
}

impl Outlet {
    /// Under the same key the count of packets must go on, or a keystream would be used twice.
    pub fn rekey(&mut self, keying: Option<&Keying>) {
        if self.srtp.as_ref().map(Srtp::keying) != keying {
            self.srtp = keying.cloned().map(Srtp::new);
        }
    }
}

pub(super) struct UdpWire {
    pub socket: Arc<UdpSocket>,
    pub outlet: Arc<Mutex<Outlet>>,
    pub datagram: Vec<u8>,
}

impl Wire for UdpWire {
    fn send(&mut self, packet: &Packet) {
        packet.write(&mut self.datagram);
        let mut outlet = self.outlet.lock();
        let is_fit = outlet.srtp.as_mut().is_none_or(|srtp| srtp.protect(&mut self.datagram).is_some());
        let Some(destination) = outlet.destination.filter(|_| is_fit) else { return };
        outlet.sending.count(Instant::now(), packet);
        drop(outlet);
        // A packet that the system refuses is as good as lost on the way.
        let _ = self.socket.try_send_to(&self.datagram, destination);
    }
}

/// The far end's keys.
#[derive(Default)]
pub(super) struct Inlet {
    srtp: Option<Srtp>,
    former: Option<(Srtp, Instant)>,
}

impl Inlet {
    pub fn is_encrypted(&self) -> bool {
        self.srtp.is_some()
    }

    pub fn rekey(&mut self, now: Instant, keying: Option<&Keying>) {
        if self.srtp.as_ref().map(Srtp::keying) != keying {
            let former = std::mem::replace(&mut self.srtp, keying.cloned().map(Srtp::new));
            self.former = former.map(|former| (former, now + OLD_KEY_LASTS));
        }
    }

    /// The plain packet. `None` if the call is encrypted and this is not the far end's.
    pub fn open<'a>(&mut self, now: Instant, datagram: &'a mut [u8]) -> Option<&'a [u8]> {
        let Some(srtp) = &mut self.srtp else { return Some(datagram) };
        let length = srtp.unprotect(datagram, self.former.as_ref().map(|(former, _)| former)).or_else(|| {
            let (former, _) = self.former.as_mut().filter(|(_, until)| now < *until)?;
            former.unprotect(datagram, None)
        })?;
        Some(&datagram[..length])
    }

    pub fn open_rtcp(&mut self, datagram: &[u8]) -> Option<BytesMut> {
        self.srtp.as_mut().map_or_else(|| Some(datagram.into()), |srtp| srtp.unprotect_rtcp(datagram))
    }
}
