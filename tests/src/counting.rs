//! An allocator for tests that count allocations.

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator, which calls this at each allocation.
pub struct Counting(pub fn());

// SAFETY: every request is passed on to the system's allocator unchanged. Growing goes through `alloc` by default.
#[allow(unsafe_code, reason = "an allocator cannot be written without it")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        (self.0)();
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
