//! SIP, WebRTC and RTP, as lines.
