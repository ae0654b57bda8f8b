//! Finds where the caller's RTP really comes from, and keeps to it.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// After the SDP moves, packets from the old source are taken to be still in flight for this long.
const IN_FLIGHT: Duration = Duration::from_secs(1);

/// Behind NAT, the address in the SDP is not the one that works. The first source to send is taken instead, and from
/// then on only the address in the SDP can displace it.
#[derive(Default)]
pub(super) struct Latch {
    announced: Option<SocketAddr>,
    source: Option<SocketAddr>,
    former: Option<(SocketAddr, Instant)>,
    /// No packet has come since a hold.
    resuming: bool,
}

impl Latch {
    pub fn announce(&mut self, now: Instant, address: SocketAddr) {
        if self.announced.replace(address) != Some(address) {
            self.former = self.source.take().map(|source| (source, now));
        }
    }

    /// A NAT may forget a call that is on hold, so the next packet may come from another port of the same host.
    pub fn resume(&mut self) {
        self.resuming = true;
    }

    /// Whether a packet from `source` is the caller's. Only one that `fits` the call can be the first.
    pub fn admit(&mut self, now: Instant, source: SocketAddr, fits: bool) -> bool {
        if self.announced != Some(source) {
            if self.former.is_some_and(|(former, since)| former == source && now - since < IN_FLIGHT) {
                return true;
            }
            let is_open = self.source.is_none_or(|known| self.resuming && known.ip() == source.ip());
            if self.source != Some(source) && !(is_open && fits) {
                return false;
            }
        }
        (self.source, self.resuming) = (Some(source), false);
        true
    }

    pub fn destination(&self) -> Option<SocketAddr> {
        self.source.or(self.announced)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(port: u16) -> SocketAddr {
        ([127, 0, 0, 1], port).into()
    }

    #[test]
    fn a_stranger_who_is_first_gives_way_to_the_announced_address() {
        let (now, mut latch) = (Instant::now(), Latch::default());
        latch.announce(now, port(1));
        assert!(!latch.admit(now, port(9), false));
        assert!(latch.admit(now, port(9), true) && latch.admit(now, port(1), true));
        assert!(!latch.admit(now, port(9), true));
        assert_eq!(latch.destination(), Some(port(1)));
    }

    #[test]
    fn a_refresh_keeps_the_source_and_a_move_frees_it() {
        let (now, mut latch) = (Instant::now(), Latch::default());
        latch.announce(now, port(1));
        latch.admit(now, port(2), true);
        latch.announce(now, port(1));
        assert_eq!(latch.destination(), Some(port(2)));
        latch.announce(now, port(3));
        assert!(latch.admit(now, port(2), true));
        assert_eq!(latch.destination(), Some(port(3)));
        // It is still sending, so the NAT has kept its mapping.
        assert!(latch.admit(now + IN_FLIGHT, port(2), true));
        assert_eq!(latch.destination(), Some(port(2)));
    }
}
