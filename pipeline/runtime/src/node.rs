//! What all the calls of one server share.

use std::time::{Duration, Instant};

use antiphon_core::{Overload, Shedding};
use parking_lot::Mutex;

use crate::clock::Clock;

/// Faults for tests, in the two stages that no provider can make late.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delays {
    /// Added to the optional steps before each LLM request.
    pub dispatch: Duration,
    /// Added before each clip's first packet.
    pub rtp: Duration,
}

/// Settings and load that belong to the server, not to an agent.
pub struct Node {
    pub(crate) trace_frames: bool,
    pub(crate) delays: Delays,
    clock: Clock,
    overload: Mutex<Overload>,
}

impl Node {
    /// With `trace_frames`, every packet gets a span.
    pub fn new(trace_frames: bool, delays: Delays) -> Self {
        Self { trace_frames, delays, clock: Clock::since(Instant::now()), overload: Mutex::default() }
    }

    /// What the node has stopped doing because its packets leave late.
    pub fn shedding(&self) -> Shedding {
        self.overload.lock().shedding(self.clock.now())
    }

    pub(crate) fn count_packet(&self, late: bool) -> Shedding {
        self.overload.lock().count(self.clock.now(), late)
    }
}
