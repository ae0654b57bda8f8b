//! The signals that a server heeds, and the drain that SIGTERM begins.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::switchboard::Switchboard;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub(super) fn listen(kind: SignalKind) -> Result<Signal, String> {
    signal(kind).map_err(|cause| format!("cannot listen for signals: {cause}"))
}

pub(super) struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    pub(super) fn listen() -> Result<Self, String> {
        Ok(Self { interrupt: listen(SignalKind::interrupt())?, terminate: listen(SignalKind::terminate())? })
    }

    /// Resolves when it is time to hang up whatever is left. Until then the server must go on serving.
    pub(super) async fn until_stop(mut self, board: &Switchboard, drain_timeout: Duration) {
        tokio::select! {
            _ = self.interrupt.recv() => return,
            _ = self.terminate.recv() => {}
        }
        board.draining.cancel();
        board.calls.close();
        let (calls, seconds) = (board.live_calls(), drain_timeout.as_secs());
        let line = format!(
            "Draining. New calls are refused, and live calls ({calls}) have {seconds} s to finish. \
             Another SIGTERM, or Ctrl-C, stops at once."
        );
        board.console.announce("draining", line, json!({"calls": calls, "timeout_s": seconds}));
        tokio::select! {
            biased;
            () = drained(board) => board.console.announce("drained", "Drained.".into(), json!({})),
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            () = tokio::time::sleep(drain_timeout) => {
                tracing::warn!("--drain-timeout is over, and the calls that are left ({}) are hung up", board.live_calls());
            }
        }
    }
}

/// A node that is scaled in may never start again, so its spool must be empty before it goes.
async fn drained(board: &Switchboard) {
    board.calls.wait().await;
    let (ended, mut has_told) = (Instant::now(), false);
    while !board.store.has_written(ended) {
        if !has_told && !board.store.health().is_up {
            has_told = true;
            tracing::warn!("the last call has ended, and the drain waits for the database to take its records");
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}
