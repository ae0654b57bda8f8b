//! One call's audio, both ways, between a transport's RTP packets and a [`Line`].

use std::time::{Duration, Instant};

use antiphon_audio::{EndCause, Ending, Heard, Line, LineEnd, LineEvent, MediaQuality, SampleRate};

use super::jitter::{Content, Fates, JitterBuffer};
use super::keys::Keypad;
use super::pacer::Paced;
use super::{Codec, Encoding, FarView, Media, Packet, Suite, Wire};

/// RFC 3389. Far ends send it whether or not it was agreed.
const COMFORT_NOISE: u8 = 13;
/// A change in transit beyond this is a jump in the timestamps, not jitter.
const MOST_JITTER_SECONDS: f64 = 1.0;

/// What a payload type stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Sound(Codec),
    Keys,
    ComfortNoise,
}

/// Dropping it closes the line, as a failure unless [`Stream::end`] gave a cause.
pub(crate) struct Stream {
    media: Media,
    line: LineEnd,
    paced: Paced,
    codec: Codec,
    heard_rate: SampleRate,
    payloads: [Option<Payload>; 128],
    buffer: JitterBuffer,
    keypad: Keypad,
    listening: bool,
    /// The part of the buffer's figures that is in the totals already.
    tallied: Fates,
    dropped: u64,
    /// The last packet of sound: when it came, its timestamp and its length.
    last_arrival: Option<(Instant, u32, Duration)>,
    jitter_seconds: f64,
    cause: EndCause,
    /// For the figures that the line ends with.
    pub far_view: FarView,
    pub suite: Option<Suite>,
}

fn reporter(line: &LineEnd) -> impl FnMut(Heard) {
    |heard| line.report(LineEvent::Heard(heard))
}

impl Stream {
    /// It listens from the start, and sends once [`Stream::send_to`] is called.
    pub fn open(media: &Media, codec: Codec) -> (Self, Line) {
        let (heard_rate, spoken_rate) = codec.line_rates();
        let (line, end, source) = antiphon_audio::line(heard_rate, spoken_rate);
        let mut payloads = [None; 128];
        payloads[usize::from(COMFORT_NOISE)] = Some(Payload::ComfortNoise);
        let stream = Self {
            media: media.clone(),
            paced: media.0.pacer.add(source, end.clone()),
            line: end,
            codec,
            heard_rate,
            payloads,
            buffer: JitterBuffer::new(Instant::now(), codec, heard_rate),
            keypad: Keypad::default(),
            listening: true,
            tallied: Fates::default(),
            dropped: 0,
            last_arrival: None,
            jitter_seconds: 0.0,
            cause: EndCause::TransportFailed,
            far_view: FarView::default(),
            suite: None,
        };
        (stream, line)
    }

    pub fn line(&self) -> &LineEnd {
        &self.line
    }

    /// Gives a payload type a meaning. Earlier ones stay, as packets may be in flight when a call changes codec.
    pub fn accept(&mut self, payload_type: u8, payload: Payload) {
        self.payloads[usize::from(payload_type & 0x7F)] = Some(payload);
    }

    pub fn accepts(&self, payload_type: u8) -> bool {
        self.payload_of(payload_type).is_some()
    }

    pub fn send_to(&mut self, encoding: Encoding, wire: impl Wire + 'static) {
        self.codec = encoding.codec;
        self.paced.send_to(encoding, Box::new(wire));
    }

    /// The keys take the place of whatever is playing. On hold they wait.
    pub fn press(&self, keys: String) {
        self.paced.press(keys);
    }

    /// The SSRC of our packets.
    pub fn ssrc(&self) -> u32 {
        self.paced.ssrc
    }

    /// The interarrival jitter of the far end's packets.
    pub fn jitter(&self) -> Duration {
        Duration::from_secs_f64(self.jitter_seconds)
    }

    pub fn stop_sending(&self) {
        self.paced.hold();
    }

    /// While it does not listen, packets (music on hold) are ignored and no frames are made up.
    pub fn listen(&mut self, now: Instant, listening: bool) {
        if listening && !self.listening {
            self.buffer.restart(now);
        }
        self.listening = listening;
    }

    pub fn receive(&mut self, now: Instant, packet: &Packet) {
        if !self.listening {
            return;
        }
        let content = match self.payload_of(packet.payload_type) {
            // RFC 6263 §4: keep-alives are empty, or of a type that was not agreed.
            None => Content::Other,
            Some(Payload::Sound(_)) if packet.payload.is_empty() => Content::Other,
            Some(Payload::Sound(codec)) => {
                let Some(samples) = codec.samples_in(packet.payload, self.heard_rate) else {
                    return self.drop_malformed();
                };
                self.measure_jitter(now, packet.timestamp, self.heard_rate.duration(samples), codec);
                Content::Sound(codec, samples)
            }
            Some(Payload::ComfortNoise) => Content::ComfortNoise,
            Some(Payload::Keys) if packet.payload.len() < 4 => return self.drop_malformed(),
            Some(Payload::Keys) => {
                if let Some(key) = self.keypad.read(now, packet) {
                    self.line.report(LineEvent::Key(key));
                }
                Content::Other
            }
        };
        self.buffer.push(now, packet, content, &mut reporter(&self.line));
        self.tally();
    }

    pub fn drop_malformed(&mut self) {
        self.dropped += 1;
        self.media.tally().malformed_rtp.add(1);
    }

    pub fn drop_stranger(&mut self) {
        self.dropped += 1;
        self.media.tally().stranger_packets.add(1);
    }

    /// When [`Stream::poll`] next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.listening.then(|| self.buffer.deadline())
    }

    /// Makes up what is overdue. Hand over every packet that has arrived first.
    pub fn poll(&mut self, now: Instant) {
        if self.listening {
            self.buffer.poll(now, &mut reporter(&self.line));
            self.tally();
        }
    }

    pub fn end(mut self, cause: EndCause) {
        self.cause = cause;
    }

    fn payload_of(&self, payload_type: u8) -> Option<Payload> {
        self.payloads[usize::from(payload_type & 0x7F)]
    }

    /// RFC 3550 §6.4.1.
    fn measure_jitter(&mut self, now: Instant, timestamp: u32, length: Duration, codec: Codec) {
        if let Some((then, earlier, earlier_length)) = self.last_arrival.replace((now, timestamp, length)) {
            let sent_apart = f64::from(timestamp.wrapping_sub(earlier) as i32) / f64::from(codec.clock_rate());
            let change = ((now - then).as_secs_f64() - sent_apart).abs();
            if let Some(pacing) = self.media.pacing()
                && Duration::try_from_secs_f64(sent_apart) == Ok(earlier_length)
            {
                pacing.note((now - then).abs_diff(earlier_length));
            }
            if change < MOST_JITTER_SECONDS {
                self.jitter_seconds += (change - self.jitter_seconds) / 16.0;
            }
        }
    }

    fn tally(&mut self) {
        let (fates, tally) = (self.buffer.fates(), self.media.tally());
        let before = std::mem::replace(&mut self.tallied, fates);
        tally.packets_received.add(fates.played - before.played);
        tally.packets_lost.add(fates.lost - before.lost);
        tally.malformed_rtp.add(fates.undecodable - before.undecodable);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let fates = self.buffer.fates();
        let quality = MediaQuality {
            codec: self.codec.name().into(),
            packets_received: fates.played,
            packets_lost: fates.lost,
            packets_dropped: self.dropped + fates.duplicated + fates.undecodable,
            packets_sent: self.paced.packets_sent(),
            jitter: self.jitter(),
            round_trip: self.far_view.round_trip,
            far_loss: self.far_view.loss,
            far_jitter: self.far_view.jitter,
            encryption: self.suite.map(|suite| suite.name().into()),
        };
        self.line.end(Ending { cause: self.cause, quality });
    }
}
