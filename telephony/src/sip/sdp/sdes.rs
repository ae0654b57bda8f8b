//! SRTP's keys in SDP: `a=crypto` (RFC 4568).

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::media::{Keying, MasterKey, Suite};

/// §6.1.
const LONGEST_IDENTIFIER: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Crypto {
    /// The number by which an answer says which of the offer's lines it takes.
    pub tag: u32,
    pub keying: Keying,
}

impl Crypto {
    /// Reads `1 SUITE inline:KEY[|LIFETIME][|MKI:LENGTH]`. `None` for a line that we cannot honour in full.
    pub fn parse(value: &str) -> Option<Self> {
        let mut words = value.split_whitespace();
        let (tag, name, keys) = (words.next()?.parse().ok()?, words.next()?, words.next()?);
        let suite = Suite::ALL.into_iter().find(|suite| suite.name().eq_ignore_ascii_case(name))?;
        // §6.3.7: only a hint, or a parameter that begins with a dash, may be passed over.
        let is_harmless = |parameter: &str| parameter.starts_with('-') || parameter.starts_with("WSH=");
        if keys.contains(';') || !words.all(is_harmless) {
            return None;
        }
        let mut parts = keys.strip_prefix("inline:")?.split('|');
        let key = MasterKey(STANDARD.decode(parts.next()?).ok()?.try_into().ok()?);
        let identifier_length = match parts.find_map(|part| part.split_once(':')) {
            Some((_, length)) => length.parse().ok().filter(|length| (1..=LONGEST_IDENTIFIER).contains(length))?,
            None => 0,
        };
        Some(Self { tag, keying: Keying { suite, key, identifier_length } })
    }

    /// The line, with the key in the clear: it is for the SDP alone.
    pub fn line(&self) -> String {
        let Keying { suite, key, .. } = &self.keying;
        format!("a=crypto:{} {} inline:{}\r\n", self.tag, suite.name(), STANDARD.encode(key.0))
    }
}
