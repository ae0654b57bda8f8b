//! Twilio Media Streams. The server owns the WebSocket, and passes its text to and from a [`TwilioCall`].

mod call;
mod message;
mod playback;

pub use call::{TwilioCall, TwilioNeed};
pub use message::{TwilioMessage, TwilioStart};
