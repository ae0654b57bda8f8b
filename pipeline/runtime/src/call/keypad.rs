//! The keys that the agent presses.

use std::time::{Duration, Instant};

use antiphon_audio::{Line, tones};

use super::Running;

/// Keys are refused while this much of them is waiting.
const LONGEST_BACKLOG: Duration = Duration::from_secs(10);

impl Running {
    /// Returns whether there was room for them.
    pub(super) fn send_keys(&mut self, keys: &str) -> bool {
        let now = Instant::now();
        let has_room = self.keys_until < now + LONGEST_BACKLOG;
        if has_room {
            self.keys_until = self.keys_until.max(now) + tones::length_of_keys(keys);
            self.line.send_keys(keys);
        }
        has_room
    }
}

/// Presses keys, and returns once they have gone. What a menu says meanwhile is not for us.
pub(super) async fn reach_extension(line: &mut Line, keys: &str) {
    if !keys.is_empty() {
        line.send_keys(keys);
        let ignore_everything = async { while line.events.recv().await.is_some() {} };
        let _ = tokio::time::timeout(tones::length_of_keys(keys), ignore_everything).await;
    }
}
