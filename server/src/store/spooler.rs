//! The thread that moves to the spool whatever the database has not taken in time. It never waits for the database.

use std::time::{Duration, Instant};

use super::Shared;
use super::spool::Spool;

/// How long a change is in memory alone, and so the most that a kill can lose.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) fn run(shared: &Shared, spool: &Spool) {
    let (mut not_before, mut was_stuck) = (Instant::now(), false);
    loop {
        let mut backlog = shared.backlog.lock();
        shared.moved.wait_while(&mut backlog, |backlog| !backlog.is_closed && backlog.len() == 0);
        let wait = if backlog.is_failing { Duration::ZERO } else { LONGEST_WAIT };
        let due = backlog.oldest().map_or(not_before, |oldest| not_before.max(oldest + wait));
        shared.moved.wait_while_until(&mut backlog, |backlog| !backlog.is_closed, due);
        let (is_last, now) = (backlog.is_closed, Instant::now());
        drop(backlog);

        let spooled = spool_all(shared, spool, now.checked_sub(wait).filter(|_| !is_last).unwrap_or(now));
        if let Err(cause) = &spooled {
            if !was_stuck {
                tracing::warn!("records wait in memory, since the spool takes none: {cause}");
            }
            not_before = Instant::now() + RETRY_AFTER;
        }
        was_stuck = spooled.is_err();
        if is_last {
            return;
        }
    }
}

fn spool_all(shared: &Shared, spool: &Spool, made_by: Instant) -> std::io::Result<()> {
    let changes = shared.backlog.lock().waiting(made_by, usize::MAX);
    for taken in changes.iter().map(|change| change.take(&shared.node)) {
        let is_spooled = spool.put(&taken.entry.name(), &taken.entry.json(), taken.entry.share())?;
        let mut backlog = shared.backlog.lock();
        if is_spooled {
            backlog.settle(&taken);
            backlog.release_if_crowded(&taken.entry);
        } else if !backlog.is_failing {
            // The database is only behind, and will take it.
            return Err(std::io::Error::other("it is full"));
        } else if backlog.settle(&taken) && taken.entry.is_final() {
            backlog.release(&taken.entry);
            drop(backlog);
            shared.count_dropped(format_args!(
                "the spool is full (--spool-mb), and has no room for {}",
                taken.entry.name()
            ));
        }
        shared.moved.notify_all();
    }
    Ok(())
}
