//! Inbound SIP over UDP and TCP.
//!
//! rsipstack parses messages and runs the transactions. The sockets are read here ([`transport`]), so that every
//! message is held to a limit, and is answered or counted when it is wrong ([`screen`]).

mod call;
mod dialog;
mod established;
mod incoming;
mod info;
mod latch;
mod listener;
mod liveness;
mod media_leg;
mod outgoing;
mod reply;
mod screen;
mod sdp;
mod transfer;
mod transport;

pub use incoming::{AnswerError, IncomingCall, Refusal};
pub use listener::SipListener;
pub use outgoing::{Dial, DialError, SipTarget};
