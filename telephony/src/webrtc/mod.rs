//! WebRTC, on `rtc`, the sans-I/O core of the `webrtc` crate. The sockets are ours, so all calls share one port.
//!
//! We are an ICE-lite server: the browser's candidates are ignored, and its address is learnt from its own checks.
//! So nothing is ever sent to an address that has not first proved that it knows the call's password.

mod channel;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod link;
mod listener;
mod offer;
mod peer;
mod port;
mod session;

pub use listener::{Answered, Connecting, WebRtcListener, WebRtcSession};
pub use offer::OfferError;
