//! The thread that applies retention, and removes this node's files of the calls that were deleted elsewhere.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::{Retention, Store};

const TICK: Duration = Duration::from_secs(2);
const HOUR: Duration = Duration::from_secs(3_600);
/// Deletions are read again this far back, for nodes whose clocks differ. All are read at the start, and hourly.
const OVERLAP: SignedDuration = SignedDuration::from_mins(1);
/// Nothing outlasts its age by more than this part of it, or by more than an hour.
const LATENESS: u32 = 10;

/// Sweeps until it is dropped.
pub struct Sweeper {
    _stop: mpsc::Sender<()>,
}

impl Sweeper {
    pub fn start(store: Arc<Store>, ages: Retention) -> Self {
        let (stop, stopped) = mpsc::channel();
        let rest = move |length| stopped.recv_timeout(length) == Err(RecvTimeoutError::Timeout);
        std::thread::spawn(move || sweep(&store, &ages, rest));
        Self { _stop: stop }
    }
}

/// Work that is due now and then, and at each tick for as long as it fails.
#[derive(Default)]
struct Chore {
    done: Option<Instant>,
    failing: bool,
}

impl Chore {
    fn every(&mut self, period: Duration, name: &str, work: impl FnOnce() -> Result<(), String>) {
        if self.done.is_some_and(|done| done.elapsed() < period) {
            return;
        }
        let result = work();
        if let (Err(error), false) = (&result, self.failing) {
            tracing::warn!("{name} will be tried again: {error}");
        }
        (self.done, self.failing) = (result.is_ok().then(Instant::now), result.is_err());
    }
}

/// `rest` waits, and returns whether to go on.
fn sweep(store: &Store, ages: &Retention, rest: impl Fn(Duration) -> bool) {
    let [mut extensions, mut all_deletions, mut new_deletions, mut files, mut rows]: [Chore; 5] = Default::default();
    let period = ages.shortest(Timestamp::now()).map_or(Duration::MAX, |age| (age / LATENESS).min(HOUR));
    let (mut followed, mut has_backlog) = (Timestamp::now(), false);
    loop {
        let now = Timestamp::now();
        extensions.every(Duration::MAX, "looking for extensions", || store.use_extensions());
        all_deletions.every(HOUR, "removing deleted calls' files", || {
            store.forget_deleted_callers(now)?;
            store.follow_deletions(Timestamp::UNIX_EPOCH)
        });
        new_deletions.every(Duration::ZERO, "following deletions", || {
            store.follow_deletions(followed - OVERLAP).map(|()| followed = now)
        });
        files.every(period, "the retention of files", || store.expire_files(ages, now));
        rows.every(if has_backlog { Duration::ZERO } else { period }, "retention", || {
            expire_awhile(store, ages, &rest, &mut has_backlog)
        });
        if !rest(if has_backlog && !rows.failing { Duration::ZERO } else { TICK }) {
            return;
        }
    }
}

/// For one tick at most, so that a backlog of months delays no deletion.
fn expire_awhile(
    store: &Store,
    ages: &Retention,
    rest: impl Fn(Duration) -> bool,
    has_backlog: &mut bool,
) -> Result<(), String> {
    let began = Instant::now();
    while began.elapsed() < TICK {
        let batch_began = Instant::now();
        if !store.expire_rows(ages, Timestamp::now())? {
            if std::mem::take(has_backlog) {
                store.scrub();
            }
            break;
        }
        *has_backlog = true;
        // The database is left to the calls for half of the time.
        if !rest(batch_began.elapsed()) {
            break;
        }
    }
    Ok(())
}
