//! Every parser of ours as a function of bytes, which panics if the parser does or if its result breaks a rule.
//!
//! The targets in `fuzz/` only call these, so the workspace's own build lints them and runs them on their seeds. Source
//! files of the server and the gateway are compiled in by path, which keeps the models out of a fuzz build.

// Those files name a few types of these crates.
extern crate self as antiphon_local;
extern crate self as axum;

mod files;
mod redacting;
mod web;
mod words;

#[allow(dead_code, unused_imports, reason = "the gateway uses the rest")]
#[path = "../../../pipeline/gateway/src/redaction/mod.rs"]
mod redaction;

#[path = "../../../server/src/http/json.rs"]
mod json;

#[path = "../../../server/src/http/twilio/signature.rs"]
mod signature;

#[path = "../../../server/src/bench/wav/riff.rs"]
mod riff;

pub use antiphon_providers::fuzzing::replies as vendors;
pub use antiphon_telephony::fuzzing::{rtp, sdp, sip};
pub use files::files;
use redacting::{Entity, NameFinder};
use tokio_tungstenite::tungstenite::http;
pub use web::web;
pub use words::understanding;

/// The redactor's errors name their provider.
const NAME: &str = "gateway";

/// A fuzz target's name, and what it calls.
pub type Target = (&'static str, fn(&[u8]));

/// All of them.
pub const TARGETS: [Target; 9] = [
    ("files", files),
    ("rtp", rtp),
    ("sdp", sdp),
    ("sip", sip),
    ("text", text),
    ("tools", tools),
    ("understanding", understanding),
    ("vendors", vendors),
    ("web", web),
];

/// Speakable text and redaction.
pub fn text(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    words::speak(&text);
    redacting::redact(&text);
}

/// A tool's SQL, paths and templates on the first line, and its service's reply on the others.
pub fn tools(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (written, reply) = text.split_once('\n').unwrap_or((&text, ""));
    antiphon_tools::fuzzing::statements(&text);
    antiphon_tools::fuzzing::reply(written, reply);
}
