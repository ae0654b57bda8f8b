//! One browser's call, from its answer to its end.

use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_audio::{EndCause, Line, LineEvent};
use futures_util::FutureExt;
use parking_lot::Mutex;
use rtc::data_channel::RTCDataChannelId;
use rtc::peer_connection::event::{RTCDataChannelEvent, RTCPeerConnectionEvent};
use rtc::peer_connection::message::{RTCMessage, TaggedRTCMessage};
use rtc::peer_connection::state::RTCPeerConnectionState;
use rtc::rtp;
use rtc::sansio::Protocol;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::channel::{self, Said};
use super::peer::{Outbox, Peer, PeerWire};
use super::port::Delivery;
use crate::Media;
use crate::media::{Codec, Encoding, Packet, Payload, Stream};

/// Notices are held back while this many bytes of them are not yet acknowledged.
const UNACKNOWLEDGED_LIMIT: usize = 256 * 1024;
/// After we hang up, the last notices have this long to reach the browser.
const LINGER: Duration = Duration::from_secs(1);
/// After its TCP connection closes, a browser has this long to come back by another way.
const RECONNECT: Duration = Duration::from_secs(5);
/// Packets taken in one go, so that a flood cannot keep a call from its other work.
const BURST: usize = 64;

pub(super) struct Session {
    pub media: Media,
    pub peer: Arc<Mutex<Peer>>,
    pub payload_type: u8,
    pub deliveries: mpsc::Receiver<Delivery>,
    pub notices: mpsc::Receiver<String>,
    /// Where the line goes, and the offer's place among those that wait to connect.
    pub connecting: Option<(oneshot::Sender<Line>, OwnedSemaphorePermit)>,
    pub caller_left: CancellationToken,
    pub closing: CancellationToken,
}

/// What a session learns as it goes.
struct Running {
    session: Session,
    outbox: Arc<Outbox>,
    stream: Option<Stream>,
    channel: Option<RTCDataChannelId>,
    timeout: Duration,
    began: Instant,
    /// When the TCP connection that was in use closed.
    cut_off: Option<Instant>,
    /// More notices may come.
    notifying: bool,
}

impl Session {
    pub async fn run(self) {
        let (timeout, began, outbox) = (self.media.timeout(), Instant::now(), Arc::default());
        let mut running = Running {
            session: self,
            outbox,
            stream: None,
            channel: None,
            timeout,
            began,
            cut_off: None,
            notifying: true,
        };
        let (caller_left, closing) = (running.session.caller_left.clone(), running.session.closing.clone());
        let cause = tokio::select! {
            cause = AssertUnwindSafe(running.converse()).catch_unwind() => cause.unwrap_or(EndCause::Panicked),
            () = caller_left.cancelled() => EndCause::CallerHungUp,
            () = closing.cancelled() => EndCause::AgentHungUp,
        };
        running.session.connecting = None;
        if let Some(stream) = running.stream.take() {
            stream.end(cause);
        }
        if cause == EndCause::AgentHungUp {
            let _ = tokio::time::timeout(LINGER, running.linger()).await;
        }
        let mut peer = running.session.peer.lock();
        let _ = peer.connection.close();
        peer.flush(None);
    }
}

impl Running {
    async fn converse(&mut self) -> EndCause {
        loop {
            if let Break(cause) = self.step().await {
                return cause;
            }
        }
    }

    async fn linger(&mut self) {
        while self.channel.is_some() && (self.notifying || self.unacknowledged() > 0) && self.step().await.is_continue()
        {
        }
    }

    fn unacknowledged(&self) -> usize {
        let connection = &mut self.session.peer.lock().connection;
        self.channel.and_then(|id| connection.data_channel(id)).map_or(0, |channel| channel.outstanding_bytes())
    }

    /// When the browser is given up, unless it is heard from.
    fn give_up_at(&self, peer: &Peer) -> Instant {
        match self.cut_off {
            _ if self.session.connecting.is_some() => self.began + self.timeout,
            Some(cut_off) if cut_off >= peer.last_consent => cut_off + RECONNECT.min(self.timeout),
            _ => peer.last_consent + self.timeout,
        }
    }

    /// Waits for something to happen, and deals with it.
    async fn step(&mut self) -> ControlFlow<EndCause> {
        let deadline = {
            let mut peer = self.session.peer.lock();
            let timers = [peer.connection.poll_timeout(), self.stream.as_ref().and_then(Stream::deadline)];
            timers.into_iter().flatten().fold(self.give_up_at(&peer), Instant::min)
        };
        let can_notify = self.notifying && self.channel.is_some() && self.unacknowledged() < UNACKNOWLEDGED_LIMIT;
        let (line, connecting) = (self.stream.as_ref().map(Stream::line), &mut self.session.connecting);
        let unwanted = async {
            match (line, connecting) {
                (Some(line), _) => line.hang_up_asked().await,
                (_, Some((line, _))) => line.closed().await,
                _ => std::future::pending().await,
            }
        };
        let (mut delivery, mut notice) = (None, None);
        tokio::select! {
            next = self.session.deliveries.recv() => delivery = next,
            next = self.session.notices.recv(), if can_notify => (self.notifying, notice) = (next.is_some(), next),
            () = self.outbox.left_waiting.notified() => {}
            () = tokio::time::sleep_until(deadline.into()) => {}
            () = unwanted => return Break(EndCause::AgentHungUp),
        }

        let shared = self.session.peer.clone();
        let peer = &mut *shared.lock();
        if let Some(notice) = notice {
            self.say(peer, notice);
        }
        for _ in 0..BURST {
            match delivery.take().or_else(|| self.session.deliveries.try_recv().ok()) {
                Some(Delivery::Packet { at, link, bytes }) => peer.receive(at, link, bytes),
                Some(Delivery::Closed(link)) => {
                    self.cut_off = peer.is_in_use(link).then(Instant::now).or(self.cut_off);
                    peer.forget(link);
                }
                None => break,
            }
            self.take_output(peer)?;
        }
        let now = Instant::now();
        if peer.connection.poll_timeout().is_some_and(|due| due <= now) {
            let _ = peer.connection.handle_timeout(now);
            self.take_output(peer)?;
        }
        peer.speak(&self.outbox);
        // Packets that are only waiting to be read are not missing.
        if let Some(stream) = self.stream.as_mut().filter(|_| self.session.deliveries.is_empty()) {
            stream.poll(now);
        }
        if now < self.give_up_at(peer) {
            Continue(())
        } else if self.cut_off.is_some_and(|cut_off| cut_off >= peer.last_consent) {
            Break(EndCause::TransportFailed)
        } else {
            Break(EndCause::MediaTimeout)
        }
    }

    fn take_output(&mut self, peer: &mut Peer) -> ControlFlow<EndCause> {
        loop {
            if let Some(event) = peer.connection.poll_event() {
                self.take_event(event)?;
            } else if let Some(TaggedRTCMessage { now, message }) = peer.connection.poll_read() {
                peer.last_consent = peer.last_consent.max(now);
                match message {
                    RTCMessage::RtpPacket(_, packet) => self.hear(now, &packet),
                    RTCMessage::DataChannelMessage(_, message) => self.read(peer, &message.data)?,
                    _ => {}
                }
            } else {
                return if peer.is_closed() { Break(EndCause::CallerHungUp) } else { Continue(()) };
            }
        }
    }

    fn take_event(&mut self, event: RTCPeerConnectionEvent) -> ControlFlow<EndCause> {
        use RTCPeerConnectionEvent::{OnConnectionStateChangeEvent as OnState, OnDataChannel};
        match event {
            OnState(RTCPeerConnectionState::Connected) => self.open_line(),
            OnState(RTCPeerConnectionState::Failed) => return Break(EndCause::TransportFailed),
            OnDataChannel(RTCDataChannelEvent::OnOpen(id)) => self.channel = self.channel.or(Some(id)),
            OnDataChannel(RTCDataChannelEvent::OnClose(id)) if self.channel == Some(id) => {
                return Break(EndCause::CallerHungUp);
            }
            _ => {}
        }
        Continue(())
    }

    fn open_line(&mut self) {
        let Some((connected, _)) = self.session.connecting.take() else { return };
        let (mut stream, line) = Stream::open(&self.session.media, Codec::Opus);
        let wire = PeerWire { peer: self.session.peer.clone(), outbox: self.outbox.clone() };
        stream.accept(self.session.payload_type, Payload::Sound(Codec::Opus));
        stream.send_to(Encoding { codec: Codec::Opus, payload_type: self.session.payload_type, keys: None }, wire);
        self.stream = Some(stream);
        // A line that nobody takes is dropped, which hangs up.
        let _ = connected.send(line);
    }

    fn hear(&mut self, at: Instant, packet: &rtp::Packet) {
        let rtp::Header { marker, payload_type, sequence_number: sequence, timestamp, ssrc, .. } = packet.header;
        if let Some(stream) = &mut self.stream {
            stream.receive(at, &Packet { marker, payload_type, sequence, timestamp, ssrc, payload: &packet.payload });
        }
    }

    fn read(&mut self, peer: &mut Peer, message: &[u8]) -> ControlFlow<EndCause> {
        let report = |event| self.stream.iter().zip([event]).for_each(|(stream, event)| stream.line().report(event));
        match channel::read(message) {
            Some(Said::Key(key)) => report(LineEvent::Key(key)),
            Some(Said::Text(text)) => report(LineEvent::Typed(text)),
            Some(Said::TooLong) => self.say(peer, channel::TOO_LONG.into()),
            Some(Said::Bye) => return Break(EndCause::CallerHungUp),
            None => {}
        }
        Continue(())
    }

    fn say(&self, peer: &mut Peer, text: String) {
        let channel = self.channel.and_then(|id| peer.connection.data_channel(id));
        if let Some(mut channel) = channel.filter(|channel| channel.outstanding_bytes() < UNACKNOWLEDGED_LIMIT) {
            let _ = channel.send_text(Instant::now(), text);
        }
    }
}
