//! One Twilio call's line. It outlives a stream, since a transfer that nobody answers comes back on a new one.

use std::time::{Duration, Instant};

use antiphon_audio::{EndCause, Line, LineEnd, LineEvent, Playout, TransferError};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::playback::Playback;
use super::{TwilioMessage, TwilioStart};
use crate::Media;
use crate::media::{Codec, Encoding, Packet, Payload, Stream, Wire};

const PCMU: Encoding = Encoding { codec: Codec::Pcmu, payload_type: 0, keys: None };
const FRAME_BYTES: usize = 160;
/// Five seconds of frames in and packets out. When a queue is full, what comes next is dropped.
const QUEUE: usize = 512;

/// What a [`TwilioCall`] needs of whoever holds its socket.
#[derive(Debug, PartialEq, Eq)]
pub enum TwilioNeed {
    /// Send this text.
    Send(String),
    /// Hand the caller to this number or URI.
    Transfer(String),
    /// End the call, for this cause.
    End(EndCause),
}

/// The transport's side of a Twilio call. Its messages become RTP packets, so that it is paced and timed as any call is.
pub struct TwilioCall {
    stream: Stream,
    end: LineEnd,
    playout: Playout,
    /// The line's events pass through here, so that the end of a clip can wait for its mark.
    reported: mpsc::Receiver<LineEvent>,
    events: mpsc::Sender<LineEvent>,
    transfers: mpsc::Receiver<String>,
    timeout: Duration,
    leg: Option<Leg>,
    /// The sequence number and timestamp of the caller's next packet.
    next_packet: (u16, u32),
}

/// One stream of the call.
struct Leg {
    packets: mpsc::Receiver<Paced>,
    playback: Playback,
    last_heard: Instant,
}

struct Paced {
    sequence: u16,
    payload: Vec<u8>,
}

impl Wire for mpsc::Sender<Paced> {
    fn send(&mut self, packet: &Packet) {
        let _ = self.try_send(Paced { sequence: packet.sequence, payload: packet.payload.into() });
    }

    fn follows_reports(&self) -> bool {
        true
    }
}

impl TwilioCall {
    /// A call on the stream that has just started.
    pub fn open(media: &Media, start: &TwilioStart) -> (Self, Line) {
        let (mut stream, mut line) = Stream::open(media, PCMU.codec);
        stream.accept(PCMU.payload_type, Payload::Sound(PCMU.codec));
        let (events, passed_on) = mpsc::channel(QUEUE);
        let mut call = Self {
            end: stream.line().clone(),
            transfers: stream.line().take_transfers(),
            stream,
            playout: line.playout.clone(),
            reported: std::mem::replace(&mut line.events, passed_on),
            events,
            timeout: media.timeout(),
            leg: None,
            next_packet: (0, 0),
        };
        call.attach(start);
        (call, line)
    }

    /// Goes on with the call on another stream.
    pub fn attach(&mut self, start: &TwilioStart) {
        self.detach();
        let (wire, packets) = mpsc::channel(QUEUE);
        let (playback, now) = (Playback::new(start.stream.clone(), self.playout.clears()), Instant::now());
        self.stream.listen(now, true);
        self.stream.send_to(PCMU, wire);
        self.leg = Some(Leg { packets, playback, last_heard: now });
    }

    /// The stream has ended. Nothing is heard or said until there is another.
    pub fn detach(&mut self) {
        let now = Instant::now();
        self.stream.listen(now, false);
        self.stream.stop_sending();
        self.leg.iter_mut().for_each(|leg| leg.playback.confirm(now));
        self.pass_on_played();
        self.leg = None;
    }

    /// Takes a message from Twilio, and says whether the stream goes on. One that cannot be read is counted.
    pub fn receive(&mut self, text: &str) -> bool {
        let (Some(leg), now) = (&mut self.leg, Instant::now()) else { return false };
        match TwilioMessage::parse(text) {
            Ok(TwilioMessage::Media(sound)) => {
                leg.last_heard = now;
                sound.chunks(FRAME_BYTES).for_each(|payload| self.hear(now, payload));
            }
            Ok(TwilioMessage::Key(key)) => self.end.report(LineEvent::Key(key)),
            Ok(TwilioMessage::Mark(name)) => {
                leg.playback.on_mark(now, &name);
                self.pass_on_played();
            }
            Ok(TwilioMessage::Stop) => return false,
            Ok(TwilioMessage::Start(_) | TwilioMessage::Other) => {}
            Err(_) => self.stream.drop_malformed(),
        }
        // A burst after a stall must not overflow the line's queue before `need` is next asked.
        while let Ok(event) = self.reported.try_recv() {
            self.on_event(event);
        }
        true
    }

    /// Carries the call until it needs something. It may be cancelled at any point.
    pub async fn need(&mut self) -> TwilioNeed {
        loop {
            if let Some(text) = self.leg.as_mut().and_then(|leg| leg.playback.messages.pop_front()) {
                return TwilioNeed::Send(text);
            }
            let silent_at = self.leg.as_ref().map(|leg| leg.last_heard + self.timeout);
            let deadline = silent_at.into_iter().chain(self.stream.deadline()).min();
            tokio::select! {
                biased;
                Some(event) = self.reported.recv() => self.on_event(event),
                () = self.end.hang_up_asked() => return TwilioNeed::End(EndCause::AgentHungUp),
                Some(target) = self.transfers.recv() => return TwilioNeed::Transfer(target),
                () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                    let now = Instant::now();
                    if silent_at.is_some_and(|at| at <= now) {
                        return TwilioNeed::End(EndCause::MediaTimeout);
                    }
                    self.stream.poll(now);
                }
            }
        }
    }

    /// Tells the agent that the caller is still here.
    pub fn transfer_failed(&self, error: TransferError) {
        self.end.report(LineEvent::TransferFailed(error));
    }

    /// Closes the line.
    pub fn end(self, cause: EndCause) {
        self.stream.end(cause);
    }

    /// TCP loses and reorders nothing, so the sound itself is the clock.
    fn hear(&mut self, now: Instant, payload: &[u8]) {
        let ((sequence, timestamp), payload_type) = (self.next_packet, PCMU.payload_type);
        self.stream.receive(now, &Packet { marker: false, payload_type, sequence, timestamp, ssrc: 1, payload });
        self.next_packet = (sequence.wrapping_add(1), timestamp.wrapping_add(payload.len() as u32));
    }

    fn on_event(&mut self, event: LineEvent) {
        let (LineEvent::Sent(sent), Some(leg)) = (&event, &mut self.leg) else {
            let _ = self.events.try_send(event);
            return;
        };
        // The pacer hands a packet to the wire just before it reports it.
        let paced = std::iter::from_fn(|| leg.packets.try_recv().ok()).find(|paced| paced.sequence == sent.sequence);
        leg.playback.on_packet(*sent, &paced.map(|paced| paced.payload).unwrap_or_default(), self.playout.clears());
        self.pass_on_played();
    }

    fn pass_on_played(&mut self) {
        for sent in self.leg.iter_mut().flat_map(|leg| leg.playback.played.drain(..)) {
            let _ = self.events.try_send(LineEvent::Sent(sent));
        }
    }
}
