//! SRTP, by a library whose packet code the server does not use.

use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rtc::crypto::providers::RingCrypto;
use rtc::srtp::context::Context;
use rtc::srtp::protection_profile::ProtectionProfile;

/// The suite that every phone has.
pub const SUITE: &str = "AES_CM_128_HMAC_SHA1_80";

/// A master key, and one direction's packets under it.
pub struct Key {
    /// As in `a=crypto`, after the tag: the suite and the key.
    pub line: String,
    context: Mutex<Context>,
}

impl Key {
    /// A new key.
    pub fn new(suite: &str) -> Self {
        let bytes: [u8; 30] = std::array::from_fn(|_| fastrand::u8(..));
        Self::of_line(&format!("{suite} inline:{}", STANDARD.encode(bytes)))
    }

    /// The key of a description's `a=crypto` line.
    pub fn of_sdp(sdp: &str) -> Self {
        let line = sdp.lines().find_map(|line| line.strip_prefix("a=crypto:")?.split_once(' '));
        Self::of_line(line.unwrap_or_else(|| panic!("there is no key in {sdp}")).1)
    }

    fn of_line(line: &str) -> Self {
        let (suite, key) = line.split_once(" inline:").unwrap();
        let profile = if suite == SUITE {
            ProtectionProfile::Aes128CmHmacSha1_80
        } else {
            ProtectionProfile::Aes128CmHmacSha1_32
        };
        let bytes = STANDARD.decode(key).unwrap();
        let context = Context::new(&bytes[..16], &bytes[16..], profile, None, None, &RingCrypto).unwrap();
        Self { line: line.into(), context: context.into() }
    }

    /// A plain description, made one of SRTP under this key.
    pub fn secure(&self, sdp: &str) -> String {
        format!("{}a=crypto:1 {}\r\n", sdp.replace("RTP/AVP", "RTP/SAVP"), self.line)
    }

    /// Encrypts RTP or RTCP.
    pub fn protect(&self, plain: &[u8]) -> Vec<u8> {
        let mut context = self.context.lock().unwrap();
        if is_rtcp(plain) { context.encrypt_rtcp(plain) } else { context.encrypt_rtp(plain) }.unwrap().into()
    }

    /// Decrypts RTP or RTCP that is under this key.
    pub fn unprotect(&self, datagram: &[u8]) -> Option<Vec<u8>> {
        let mut context = self.context.lock().unwrap();
        if is_rtcp(datagram) { context.decrypt_rtcp(datagram) } else { context.decrypt_rtp(datagram) }
            .ok()
            .map(Vec::from)
    }
}

pub(crate) fn is_rtcp(datagram: &[u8]) -> bool {
    matches!(datagram, [_, 200..=204, ..])
}
