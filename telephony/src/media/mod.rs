//! What every transport shares: codecs, the jitter buffer on the way in and the pacer on the way out.

mod cadence;
mod clock;
mod codec;
mod conceal;
mod counters;
mod jitter;
mod keys;
mod pacer;
mod packet;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use codec::Codec;
pub use counters::Counters;
pub(crate) use counters::{Counter, Tally};
pub(crate) use keys::key_of_event;
pub(crate) use pacer::Wire;
pub(crate) use packet::{Packet, is_rtcp};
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
}

impl Media {
    /// Starts the pacer.
    pub fn start() -> Self {
        let tally = Arc::new(Tally::default());
        Self(Arc::new(Shared { pacer: pacer::Pacer::start(tally.clone()), tally, timeout: DEFAULT_TIMEOUT.into() }))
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

    pub(crate) fn timeout(&self) -> Duration {
        *self.0.timeout.lock()
    }

    pub(crate) fn tally(&self) -> &Tally {
        &self.0.tally
    }
}
