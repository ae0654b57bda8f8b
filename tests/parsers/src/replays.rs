//! A call's replay file, and the engine on whatever the reader lets through.

use std::time::Duration;

use antiphon_core::Budget;
use antiphon_replay::{Checksums, Log};

/// A first line would take up half of an input, so an input that has none is given this one.
const HEADER: &[u8] = include_bytes!("../../../fuzz/seeds/replay/header");

/// A whole file, or its lines after the first.
pub fn replay(data: &[u8]) {
    let _ = Log::read(data, Checksums::Verify);
    let read = |bytes: &[u8]| Log::read(bytes, Checksums::Ignore);
    let Ok(log) = read(data).or_else(|_| read(&[HEADER, data].concat())) else { return };
    let _ = log.reproduce();
    let own = log.what_if(log.header.start.settings.budget);
    assert!(own.iter().all(|turn| turn.differences.is_empty()), "nothing differs under the call's own budget");
    for (turn, pause) in [(150, 10), (3_000, 400)] {
        log.what_if(Budget::scaled_to(Duration::from_millis(turn), Duration::from_millis(pause)));
    }
}
