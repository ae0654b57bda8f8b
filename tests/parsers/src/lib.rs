//! Every parser of ours as a function of bytes, which panics if the parser does or if its result breaks a rule.
//!
//! The targets in `fuzz/` only call these, so the workspace's own build lints them and runs them on their seeds. Source
//! files of other crates are compiled in by path, which keeps the models out of a fuzz build and the parsers private.

// The unit tests in those files belong to their own crates.
#![cfg(not(test))]

// Those files name a few types of these crates.
extern crate self as antiphon_local;
extern crate self as antiphon_runtime;
extern crate self as axum;

mod files;
mod numbers;
mod paged;
mod redacting;
mod replays;
mod sockets;
mod speech;
mod stand_ins;
mod store;
mod switchboard;
mod turns;
mod web;

#[allow(dead_code, unused_imports, reason = "the gateway uses the rest")]
#[path = "../../../pipeline/gateway/src/redaction/mod.rs"]
mod redaction;

#[path = "../../../server/src/http/json.rs"]
mod json;

#[path = "../../../server/src/http/twilio/signature.rs"]
mod signature;

#[path = "../../../server/src/bench/wav/riff.rs"]
mod riff;

#[allow(dead_code, reason = "the engine uses the rest")]
#[path = "../../../pipeline/core/src/words/mod.rs"]
mod words;

pub use antiphon_providers::fuzzing::replies as vendors;
pub use antiphon_telephony::fuzzing::{rtp, sdp, sip};
pub use files::files;
pub use numbers::numbers;
use paged::Pages;
use redacting::{Entity, NameFinder};
pub use replays::replay;
pub use sockets::converse;
pub use speech::understanding;
use stand_ins::{CallRecord, arguments, bench, response};
use tokio_tungstenite::tungstenite::http;
pub use turns::turns;
pub use web::web;

/// The redactor's errors name their provider.
const NAME: &str = "gateway";

/// A fuzz target's name, and what it calls.
pub type Target = (&'static str, fn(&[u8]));

/// All of them.
pub const TARGETS: [Target; 13] = [
    ("files", files),
    ("numbers", numbers),
    ("replay", replay),
    ("rtp", rtp),
    ("sdp", sdp),
    ("sip", sip),
    ("sockets", sockets),
    ("text", text),
    ("tools", tools),
    ("turns", turns),
    ("understanding", understanding),
    ("vendors", vendors),
    ("web", web),
];

/// The messages of the hosted recognisers and voices, as [`converse`] takes them.
pub fn sockets(data: &[u8]) {
    converse(data);
}

/// Speakable text and redaction.
pub fn text(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    speech::speak(&text);
    redacting::redact(&text);
}

/// A tool's SQL, paths and templates on the first line, and its service's reply on the others.
pub fn tools(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (written, reply) = text.split_once('\n').unwrap_or((&text, ""));
    antiphon_tools::fuzzing::statements(&text);
    antiphon_tools::fuzzing::reply(written, reply);
    paged::turn(written, reply);
}
