//! What a call tells the far end by RTCP, and what it learns. It does no I/O and is told the time.

use std::time::{Duration, Instant, SystemTime};

use super::Packet;
use super::rtcp::{Block, Report, SenderInfo};

/// RFC 3550 §6.2 lets two parties report early, which gives a short call its round trip.
const FIRST_AFTER: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(5);
/// From 1900 to 1970.
const NTP_EPOCH: Duration = Duration::from_secs(2_208_988_800);
/// A step in sequence beyond these is a new stream (§A.1).
const MOST_DROPOUT: u16 = 3000;
const MOST_MISORDER: u16 = 100;
/// A far end's jitter beyond this is taken to be a mistake.
const MOST_JITTER: Duration = Duration::from_secs(10);

/// What has been sent so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sending {
    packets: u32,
    octets: u32,
    /// The time and timestamp of the latest sound.
    latest: Option<(Instant, u32)>,
}

impl Sending {
    pub fn count(&mut self, now: Instant, packet: &Packet) {
        self.packets = self.packets.wrapping_add(1);
        self.octets = self.octets.wrapping_add(packet.payload.len() as u32);
        // The packets of a key all have the timestamp of its start.
        if self.latest.is_none_or(|(_, timestamp)| timestamp != packet.timestamp) {
            self.latest = Some((now, packet.timestamp));
        }
    }
}

/// What the far end's reports have said of our audio.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FarView {
    /// The mean over the call.
    pub round_trip: Option<Duration>,
    /// The share of our packets that never reached it.
    pub loss: Option<f64>,
    pub jitter: Option<Duration>,
}

/// The counts of §A.3, for the far end's present source.
struct Reception {
    ssrc: u32,
    first: u32,
    highest: u32,
    received: u32,
    /// The packets expected and received as of our last report.
    reported: (u32, u32),
}

pub(crate) struct Reports {
    ssrc: u32,
    /// Random, so that it tells nothing about the host (RFC 7022).
    name: [u8; 16],
    /// One moment on both clocks. Setting the system's clock must not bend a round trip.
    origin: (Instant, Duration),
    due: Instant,
    reception: Option<Reception>,
    /// The source, stamp and arrival of the far end's last sender report.
    theirs: Option<(u32, u32, Instant)>,
    packets_reported: u32,
    round_trips: (Duration, u32),
    view: FarView,
}

fn to_65536ths(duration: Duration) -> u32 {
    (duration.as_secs_f64() * 65_536.0) as u32
}

impl Reports {
    pub fn new(now: Instant, ssrc: u32) -> Self {
        Self {
            ssrc,
            name: std::array::from_fn(|_| fastrand::alphanumeric() as u8),
            origin: (now, NTP_EPOCH + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
            due: now + FIRST_AFTER,
            reception: None,
            theirs: None,
            packets_reported: 0,
            round_trips: (Duration::ZERO, 0),
            view: FarView::default(),
        }
    }

    /// When the next report is due.
    pub fn deadline(&self) -> Instant {
        self.due
    }

    pub fn view(&self) -> FarView {
        self.view
    }

    /// The SSRC of the far end's RTP.
    pub fn far_source(&self) -> Option<u32> {
        self.reception.as_ref().map(|reception| reception.ssrc)
    }

    pub fn count(&mut self, packet: &Packet) {
        if let Some(reception) = self.reception.as_mut().filter(|reception| reception.ssrc == packet.ssrc) {
            let ahead = packet.sequence.wrapping_sub(reception.highest as u16);
            if ahead < MOST_DROPOUT || ahead.wrapping_neg() <= MOST_MISORDER {
                reception.highest = reception.highest.wrapping_add(if ahead < MOST_DROPOUT { ahead.into() } else { 0 });
                reception.received = reception.received.wrapping_add(1);
                return;
            }
        }
        let first = packet.sequence.into();
        self.reception = Some(Reception { ssrc: packet.ssrc, first, highest: first, received: 1, reported: (0, 0) });
    }

    pub fn parse(&self, datagram: &[u8]) -> Option<Report> {
        Report::parse(datagram, self.ssrc)
    }

    pub fn read(&mut self, now: Instant, report: &Report, sending: Sending, clock_rate: u32) {
        if let Some(sent) = report.sent {
            self.theirs = Some((report.ssrc, sent.stamp(), now));
        }
        let Some(block) = report.block.filter(|_| sending.packets > 0) else { return };
        self.view.loss = Some((f64::from(block.lost) / f64::from(sending.packets)).clamp(0.0, 1.0));
        let jitter = Duration::from_secs_f64(f64::from(block.jitter) / f64::from(clock_rate));
        self.view.jitter = (jitter <= MOST_JITTER).then_some(jitter).or(self.view.jitter);

        // §6.4.1. A stamp from before the call, or from the future, is none of ours.
        let since = ((self.ntp_time(now) >> 16) as u32).wrapping_sub(block.last_report);
        let is_ours = block.last_report != 0 && since <= to_65536ths(now - self.origin.0).saturating_add(1);
        // A far end that rounds its delay up can overshoot on a short path.
        if is_ours && block.delay <= since.saturating_add(to_65536ths(Duration::from_millis(20))) {
            let (sum, count) = &mut self.round_trips;
            *sum += Duration::from_secs_f64(f64::from(since.saturating_sub(block.delay)) / 65_536.0);
            *count = count.saturating_add(1);
            self.view.round_trip = Some(*sum / *count);
        }
    }

    /// The next report. `jitter` is that of the far end's packets.
    pub fn next(&mut self, now: Instant, sending: Sending, jitter: Duration, clock_rate: u32) -> Report {
        // §6.3.1: calls that began together must not report together.
        self.due = now + INTERVAL.mul_f32(0.5 + fastrand::f32());
        let ticks = |duration: Duration| (duration.as_micros() * u128::from(clock_rate) / 1_000_000) as u32;
        let Sending { packets, octets, latest } = sending;
        let has_sent = std::mem::replace(&mut self.packets_reported, packets) != packets;
        let sent = latest.filter(|_| has_sent).map(|(then, timestamp)| {
            let timestamp = timestamp.wrapping_add(ticks(now - then));
            SenderInfo { ntp_time: self.ntp_time(now), timestamp, packets, octets }
        });
        let block = self.reception.as_mut().map(|reception| {
            let Reception { ssrc, first, highest, received, reported } = *reception;
            let expected = highest.wrapping_sub(first).wrapping_add(1);
            reception.reported = (expected, received);
            let lately = u64::from(expected.wrapping_sub(reported.0));
            let lost_lately = lately.saturating_sub(received.wrapping_sub(reported.1).into());
            let theirs = self.theirs.filter(|&(source, ..)| source == ssrc);
            let (last_report, delay) = theirs.map_or((0, 0), |(_, stamp, then)| (stamp, to_65536ths(now - then)));
            Block {
                ssrc,
                fraction_lost: (lost_lately * 256 / lately.max(1)).min(255) as u8,
                lost: expected.wrapping_sub(received) as i32,
                highest_sequence: highest,
                jitter: ticks(jitter),
                last_report,
                delay,
            }
        });
        Report { ssrc: self.ssrc, sent, block }
    }

    pub fn name(&self) -> &[u8; 16] {
        &self.name
    }

    fn ntp_time(&self, now: Instant) -> u64 {
        let time = self.origin.1 + (now - self.origin.0);
        (time.as_secs() << 32) | ((u64::from(time.subsec_nanos()) << 32) / 1_000_000_000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn packet(ssrc: u32, sequence: u16) -> Packet<'static> {
        Packet { marker: false, payload_type: 0, sequence, timestamp: sequence.into(), ssrc, payload: &[0; 160] }
    }

    fn over_the_wire(report: Report, to: &Reports) -> Report {
        let mut datagram = Vec::new();
        report.write(&[b'a'; 16], false, &mut datagram);
        to.parse(&datagram).unwrap()
    }

    #[test]
    fn two_ends_find_the_loss_the_jitter_and_the_round_trip_between_them() {
        let start = Instant::now();
        let (mut near, mut far, mut sending) = (Reports::new(start, 1), Reports::new(start, 2), Sending::default());
        for nth in 0..200 {
            let packet = packet(1, 65_500_u16.wrapping_add(nth));
            sending.count(start, &packet);
            if nth % 20 != 7 {
                far.count(&packet);
            }
        }
        let ours = near.next(start + 1000 * MS, sending, Duration::ZERO, 8000);
        far.read(start + 1030 * MS, &over_the_wire(ours, &far), Sending::default(), 8000);
        let theirs = far.next(start + 3000 * MS, Sending::default(), 12 * MS, 8000);
        assert_eq!((theirs.sent, theirs.block.unwrap().fraction_lost), (None, 12));
        near.read(start + 3050 * MS, &over_the_wire(theirs, &near), sending, 8000);

        let FarView { round_trip, loss, jitter } = near.view();
        assert!(round_trip.unwrap().abs_diff(80 * MS) < MS / 10);
        assert_eq!((loss, jitter), (Some(0.05), Some(12 * MS)));
        assert_eq!(far.next(start + 8000 * MS, sending, MS, 8000).block.unwrap().fraction_lost, 0);
    }

    #[test]
    fn a_jump_or_a_new_source_is_no_loss() {
        let mut reports = Reports::new(Instant::now(), 1);
        for (ssrc, sequence) in [(5, 10), (5, 12), (5, 11), (5, 30_000), (5, 30_001), (6, 30_500), (6, 30_501)] {
            reports.count(&packet(ssrc, sequence));
            let lost = reports.next(Instant::now(), Sending::default(), MS, 8000).block.unwrap().lost;
            assert_eq!(lost, i32::from(sequence == 12));
        }
    }

    #[test]
    fn a_stamp_that_we_never_sent_gives_no_round_trip() {
        let (start, mut sending) = (Instant::now(), Sending::default());
        let mut reports = Reports::new(start, 1);
        sending.count(start, &packet(1, 0));
        let stamp = reports.next(start + 1000 * MS, sending, MS, 8000).sent.unwrap().stamp();
        for (last_report, delay) in [(0, 0), (stamp ^ 1 << 30, 0), (stamp.wrapping_add(1 << 20), 0), (stamp, 1 << 20)] {
            let block =
                Block { ssrc: 1, fraction_lost: 0, lost: -3, highest_sequence: 0, jitter: !0, last_report, delay };
            reports.read(start + 2000 * MS, &Report { ssrc: 2, sent: None, block: Some(block) }, sending, 8000);
            assert_eq!(reports.view(), FarView { round_trip: None, loss: Some(0.0), jitter: None });
        }
    }
}
