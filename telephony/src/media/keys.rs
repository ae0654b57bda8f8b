//! Key presses from RFC 4733 telephone events, each reported once, on its first packet to arrive.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::Packet;

/// Presses that are remembered, so that a straggler from one of them is no new key.
const REMEMBERED: usize = 8;
/// A sender that replays a recorded press keeps its timestamp. After this long it is a new press all the same.
const REPLAY_AFTER: Duration = Duration::from_millis(250);
/// In the order of their event codes.
const KEYS: &str = "0123456789*#ABCD";

pub(crate) fn key_of_event(code: u8) -> Option<char> {
    KEYS.chars().nth(code.into())
}

pub(super) fn event_of_key(key: char) -> Option<u8> {
    KEYS.find(key).map(|code| code as u8)
}

struct Press {
    key: char,
    ssrc: u32,
    began: u32,
    ended: bool,
    last_seen: Instant,
}

#[derive(Default)]
pub(super) struct Keypad {
    presses: VecDeque<Press>,
}

impl Keypad {
    pub fn read(&mut self, now: Instant, packet: &Packet) -> Option<char> {
        let &[code, flags, _, _] = packet.payload.first_chunk()?;
        let (key, ended) = (key_of_event(code)?, flags & 0x80 != 0);
        let mut same_key = self.presses.iter_mut().rev().filter(|press| press.key == key && press.ssrc == packet.ssrc);
        if let Some(press) = same_key.find(|press| press.began == packet.timestamp) {
            let replayed = press.ended && !ended && packet.marker && now - press.last_seen > REPLAY_AFTER;
            // §2.5.1.4: the end packet comes three times.
            (press.ended, press.last_seen) = (ended || press.ended && !replayed, now);
            return replayed.then_some(key);
        }
        // §2.5.1.3: a press that outlasts the 16-bit duration goes on under a new timestamp.
        let continued = self.presses.back().is_some_and(|press| {
            let full_length = (0xF000..=0x1_0400).contains(&packet.timestamp.wrapping_sub(press.began));
            press.key == key && !press.ended && !packet.marker && full_length
        });
        if self.presses.len() == REMEMBERED {
            self.presses.pop_front();
        }
        self.presses.push_back(Press { key, ssrc: packet.ssrc, began: packet.timestamp, ended, last_seen: now });
        (!continued).then_some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each packet is (arrival in ms, code, timestamp, marker, end).
    fn keys(packets: &[(u64, u8, u32, bool, bool)]) -> String {
        let (start, mut keypad) = (Instant::now(), Keypad::default());
        let read = |&(at, code, timestamp, marker, end): &(u64, u8, u32, bool, bool)| {
            let payload = &[code, u8::from(end) << 7, 0, 160];
            let packet = Packet { marker, payload_type: 101, sequence: 0, timestamp, ssrc: 1, payload };
            keypad.read(start + Duration::from_millis(at), &packet)
        };
        packets.iter().filter_map(read).collect()
    }

    #[test]
    fn a_press_counts_once_whichever_of_its_packets_arrive_and_in_any_order() {
        assert_eq!(keys(&[(0, 5, 0, false, true), (9, 6, 800, true, false), (20, 5, 0, true, false)]), "56");
    }

    #[test]
    fn a_long_press_is_one_key() {
        assert_eq!(
            keys(&[(0, 0, 0, true, false), (1365, 0, 0xFFFF, false, false), (1400, 0, 0xFFFF, false, true)]),
            "0"
        );
    }

    #[test]
    fn a_replayed_press_is_a_new_key_and_a_flash_is_none() {
        let press = |at| [(at, 1, 0, true, false), (at + 40, 1, 0, false, true), (at + 60, 1, 0, false, true)];
        assert_eq!(keys(&[press(0), press(500)].concat()), "11");
        assert_eq!(keys(&[(0, 16, 0, true, false)]), "");
    }
}
