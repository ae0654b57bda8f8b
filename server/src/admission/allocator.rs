//! Gives freed memory back to the system. glibc keeps it otherwise, and a past peak would count against headroom.

use std::time::Duration;

#[derive(Default)]
pub(super) struct Sweeper {
    waited: Duration,
}

impl Sweeper {
    pub(super) fn is_due(&mut self, elapsed: Duration, calls: usize) -> bool {
        self.waited += elapsed;
        let is_due = match calls {
            // Transactions and connections outlive their calls, so one sweep after the last call is not enough.
            0 => self.waited >= Duration::from_secs(3),
            1..=10 => self.waited >= Duration::from_secs(30),
            // A sweep locks the heap, which a busy node cannot afford. It reuses what it has freed anyway.
            _ => false,
        };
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
