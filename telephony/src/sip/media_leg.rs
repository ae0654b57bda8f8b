//! A SIP call's RTP and RTCP, and the stream between them and the line.

mod ports;
mod wire;

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{EndCause, Line, LineEnd, LineEvent};
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub(super) use self::ports::Ports;
use self::wire::{Inlet, Outlet, UdpWire};
use super::latch::Latch;
use super::liveness::{Liveness, Verdict};
use super::sdp::{Local, Remote};
use crate::Media;
use crate::media::{Encoding, Packet, Reports, Stream, is_rtcp};

/// Above any MTU. A longer datagram is cut, and then holds more sound than a packet may.
const DATAGRAM_LIMIT: usize = 2048;
/// Datagrams read in one go, so that a flood cannot keep a call from its signalling.
const BURST: usize = 64;

pub(super) struct MediaLeg {
    ports: Ports,
    stream: Stream,
    latch: Latch,
    inlet: Inlet,
    outlet: Arc<Mutex<Outlet>>,
    liveness: Liveness,
    reports: Reports,
    /// Where the far end's RTCP has come from.
    rtcp_source: Option<SocketAddr>,
    keys: mpsc::Receiver<String>,
    remote: Remote,
    /// `None` on hold.
    encoding: Option<Encoding>,
}

impl MediaLeg {
    pub fn start(media: &Media, ports: Ports, local: &Local, remote: Remote) -> (Self, Line) {
        let (now, (stream, line)) = (Instant::now(), Stream::open(media, remote.codec));
        let mut leg = Self {
            ports,
            latch: Latch::default(),
            inlet: Inlet::default(),
            outlet: Arc::default(),
            liveness: Liveness::new(now, media.timeout()),
            reports: Reports::new(now, stream.ssrc()),
            rtcp_source: None,
            keys: stream.line().take_keys(),
            stream,
            remote,
            encoding: None,
        };
        leg.apply(local, true);
        (leg, line)
    }

    pub fn line(&self) -> &LineEnd {
        self.stream.line()
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Follows a new description from the far end. If it is an offer, `local` has answered it already.
    pub fn update(&mut self, local: &Local, remote: Remote) {
        let before = std::mem::replace(&mut self.remote, remote);
        let place = |remote: &Remote| (remote.address, remote.rtcp_port, remote.rtcp_mux);
        if place(&before) != place(&self.remote) {
            self.rtcp_source = None;
        }
        self.apply(local, before.receives);
    }

    fn apply(&mut self, local: &Local, received_before: bool) {
        let now = Instant::now();
        let Remote { address, sends, receives, .. } = self.remote;
        for format in self.remote.formats.iter().chain(local.formats()) {
            self.stream.accept(format.payload_type, format.payload);
        }
        if let Some(address) = address {
            self.latch.announce(now, self.ports.in_our_family(address));
        }
        self.inlet.rekey(now, self.remote.keying());
        self.stream.suite = local.keying().map(|keying| keying.suite);
        let mut outlet = self.outlet.lock();
        outlet.rekey(local.keying());
        outlet.destination = self.latch.destination();
        drop(outlet);

        // A far end that will not hear us has put us on hold, and what it sends is music.
        self.stream.listen(now, receives);
        self.liveness.expect_media(now, sends && receives);
        if receives != received_before {
            self.line().report(LineEvent::Hold(!receives));
        }
        if receives && !received_before {
            self.latch.resume();
        }
        let encoding = receives.then(|| self.remote.encoding());
        if std::mem::replace(&mut self.encoding, encoding) != encoding {
            let wire = UdpWire { socket: self.ports.rtp.clone(), outlet: self.outlet.clone(), datagram: Vec::new() };
            match encoding {
                Some(encoding) => self.stream.send_to(encoding, wire),
                None => self.stream.stop_sending(),
            }
        }
    }

    pub fn saw_signalling(&mut self) {
        self.liveness.signalling(Instant::now());
    }

    /// Carries the audio until the far end's silence needs something done. It is safe to cancel.
    pub async fn carry(&mut self) -> Verdict {
        let mut datagram = [0; DATAGRAM_LIMIT];
        // Putting one timer off takes no lock, where making one for each packet would take two.
        let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let deadline = self.liveness.deadline().min(self.reports.deadline());
            timer.as_mut().reset(self.stream.deadline().into_iter().fold(deadline, Instant::min).into());
            tokio::select! {
                biased;
                Some(keys) = self.keys.recv() => self.stream.press(keys),
                _ = poll_fn(|task| self.ports.rtp.poll_recv_ready(task)) => {}
                _ = poll_fn(|task| self.ports.rtcp.poll_recv_ready(task)) => {}
                () = &mut timer => {}
            }
            let mut drained = false;
            for _ in 0..BURST {
                if let Ok((length, source, arrived)) = self.ports.try_read_rtp(&mut datagram) {
                    self.take_rtp(arrived, &mut datagram[..length], source);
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
            if self.reports.deadline() <= now {
                self.report(now, false);
            }
            if let Some(verdict) = self.liveness.poll(now) {
                return verdict;
            }
            if !drained {
                tokio::task::yield_now().await;
            }
        }
    }

    fn take_rtp(&mut self, now: Instant, datagram: &mut [u8], source: SocketAddr) {
        // With its marker, a payload type from 64 to 95 looks like RTCP.
        if is_rtcp(datagram) && !self.stream.accepts(datagram[1]) {
            return self.take_rtcp(datagram, source);
        }
        let Some(packet) = self.inlet.open(now, datagram).and_then(Packet::parse) else {
            return self.stream.drop_malformed();
        };
        if !self.latch.admit(now, source, self.stream.accepts(packet.payload_type)) {
            return self.stream.drop_stranger();
        }
        self.outlet.lock().destination = self.latch.destination();
        self.liveness.media(now);
        self.reports.count(&packet);
        self.stream.receive(now, &packet);
    }

    fn take_rtcp(&mut self, datagram: &[u8], source: SocketAddr) {
        if !is_rtcp(datagram) {
            return self.stream.drop_malformed();
        }
        // A NAT gives RTCP a port of its own, so only its host is checked.
        if self.latch.destination().is_none_or(|caller| caller.ip() != source.ip()) {
            return self.stream.drop_stranger();
        }
        let Some(report) = self.inlet.open_rtcp(datagram).and_then(|plain| self.reports.parse(&plain)) else {
            return self.stream.drop_malformed();
        };
        let now = Instant::now();
        self.liveness.media(now);
        // Others may share that host. The far end's reports name its source or ours.
        if self.inlet.is_encrypted() || report.block.is_some() || self.reports.far_source() == Some(report.ssrc) {
            self.rtcp_source = Some(source);
            let sending = self.outlet.lock().sending;
            self.reports.read(now, &report, sending, self.remote.codec.clock_rate());
            self.stream.far_view = self.reports.view();
        }
    }

    fn report(&mut self, now: Instant, leaving: bool) {
        let (sending, mut datagram) = (self.outlet.lock().sending, Vec::new());
        let report = self.reports.next(now, sending, self.stream.jitter(), self.remote.codec.clock_rate());
        report.write(self.reports.name(), leaving, &mut datagram);
        let Some(destination) = self.rtcp_destination() else { return };
        if let Some(srtp) = &mut self.outlet.lock().srtp {
            let Some(protected) = srtp.protect_rtcp(&datagram) else { return };
            datagram = protected.into();
        }
        let socket = if self.remote.rtcp_mux { &*self.ports.rtp } else { &self.ports.rtcp };
        let _ = socket.try_send_to(&datagram, destination);
    }

    /// Behind NAT, the port in the SDP is of no use, and we wait to see where the far end's RTCP comes from.
    fn rtcp_destination(&self) -> Option<SocketAddr> {
        let (rtp, announced) = (self.latch.destination()?, self.ports.in_our_family(self.remote.address?));
        match self.rtcp_source {
            _ if self.remote.rtcp_mux => Some(rtp),
            Some(source) => Some(source),
            None => self.remote.rtcp_port.filter(|_| rtp == announced).map(|port| SocketAddr::new(rtp.ip(), port)),
        }
    }

    pub fn end(mut self, cause: EndCause) {
        self.report(Instant::now(), true);
        self.stream.end(cause);
    }
}
