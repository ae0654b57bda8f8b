//! Totals over all calls. What is dropped is counted here, not logged.

use std::sync::atomic::{AtomicU64, Ordering};

/// Totals over all calls since [`Media::start`](crate::Media::start).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// SIP messages that were malformed or too large, or that carried malformed SDP.
    pub malformed_sip: u64,
    /// Datagrams on a media port that were not RTP or RTCP, or that the codec refused.
    pub malformed_rtp: u64,
    /// Packets from an address other than the caller's.
    pub stranger_packets: u64,
    /// Calls and connections that were turned away at one of a listener's limits.
    pub over_limit: u64,
    /// Audio packets received and played.
    pub packets_received: u64,
    /// Audio packets that never came, or came too late.
    pub packets_lost: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Packets that left more than 20 ms after their due time.
    pub packets_late: u64,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The live form of [`Counters`].
#[derive(Default)]
pub(crate) struct Tally {
    pub malformed_sip: Counter,
    pub malformed_rtp: Counter,
    pub stranger_packets: Counter,
    pub over_limit: Counter,
    pub packets_received: Counter,
    pub packets_lost: Counter,
    pub packets_sent: Counter,
    pub packets_late: Counter,
}

impl Tally {
    pub fn read(&self) -> Counters {
        Counters {
            malformed_sip: self.malformed_sip.get(),
            malformed_rtp: self.malformed_rtp.get(),
            stranger_packets: self.stranger_packets.get(),
            over_limit: self.over_limit.get(),
            packets_received: self.packets_received.get(),
            packets_lost: self.packets_lost.get(),
            packets_sent: self.packets_sent.get(),
            packets_late: self.packets_late.get(),
        }
    }
}
