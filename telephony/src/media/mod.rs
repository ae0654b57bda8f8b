//! What every transport shares: codecs, the jitter buffer on the way in and the pacer on the way out.

mod cadence;
mod clock;
mod codec;
mod conceal;
mod counters;
mod descriptors;
mod finger;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod jitter;
mod keys;
mod pacer;
mod pacing;
mod packet;
mod ports;
mod reports;
mod rtcp;
mod srtp;
mod stream;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use codec::Codec;
pub use counters::Counters;
pub(crate) use counters::{Counter, Tally};
pub use descriptors::make_room_for_sockets;
pub(crate) use keys::key_of_event;
pub(crate) use pacer::{Encoding, Wire};
pub use pacing::Pacing;
pub(crate) use packet::{Packet, is_rtcp};
pub use ports::PortRange;
pub(crate) use reports::{FarView, Reports, Sending};
pub(crate) use srtp::{Keying, MasterKey, Srtp, Suite};
pub(crate) use stream::{Payload, Stream};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The media plane of a process: one pacer thread and one set of counters for all calls. Clones share it.
///
/// The thread ends when the last clone, listener and call are gone.
#[derive(Clone)]
pub struct Media(Arc<Shared>);

struct Shared {
    pacer: pacer::Pacer,
    tally: Arc<Tally>,
    timeout: Mutex<Duration>,
    ports: Mutex<Option<PortRange>>,
    turns: AtomicUsize,
    pacing: OnceLock<Pacing>,
}

impl Media {
    /// Starts the pacer.
    pub fn start() -> Self {
        let tally = Arc::new(Tally::default());
        let (pacer, timeout) = (pacer::Pacer::start(tally.clone()), DEFAULT_TIMEOUT.into());
        let (ports, turns, pacing) = Default::default();
        Self(Arc::new(Shared { pacer, tally, timeout, ports, turns, pacing }))
    }

    /// The totals since the start.
    pub fn counters(&self) -> Counters {
        self.0.tally.read()
    }

    /// Sets how long the far end of a call may show no sign of life: 30 s by default, and from 100 ms to a day.
    /// It applies to calls that begin afterwards.
    pub fn set_timeout(&self, timeout: Duration) {
        *self.0.timeout.lock() = timeout.clamp(Duration::from_millis(100), Duration::from_secs(86_400));
    }

    /// Keeps the audio of SIP calls that begin afterwards to these ports. By default the system chooses.
    pub fn set_ports(&self, range: PortRange) {
        *self.0.ports.lock() = Some(range);
    }

    /// For tests: pressing `C` on a line panics in its transport's task, and `D` on the pacer's thread.
    #[doc(hidden)]
    pub fn panic_on_cue(&self) {
        self.0.pacer.panic_on_cue();
    }

    /// How evenly the far ends' packets come, from the first use of this on. For SIP calls that begin afterwards, a
    /// packet's arrival is the time at which the kernel took it, however late it is read.
    pub fn time_arrivals(&self) -> &Pacing {
        self.0.pacing.get_or_init(Pacing::new)
    }

    pub(crate) fn pacing(&self) -> Option<&Pacing> {
        self.0.pacing.get()
    }

    pub(crate) fn ports(&self) -> Option<PortRange> {
        *self.0.ports.lock()
    }

    /// The turn of the first port to try for a call.
    pub(crate) fn next_turn(&self) -> usize {
        self.0.turns.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn timeout(&self) -> Duration {
        *self.0.timeout.lock()
    }

    pub(crate) fn tally(&self) -> &Tally {
        &self.0.tally
    }
}
