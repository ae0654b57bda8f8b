//! What a browser sends, as a function of bytes.

use super::{channel, offer, port};

/// An offer, a message on the data channel, or an ICE check.
pub fn browser(data: &[u8]) {
    channel::read(data);
    port::user_in(data);
    if let Ok(negotiated) = offer::negotiate(&String::from_utf8_lossy(data), &[([127, 0, 0, 1], 9).into()]) {
        assert!(negotiated.answer.starts_with("v=0\r\n"));
    }
}
