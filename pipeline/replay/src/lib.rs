//! Writes down what a call's turn engine saw and decided, and runs it again. Like the engine, it does no I/O.
//!
//! An [`Encoder`] turns each [`Step`] into a line of a file, and [`Log::read`] reads the file back. [`Log::reproduce`]
//! checks every decision against a fresh engine, and [`Log::what_if`] shows what another budget would change.

mod checksum;
mod decisions;
mod read;
mod reproduce;
mod step;
mod what_if;
mod write;

pub use read::{Checksums, Log, ReadError};
pub use reproduce::{Divergence, Reproduced};
pub use step::{CallOut, Ending, Header, Input, Start, Step};
pub use what_if::{Decision, Difference, TurnComparison};
pub use write::Encoder;

/// The version of the file's layout. The engine's events and actions are part of it, by their names.
const FORMAT: u64 = 1;
/// The size at which a call's file ends.
pub const MOST_BYTES: usize = 64 << 20;
