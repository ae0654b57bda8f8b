//! One recogniser's stream, and when to open another after it fails.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use antiphon_providers::{FailureKind, ProviderError, SttEvent, SttInput, SttStream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::call::Delivery;

const SECOND_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// For each failure in a row, a stream must stay open this long before it is trusted over one that works.
const PROBATION: Duration = Duration::from_secs(10);

/// An open stream. Positions are in samples.
pub(super) struct Stream {
    pub id: u32,
    pub input: mpsc::Sender<SttInput>,
    /// The line's position of the stream's first sample, had it been fed without gaps.
    pub origin: usize,
    /// The line's position up to which it has been fed.
    pub fed: usize,
    /// Where its latest gapless run began.
    pub run_began: usize,
    opened: Instant,
    _forwarder: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(super) struct Lane {
    pub stream: Option<Stream>,
    /// Since its last final transcript.
    pub failures: u32,
    /// `None` while it is open, and after a refusal.
    pub retry_at: Option<Instant>,
    streams_opened: u32,
}

impl Lane {
    pub fn open(&mut self, stream: SttStream, name: &'static str, lane: usize, deliver: mpsc::Sender<Delivery>) {
        self.streams_opened += 1;
        let (id, SttStream { input, mut events }) = (self.streams_opened, stream);
        let _forwarder = AbortOnDropHandle::new(antiphon_providers::spawn_in_call(async move {
            loop {
                let closed =
                    || SttEvent::Failed(ProviderError::new(name, FailureKind::Unavailable, "the stream closed"));
                let event = events.recv().await.unwrap_or_else(closed);
                let is_last = matches!(event, SttEvent::Failed(_));
                if deliver.send(Delivery::Recognised { lane, stream: id, event }).await.is_err() || is_last {
                    return;
                }
            }
        }));
        self.stream = Some(Stream { id, input, origin: 0, fed: 0, run_began: 0, opened: Instant::now(), _forwarder });
        self.retry_at = None;
    }

    /// The first retry is at once, since sockets are dropped for no reason. Jitter keeps a node's calls apart.
    pub fn fail(&mut self, kind: FailureKind) {
        let wait = self.failures.checked_sub(1).map_or(Duration::ZERO, |again| SECOND_RETRY * (1 << again.min(9)));
        let wait = wait.min(LONGEST_RETRY) * (75 + (RandomState::new().hash_one(()) % 26) as u32) / 100;
        self.retry_at = (kind != FailureKind::Refused).then(|| Instant::now() + wait);
        (self.stream, self.failures) = (None, self.failures.saturating_add(1));
    }

    pub fn is_trusted(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.opened.elapsed() >= PROBATION * self.failures.min(12))
    }
}
