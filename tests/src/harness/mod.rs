//! The real `antiphon` binary, and a caller who talks to it in real time.
//!
//! ```no_run
//! # async fn test() {
//! use antiphon_tests::harness::{Antiphon, speech};
//!
//! let server = Antiphon::agent("name = \"bikes\"").serve().await;
//! let mut call = server.dial("bikes").await;
//! let turn = call.exchange(&speech::recording("hello-world")).await;
//! assert!(turn["caller_text"].as_str().unwrap().contains("world"));
//! assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
//! # }
//! ```

mod api;
mod baresip;
mod binary;
mod call;
mod callee;
mod detour;
mod handset;
mod server;
mod sound;
pub mod speech;

pub use antiphon_phone as phone;
pub use api::{Api, http_client};
pub use baresip::{Baresip, Softphone};
pub use binary::{Antiphon, Exit, repository};
pub use call::Call;
pub use callee::Callee;
pub use detour::Detour;
pub use server::{Server, signal};
pub use sound::Sound;

/// How long a test waits for something before it fails. It is no measure of speed.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
