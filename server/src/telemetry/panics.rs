//! Logs and counts each panic, and ends the call that it happened in, on whichever task or thread that was.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;
use std::sync::atomic::{AtomicU64, Ordering};

use super::call_scope::CallScope;

static PANICS: AtomicU64 = AtomicU64::new(0);

/// Since the start, in calls or elsewhere.
pub fn panics() -> u64 {
    PANICS.load(Ordering::Relaxed)
}

pub(super) fn watch() {
    std::panic::set_hook(Box::new(|panic| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        let call = CallScope::current();
        call.iter().for_each(|call| call.control.break_off());
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let message = message(panic, call.is_some_and(|call| call.logs_text));
        let (thread, trace) = (std::thread::current(), Backtrace::capture());
        let backtrace = (trace.status() == BacktraceStatus::Captured).then(|| tracing::field::display(&trace));
        tracing::error!(thread = thread.name(), backtrace, "a panic at {place}: {message}");
    }));
}

/// A message with values in it may quote a caller, as that of a string cut inside a character does.
fn message<'a>(panic: &'a PanicHookInfo<'_>, logs_text: bool) -> &'a str {
    let is_literal = panic.payload().is::<&'static str>();
    panic.payload_as_str().filter(|_| is_literal || logs_text).unwrap_or("(withheld, since it may quote a caller)")
}
