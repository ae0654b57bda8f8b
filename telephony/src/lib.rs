//! SIP, WebRTC and RTP. Whatever the transport, a call reaches the pipeline as a [`Line`](antiphon_audio::Line).
//!
//! ```no_run
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! use antiphon_telephony::{Media, SipListener};
//!
//! let media = Media::start();
//! let mut listener = SipListener::bind("127.0.0.1:5060".parse()?, &media).await?;
//! while let Some(call) = listener.accept().await {
//!     tokio::spawn(async move {
//!         let Ok(mut line) = call.answer().await else { return };
//!         while let Some(event) = line.events.recv().await {
//!             println!("{event:?}");
//!         }
//!     });
//! }
//! # Ok(()) }
//! ```

mod accept;
mod bind;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod media;
mod sip;
mod twilio;
mod webrtc;

pub use bind::BindError;
pub use media::{Counters, Media, Pacing, PortRange, make_room_for_sockets};
pub use sip::{
    AnswerError, CallOut, Dial, DialError, Dialer, Encryption, IncomingCall, Login, OutgoingCall, Refusal, SipConfig,
    SipListener, SipNotice, SipTarget, TlsIdentity, TlsTrust, Trunk, TrunkStatus,
};
pub use twilio::{TwilioCall, TwilioMessage, TwilioNeed, TwilioStart};
pub use webrtc::{Answered, Connecting, OfferError, WebRtcListener, WebRtcSession};
