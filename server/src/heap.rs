//! Gives freed memory back to the system. glibc keeps it otherwise, and a past peak would count against headroom.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

static HAS_FREED_MUCH: AtomicBool = AtomicBool::new(false);

/// Brings the next sweep forward, on a node that can afford one.
pub fn note_much_freed() {
    HAS_FREED_MUCH.store(true, Ordering::Relaxed);
}

#[derive(Default)]
pub struct Sweeper {
    waited: Duration,
}

impl Sweeper {
    pub fn sweep_if_due(&mut self, elapsed: Duration, calls: usize) {
        self.waited += elapsed;
        let has_freed_much = HAS_FREED_MUCH.swap(false, Ordering::Relaxed);
        let is_due = match calls {
            // Transactions and connections outlive their calls, so one sweep after the last call is not enough.
            0 => self.waited >= Duration::from_secs(3),
            1..=10 => has_freed_much || self.waited >= Duration::from_secs(30),
            // A sweep locks the heap, which a busy node cannot afford. It reuses what it has freed anyway.
            _ => false,
        };
        if is_due {
            self.waited = Duration::ZERO;
            give_back_free_memory();
        }
    }
}

fn give_back_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "no safe wrapper exists")]
    // SAFETY: it takes no pointer, may be called from any thread, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
