//! SIP over UDP, TCP and TLS: calls in, calls out and trunks.
//!
//! rsipstack parses messages and runs the transactions. The sockets are read here ([`transport`], [`connection`]), so
//! that every message is held to a limit, and is answered or counted when it is wrong ([`screen`]) or comes from a
//! stranger ([`gate`]). The [`switchboard`] gives each call a task: [`call`] for one that comes in and [`placing`] for
//! one that goes out. Once answered, both are [`established`].

mod address;
mod answers;
mod call;
mod config;
mod connection;
mod dialer;
mod dialog;
mod digest;
mod dns;
mod established;
mod flow;
mod framing;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod gate;
mod incoming;
mod info;
mod latch;
mod listener;
mod liveness;
mod media_leg;
mod outgoing;
mod placing;
mod registration;
mod reply;
mod request;
mod screen;
mod sdp;
mod session;
mod session_timer;
mod stack;
mod switchboard;
mod target;
mod tidy;
mod tls;
mod transfer;
mod transport;
mod trunk;
mod trunk_link;

pub use config::{Login, SipConfig};
pub use dialer::{CallOut, DialError, Dialer, OutgoingCall};
pub use incoming::{AnswerError, IncomingCall, Refusal};
pub use listener::{SipListener, SipNotice};
pub use outgoing::{Dial, SipTarget};
pub use sdp::Encryption;
pub use tls::{TlsIdentity, TlsTrust};
pub use trunk::Trunk;
pub use trunk_link::TrunkStatus;
