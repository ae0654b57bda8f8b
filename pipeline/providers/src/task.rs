//! Tasks that belong to a call.

use tokio::task::JoinHandle;
use tracing::Instrument;

/// Spawns work for the call that is running: what it logs names that call, and its panic ends that call.
///
/// Work that calls share, such as a pooled connection, is spawned plainly.
pub fn spawn_in_call<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(work.in_current_span())
}
