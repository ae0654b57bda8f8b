//! What all the calls of one server share.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use antiphon_core::{Overload, Shedding, Stage};
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::returns::Returns;
use crate::{Agent, Dial};

/// Faults for tests, in the two stages that no provider can make late.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delays {
    /// Added to the optional steps before each LLM request.
    pub dispatch: Duration,
    /// Added before each clip's first packet.
    pub rtp: Duration,
}

/// Which of an agent's stages run on the node's own CPU while no standby is needed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EmbeddedUse {
    /// Its recogniser does.
    pub stt: bool,
    /// Its LLM does.
    pub llm: bool,
    /// Its voice does.
    pub tts: bool,
    /// Some of its replies come from its file.
    pub is_scripted: bool,
}

impl Agent {
    /// What its calls ask of the embedded models.
    pub fn embedded_use(&self) -> EmbeddedUse {
        let is_embedded = |stage| self.provider(stage, 0).is_some_and(|provider| provider.embedded);
        let [stt, llm, tts] = [Stage::Stt, Stage::Ttft, Stage::Tts].map(is_embedded);
        EmbeddedUse { stt, llm, tts, is_scripted: self.is_scripted() }
    }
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
