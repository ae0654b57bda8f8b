//! What all the calls of one server share.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use antiphon_core::{Overload, Shedding};
use parking_lot::Mutex;

use crate::Dial;
use crate::clock::Clock;
use crate::returns::Returns;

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
    pub(crate) returns: Returns,
    dialler: OnceLock<Box<dyn Dial>>,
    clock: Clock,
    overload: Mutex<Overload>,
}

impl Node {
    /// With `trace_frames`, every packet gets a span.
    pub fn new(trace_frames: bool, delays: Delays) -> Self {
        let (returns, dialler, overload) = Default::default();
        Self { trace_frames, delays, returns, dialler, clock: Clock::since(Instant::now()), overload }
    }

    /// Lets the node's agents place calls, and so bridge their callers. Only the first counts.
    pub fn dial_with(&self, dialler: impl Dial + 'static) {
        let _ = self.dialler.set(Box::new(dialler));
    }

    /// What places calls, if anything does.
    pub fn dialler(&self) -> Option<&dyn Dial> {
        self.dialler.get().map(Box::as_ref)
    }

    /// What the node has stopped doing because its packets leave late.
    pub fn shedding(&self) -> Shedding {
        self.overload.lock().shedding(self.clock.now())
    }

    pub(crate) fn count_packet(&self, late: bool) -> Shedding {
        self.overload.lock().count(self.clock.now(), late)
    }
}
