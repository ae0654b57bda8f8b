//! Keys that we press, a packet at a time. It does no I/O.

use std::collections::VecDeque;

use antiphon_audio::{Frame, tones};

use super::keys::{event_of_key, key_of_event};

/// In packets of 20 ms: a key is down for 100 ms, and up for as long.
const DOWN: u32 = 5;
const PRESS: u32 = 10;
const PAUSE: u32 = 25;
/// RFC 4733 §2.5.1.4: the end packet comes three times.
const ENDS: u32 = 3;
/// In dB below full level.
const VOLUME: u8 = 10;
/// Keys that may wait, which is nearly a minute's worth. Further ones are dropped.
const MOST_WAITING: usize = 256;

/// One packet's part in a press.
#[derive(Clone, Copy)]
pub(super) struct Stroke {
    event: u8,
    /// Packets since the key went down.
    pub age: u32,
}

impl Stroke {
    /// The telephone event, when a packet lasts `ticks`. `None` once it has been ended.
    pub fn event(self, ticks: u32) -> Option<[u8; 4]> {
        let [high, low] = (((self.age + 1).min(DOWN) * ticks) as u16).to_be_bytes();
        (self.age < DOWN + ENDS).then_some([self.event, u8::from(self.age >= DOWN) << 7 | VOLUME, high, low])
    }
}

#[derive(Default)]
pub(super) struct Finger {
    /// Events, and `None` for a pause.
    waiting: VecDeque<Option<u8>>,
    age: u32,
    tones: Vec<i16>,
}

impl Finger {
    /// `,` and `w` pause for half a second. Anything else that is no key is passed over.
    pub fn press(&mut self, keys: &str) {
        let steps = keys.chars().filter_map(|key| match key.to_ascii_uppercase() {
            ',' | 'W' => Some(None),
            key => event_of_key(key).map(Some),
        });
        self.waiting.extend(steps.take(MOST_WAITING - self.waiting.len()));
    }

    /// Moves on by one packet.
    pub fn advance(&mut self) -> Option<Stroke> {
        let (event, age) = (*self.waiting.front()?, self.age);
        self.age = (age + 1) % if event.is_some() { PRESS } else { PAUSE };
        if self.age == 0 {
            self.waiting.pop_front();
        }
        Some(Stroke { event: event?, age })
    }

    /// Puts a stroke's tones in place of a frame, for a far end that takes no events.
    pub fn sound(&mut self, stroke: Stroke, frame: &mut Frame) {
        if stroke.age == 0 {
            self.tones = tones::keys(frame.rate(), &String::from_iter(key_of_event(stroke.event)));
        }
        let mut tones = self.tones.iter().skip(stroke.age as usize * frame.samples().len());
        frame.samples_mut().fill_with(|| tones.next().copied().unwrap_or_default());
    }
}
