//! A line in simulated time: it plays what it is given, 20 ms at a time.

use std::collections::VecDeque;
use std::time::Duration;

use antiphon_core::{Clip, Event, Moment};

use crate::simulated::ms;

struct Queued {
    clip: Clip,
    length: Duration,
    played: Duration,
    complete: bool,
}

#[derive(Default)]
pub struct Line {
    clips: VecDeque<Queued>,
    pub paused: bool,
    /// The earliest time for the next packet.
    pub free_at: u64,
    /// When each packet of sound left.
    pub packets: Vec<(u64, Clip)>,
}

impl Line {
    pub fn add(&mut self, clip: Clip, length: Duration, complete: bool) {
        if !self.clips.iter().any(|queued| queued.clip == clip) {
            self.clips.push_back(Queued { clip, length: Duration::ZERO, played: Duration::ZERO, complete: false });
        }
        let queued = self.clips.iter_mut().find(|queued| queued.clip == clip).unwrap();
        queued.length += length;
        queued.complete |= complete;
    }

    pub fn clear(&mut self) {
        self.clips.clear();
        self.paused = false;
    }

    pub fn next_packet_at(&self, now: u64) -> Option<u64> {
        let ready = self.clips.front().is_some_and(|clip| clip.complete || clip.played < clip.length);
        (ready && !self.paused).then_some(self.free_at.max(now))
    }

    pub fn send(&mut self, now: u64) -> Event {
        let queued = self.clips.front_mut().unwrap();
        queued.played = (queued.played + ms(20)).min(queued.length);
        let (clip, played, finished) = (queued.clip, queued.played, queued.complete && queued.played == queued.length);
        if finished {
            self.clips.pop_front();
        }
        self.free_at = now + 20;
        self.packets.push((now, clip));
        Event::Played { clip, at: Moment(ms(now)), played, finished }
    }
}
