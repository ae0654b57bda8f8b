//! The `rtp` ceiling's action for a whole node: shedding work while packets leave late.

use std::time::Duration;

use crate::Moment;

const WINDOW: Duration = Duration::from_secs(5);
/// A window with fewer packets than this proves nothing.
const FEWEST_PACKETS: u32 = 100;

/// What a node has stopped doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shedding {
    /// Nothing.
    #[default]
    Nothing,
    /// Attempts wait for the commit.
    Speculation,
    /// New calls are refused too.
    NewCalls,
}

/// Sheds one step more after each 5 s in which over 5% of packets were late, and one less after each that was not.
#[derive(Debug, Default)]
pub struct Overload {
    window_began: Moment,
    packets: u32,
    late: u32,
    shedding: Shedding,
}

impl Overload {
    /// Counts a packet that left, in time or not.
    pub fn count(&mut self, now: Moment, late: bool) -> Shedding {
        let shedding = self.shedding(now);
        self.packets += 1;
        self.late += u32::from(late);
        shedding
    }

    /// What is being shed now.
    pub fn shedding(&mut self, now: Moment) -> Shedding {
        let age = now - self.window_began;
        if age >= WINDOW {
            let overloaded = self.packets >= FEWEST_PACKETS && self.late * 20 > self.packets;
            let shedding = match (self.shedding, overloaded) {
                _ if age >= WINDOW * 2 => Shedding::Nothing,
                (Shedding::Nothing, true) | (Shedding::NewCalls, false) => Shedding::Speculation,
                (_, true) => Shedding::NewCalls,
                (_, false) => Shedding::Nothing,
            };
            *self = Self { window_began: now, packets: 0, late: 0, shedding };
        }
        self.shedding
    }
}
