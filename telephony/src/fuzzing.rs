//! This crate's parsers as functions of bytes, for `fuzz/`.

pub use crate::media::fuzzing::rtp;
pub use crate::sip::fuzzing::{sdp, sip};
pub use crate::webrtc::fuzzing::browser;
