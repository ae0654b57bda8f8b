//! The jitter buffer: packets in any order in, gapless frames out. It does no I/O and is told the time.
//!
//! Its listener is a recogniser, not a loudspeaker, so frames need not come out evenly. A packet that is next in
//! sequence is passed on at once, however early or late. Only a gap is waited for. This file puts packets in order;
//! [`timeline`] turns them, and their absence, into frames.

#[cfg(test)]
mod tests;
mod timeline;

use std::time::{Duration, Instant};

use antiphon_audio::{Heard, SampleRate};

use self::timeline::Timeline;
use super::{Codec, Packet};

/// Packets that may wait behind a gap. One more gives up on the gap.
const WAITING_LIMIT: usize = 32;
/// A step in sequence beyond these is a new stream, not loss or reordering (RFC 3550 §A.1).
const MOST_DROPOUT: u16 = 3000;
const MOST_MISORDER: u16 = 128;
/// A missing packet is given this long past its time, or the line's spread and a margin if that is more.
const LEAST_WAIT: Duration = Duration::from_millis(30);
const MARGIN: Duration = Duration::from_millis(10);

/// What a packet holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    /// So many samples, at the line's rate.
    Sound(Codec, usize),
    /// Word that silence has begun.
    ComfortNoise,
    /// Something else that takes a sequence number, such as a key.
    Other,
}

struct Arrival {
    at: Instant,
    ssrc: u32,
    sequence: u16,
    timestamp: u32,
    content: Content,
    payload: Vec<u8>,
}

/// What became of the packets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Fates {
    pub played: u64,
    pub lost: u64,
    pub duplicated: u64,
    pub undecodable: u64,
}

struct Source {
    ssrc: u32,
    next: u16,
    /// Bit `n` says that packet `next - 1 - n` was played.
    played: u128,
}

pub(super) struct JitterBuffer {
    source: Option<Source>,
    /// Packets behind a gap, in sequence.
    waiting: Vec<Arrival>,
    /// A packet that does not belong to the stream. If another follows on from it, they are the stream.
    newcomer: Option<Arrival>,
    /// Payload buffers to use again.
    spare: Vec<Vec<u8>>,
    timeline: Timeline,
}

impl JitterBuffer {
    pub fn new(now: Instant, codec: Codec, rate: SampleRate) -> Self {
        Self { source: None, waiting: vec![], newcomer: None, spare: vec![], timeline: Timeline::new(now, codec, rate) }
    }

    pub fn fates(&self) -> Fates {
        self.timeline.fates
    }

    /// Starts afresh after a time in which nothing was to be heard.
    pub fn restart(&mut self, now: Instant) {
        (self.source, self.newcomer) = (None, None);
        self.waiting.clear();
        self.timeline.restart(now);
    }

    pub fn push(&mut self, now: Instant, packet: &Packet, content: Content, out: &mut impl FnMut(Heard)) {
        let mut payload = self.spare.pop().unwrap_or_default();
        payload.clear();
        payload.extend_from_slice(packet.payload);
        let Packet { ssrc, sequence, timestamp, .. } = *packet;
        let arrival = Arrival { at: now, ssrc, sequence, timestamp, content, payload };

        let source = self.source.get_or_insert(Source { ssrc, next: sequence, played: 0 });
        let behind = source.next.wrapping_sub(sequence);
        if ssrc == source.ssrc && sequence.wrapping_sub(source.next) < MOST_DROPOUT {
            self.newcomer = None;
            self.enqueue(arrival);
        } else if ssrc == source.ssrc && behind <= MOST_MISORDER && self.timeline.is_past(&arrival) {
            if source.played >> (behind - 1) & 1 == 1 {
                self.timeline.fates.duplicated += 1;
            } else {
                self.timeline.missed(&arrival);
            }
            self.spare.push(arrival.payload);
        } else {
            self.consider_newcomer(now, arrival, out);
        }
        self.release(now, false, out);
    }

    /// When [`JitterBuffer::poll`] next has something to do.
    pub fn deadline(&self) -> Instant {
        self.gap_deadline().unwrap_or_else(|| self.timeline.deadline())
    }

    /// Gives up on what is overdue. Push every packet that has arrived first.
    pub fn poll(&mut self, now: Instant, out: &mut impl FnMut(Heard)) {
        self.release(now, false, out);
        if self.waiting.is_empty() {
            self.timeline.make_up(now, out);
        }
    }

    fn enqueue(&mut self, arrival: Arrival) {
        let next = self.source.as_ref().map_or(0, |source| source.next);
        let ahead = |arrival: &Arrival| arrival.sequence.wrapping_sub(next);
        match self.waiting.binary_search_by_key(&ahead(&arrival), ahead) {
            Ok(_) => self.timeline.fates.duplicated += 1,
            Err(place) => self.waiting.insert(place, arrival),
        }
    }

    fn consider_newcomer(&mut self, now: Instant, arrival: Arrival, out: &mut impl FnMut(Heard)) {
        let step = |first: &Arrival| arrival.sequence.wrapping_sub(first.sequence) as i16;
        let follows = |first: &Arrival| first.ssrc == arrival.ssrc && matches!(step(first), -4..=-1 | 1..=4);
        let Some(first) = self.newcomer.take().filter(follows) else {
            self.newcomer = Some(arrival);
            return;
        };
        self.release(now, true, out);
        let next = if step(&first) > 0 { first.sequence } else { arrival.sequence };
        self.source = Some(Source { ssrc: first.ssrc, next, played: 0 });
        self.timeline.change_source();
        self.enqueue(first);
        self.enqueue(arrival);
    }

    fn release(&mut self, now: Instant, everything: bool, out: &mut impl FnMut(Heard)) {
        loop {
            let overdue = self.gap_deadline().is_some_and(|deadline| deadline <= now);
            let (Some(source), Some(first)) = (&mut self.source, self.waiting.first()) else { return };
            let missing = first.sequence.wrapping_sub(source.next);
            if missing > 0 && !overdue && !everything && self.waiting.len() <= WAITING_LIMIT {
                return;
            }
            let arrival = self.waiting.remove(0);
            source.next = arrival.sequence.wrapping_add(1);
            source.played = source.played.checked_shl(u32::from(missing) + 1).unwrap_or(0) | 1;
            self.timeline.play(now, &arrival, missing, out);
            self.spare.push(arrival.payload);
        }
    }

    fn gap_deadline(&self) -> Option<Instant> {
        let first = self.waiting.first()?;
        // The last missing packet was due when the sound of the one after it began.
        let due = self.timeline.date_of_start(first).map_or(first.at, |due| due.min(first.at));
        Some((due + (self.timeline.spread() + MARGIN).max(LEAST_WAIT)).max(first.at + MARGIN))
    }
}
