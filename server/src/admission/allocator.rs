//! Gives freed memory back to the system. glibc keeps it otherwise, and a past peak would count against headroom.

use std::time::Duration;

/// Transactions and pooled connections outlive their calls, so one sweep after the last call is not enough.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(5);
/// A sweep locks the heap while it runs, which a busy node cannot afford. It also reuses what it has freed.
const MOST_CALLS: usize = 10;

#[derive(Default)]
pub(super) struct Sweeper {
    waited: Duration,
}

impl Sweeper {
    pub(super) fn is_due(&mut self, elapsed: Duration, calls: usize) -> bool {
        self.waited += elapsed;
        let is_due = calls <= MOST_CALLS && self.waited >= BETWEEN_SWEEPS;
        if is_due {
            self.waited = Duration::ZERO;
        }
        is_due
    }
}

pub(super) fn give_back_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "no safe wrapper exists")]
    // SAFETY: it takes no pointer, may be called from any thread, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
