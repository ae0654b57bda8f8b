//! What a SIP peer sends, as functions of bytes.

use super::sdp::{Encryption, Local, Remote};
use super::{info, screen, trunk};
use crate::{PortRange, SipTarget};

/// A message, the body of an INFO, or the value of a flag.
pub fn sip(data: &[u8]) {
    screen::fuzz(data);
    for kind in info::CONTENT_TYPES.split(", ") {
        assert!(!matches!(info::key(kind, data), Ok(Some(key)) if !"0123456789*#ABCD".contains(key)));
    }
    let text = String::from_utf8_lossy(data);
    trunk::fuzz(&text);
    let _ = text.parse::<SipTarget>();
    if let Ok(range) = text.parse::<PortRange>() {
        assert_eq!(range.to_string().parse(), Ok(range));
        assert!(range.rtp_port(data.len()).is_multiple_of(2));
    }
}

/// A call's descriptions, with a form feed between them. Each is taken as an answer and as an offer.
pub fn sdp(data: &[u8]) {
    for encryption in [Encryption::Optional, Encryption::Required] {
        let mut local = Local::new(([127, 0, 0, 1], 4000).into(), encryption);
        local.offer(None);
        for body in data.split(|&byte| byte == b'\x0C') {
            let _ = local.read_answer(body);
            let Ok(offer) = local.read_offer(body) else { continue };
            let answer = local.answer(&offer);
            assert!(answer.split("\r\n").all(|line| !line.contains(char::is_control)));
            let ours = Remote::parse(answer.as_bytes()).unwrap();
            assert_eq!((ours.codec, ours.payload_type), (offer.codec, offer.payload_type));
            assert_eq!(ours.keying().map(|keying| keying.suite), offer.keying().map(|keying| keying.suite));
        }
    }
}
