//! Turns packets that are in order into dated frames, and fills the time that no packet covers.

use std::time::{Duration, Instant};

use antiphon_audio::{FRAME, Frame, Heard, SampleRate};

use super::{Arrival, Content, Fates};
use crate::media::Codec;
use crate::media::clock::{Position, RtpClock};
use crate::media::codec::{Decoder, LONGEST_PACKET_MS};

/// When packets stop without warning, this long past the next one's time (and the line's spread) it is silence.
const PATIENCE: Duration = Duration::from_millis(40);
/// Silence is made up this far behind real time (and the line's spread), so that it seldom overlaps a talkspurt.
const SLACK: Duration = Duration::from_millis(5);
/// The most sound that is made up in one go. Only a process that was suspended falls further behind.
const MOST_MADE_UP: Duration = Duration::from_secs(2);
/// How far back the timestamp of a duplicate or a straggler may lie.
const MOST_STALE: Position = 3_000_000_000;
const LONGEST_PACKET: Duration = Duration::from_millis(LONGEST_PACKET_MS as u64);
const OPUS_QUANTUM: Duration = Duration::from_micros(2500);

/// The last packet of sound.
#[derive(Clone, Copy)]
struct Last {
    timestamp: u32,
    start: Position,
    length: Duration,
}

pub(super) struct Timeline {
    pub fates: Fates,
    rate: SampleRate,
    decoder: Decoder,
    clock: RtpClock,
    last: Option<Last>,
    /// Sequence numbers that went missing since `last`.
    missing: u32,
    /// The sound made up since `last`.
    made_up: Duration,
    /// The far end is taken to be silent.
    quiet: bool,
    /// The date of the last frame.
    heard_until: Instant,
    samples: Vec<i16>,
}

fn nanos(duration: Duration) -> Position {
    duration.as_nanos() as Position
}

impl Timeline {
    pub fn new(now: Instant, codec: Codec, rate: SampleRate) -> Self {
        Self {
            fates: Fates::default(),
            rate,
            decoder: Decoder::new(codec, rate),
            clock: RtpClock::new(now),
            last: None,
            missing: 0,
            made_up: Duration::ZERO,
            quiet: true,
            heard_until: now,
            samples: Vec::with_capacity(rate.samples(LONGEST_PACKET)),
        }
    }

    pub fn restart(&mut self, now: Instant) {
        self.change_source();
        (self.quiet, self.heard_until) = (true, now);
    }

    /// Timestamps from here on have nothing to do with earlier ones.
    pub fn change_source(&mut self) {
        (self.last, self.missing) = (None, 0);
        self.clock.reset();
    }

    pub fn spread(&self) -> Duration {
        self.clock.spread()
    }

    pub fn date_of_start(&self, arrival: &Arrival) -> Option<Instant> {
        self.clock.date(self.start_of(arrival)?)
    }

    /// Whether a packet's time has been passed, lately.
    pub fn is_past(&self, arrival: &Arrival) -> bool {
        let Some((last, start)) = self.last.zip(self.start_of(arrival)) else { return true };
        (0..MOST_STALE).contains(&(last.start - start))
    }

    pub fn missed(&mut self, arrival: &Arrival) {
        if let (Content::Sound(_, samples), Some(start)) = (arrival.content, self.start_of(arrival)) {
            self.clock.missed(start + nanos(self.rate.duration(samples)), arrival.at);
        }
    }

    pub fn deadline(&self) -> Instant {
        let wait = match self.last {
            Some(last) if !self.quiet => last.length + PATIENCE,
            // A talkspurt may be filling a long packet just now.
            Some(last) => FRAME.max(last.length) + SLACK,
            None => FRAME + SLACK,
        };
        self.heard_until + wait + self.spread()
    }

    /// Fills the time since packets stopped.
    pub fn make_up(&mut self, now: Instant, out: &mut impl FnMut(Heard)) {
        if now - self.heard_until > MOST_MADE_UP {
            self.heard_until = now - MOST_MADE_UP;
        }
        while self.deadline() <= now {
            if self.quiet {
                self.silence(now, FRAME, self.heard_until + FRAME, out);
                self.made_up += FRAME;
            } else {
                // On a jittery line the first of it may yet prove to be loss, so it is no evidence of silence.
                let doubt = FRAME * (1 + self.spread().div_duration_f32(2 * FRAME) as u32).min(3);
                self.conceal(now, doubt, None, self.heard_until + doubt, out);
                self.made_up += doubt;
                self.quiet = true;
            }
        }
    }

    /// Plays the next packet, which follows `missing` that never came.
    pub fn play(&mut self, now: Instant, arrival: &Arrival, missing: u16, out: &mut impl FnMut(Heard)) {
        self.missing = self.missing.saturating_add(u32::from(missing));
        let Content::Sound(codec, samples) = arrival.content else {
            self.quiet |= arrival.content == Content::ComfortNoise;
            return;
        };
        if codec != self.decoder.codec() {
            self.decoder = Decoder::new(codec, self.rate);
            self.change_source();
        }
        let length = self.rate.duration(samples);
        let start = self.start_of(arrival).unwrap_or(0);
        let on_clock = self.clock.observe(start + nanos(length), length, arrival.at);
        let ends_at = self.clock.date(start + nanos(length)).unwrap_or(arrival.at);
        let starts_at = ends_at.checked_sub(length).unwrap_or(ends_at);
        let uncovered = match self.last {
            Some(last) if on_clock => Duration::from_nanos((start - last.start - nanos(last.length)).max(0) as u64),
            // With no timestamps to go by, only a silence is made to reach the sound.
            _ if self.quiet => self.made_up + (starts_at - self.heard_until),
            _ => Duration::ZERO,
        };
        self.bridge(now, arrival, uncovered, starts_at, out);

        // Sound is played whole even if its time was filled already: it is a talkspurt's start, or was merely late.
        self.samples.resize(samples, 0);
        let sound = self.decoder.decode(&arrival.payload, &mut self.samples);
        if sound {
            self.fates.played += 1;
            self.emit(arrival.at, ends_at, Some(arrival.sequence), false, out);
        } else {
            self.fates.undecodable += 1;
            self.conceal(now, length, None, ends_at, out);
        }
        self.last = Some(Last { timestamp: arrival.timestamp, start, length });
        (self.missing, self.made_up, self.quiet) = (0, Duration::ZERO, false);
    }

    /// Fills what is left of the time between the last sound and `next`: loss is concealed, and the rest was silence.
    fn bridge(&mut self, now: Instant, next: &Arrival, time: Duration, until: Instant, out: &mut impl FnMut(Heard)) {
        let packet = self.last.map_or(FRAME, |last| last.length);
        // A sequence number that went missing with no time to fill was a key's, or a jump.
        let lost = self.missing.min(time.div_duration_f32(packet).round() as u32);
        self.fates.lost += u64::from(lost);
        let left = time.saturating_sub(self.made_up).min(MOST_MADE_UP);
        let left = OPUS_QUANTUM * (left.as_nanos() / OPUS_QUANTUM.as_nanos()) as u32;
        let mut concealed = left.min(packet.saturating_mul(lost));
        let before = |span| until.checked_sub(span).unwrap_or(until);
        self.silence(now, left - concealed, before(concealed), out);
        while !concealed.is_zero() {
            let step = if concealed > packet { (concealed - packet).min(FRAME) } else { concealed };
            concealed -= step;
            self.conceal(now, step, concealed.is_zero().then_some(&next.payload), before(concealed), out);
        }
    }

    fn silence(&mut self, now: Instant, length: Duration, ends_at: Instant, out: &mut impl FnMut(Heard)) {
        self.samples.clear();
        self.samples.resize(self.rate.samples(length), 0);
        self.emit(now, ends_at, None, false, out);
    }

    fn conceal(
        &mut self,
        now: Instant,
        length: Duration,
        following: Option<&[u8]>,
        ends_at: Instant,
        out: &mut impl FnMut(Heard),
    ) {
        self.samples.clear();
        self.samples.resize(self.rate.samples(length), 0);
        // After a silence, the sound before it is nothing to go on from.
        if !self.quiet {
            self.decoder.conceal(following, &mut self.samples);
        }
        self.emit(now, ends_at, None, true, out);
    }

    /// Hands over `self.samples`, which end at `end`. Dates never go back.
    fn emit(
        &mut self,
        arrived: Instant,
        end: Instant,
        sequence: Option<u16>,
        concealed: bool,
        out: &mut impl FnMut(Heard),
    ) {
        let mut left = self.samples.len();
        for frame in Frame::split(self.rate, &self.samples) {
            left -= frame.samples().len();
            self.heard_until = self.heard_until.max(end.checked_sub(self.rate.duration(left)).unwrap_or(end));
            out(Heard { frame, ends_at: self.heard_until, arrived, sequence, concealed });
        }
    }

    fn start_of(&self, arrival: &Arrival) -> Option<Position> {
        let last = self.last?;
        let ticks = i64::from(arrival.timestamp.wrapping_sub(last.timestamp) as i32);
        // Wild timestamps must not walk the position out of range.
        let step = ticks * 1_000_000_000 / i64::from(self.decoder.codec().clock_rate());
        Some((last.start + step).clamp(Position::MIN / 4, Position::MAX / 4))
    }
}
