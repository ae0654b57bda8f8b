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
mod media;
mod sip;
mod webrtc;

pub use bind::BindError;
pub use media::{Counters, Media};
pub use sip::{AnswerError, Dial, DialError, IncomingCall, Refusal, SipListener, SipTarget};
pub use webrtc::{Answered, Connecting, OfferError, WebRtcListener, WebRtcSession};
