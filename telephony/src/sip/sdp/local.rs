//! Our descriptions in one call.

use std::fmt::Write;
use std::net::SocketAddr;

use super::sdes::Crypto;
use super::{Encryption, Format, OUR_FORMATS, Remote, SdpError};
use crate::media::{Codec, Keying, MasterKey, Payload, Suite};

const G711_FORMATS: [Format; 3] = [OUR_FORMATS[2], OUR_FORMATS[3], OUR_FORMATS[5]];

pub(in crate::sip) struct Local {
    address: SocketAddr,
    encryption: Encryption,
    /// What a first offer lists.
    repertoire: &'static [Format],
    session: u32,
    version: u32,
    /// The media sections of the last description, and the formats and key in them.
    last: String,
    formats: Vec<Format>,
    crypto: Option<Crypto>,
    /// The far end's key and address, as last agreed.
    far: Option<(Keying, SocketAddr)>,
}

fn fresh_keying(suite: Suite) -> Keying {
    Keying { suite, key: MasterKey::random(), identifier_length: 0 }
}

impl Local {
    /// `address` is where the far end is to send, which behind NAT is not where we are bound.
    pub fn new(address: SocketAddr, encryption: Encryption) -> Self {
        Self {
            address: SocketAddr::new(address.ip().to_canonical(), address.port()),
            encryption,
            repertoire: &OUR_FORMATS,
            session: fastrand::u32(1..1 << 31),
            version: 0,
            last: String::new(),
            formats: Vec::new(),
            crypto: (encryption == Encryption::Required).then(|| Crypto { tag: 1, keying: fresh_keying(Suite::Tag80) }),
            far: None,
        }
    }

    /// Offers PCMU and PCMA alone, as a telephone would.
    pub fn g711_only(self) -> Self {
        Self { repertoire: &G711_FORMATS, ..self }
    }

    /// The formats of our last description. The far end sends with their payload types (RFC 3264 §5.1).
    pub fn formats(&self) -> &[Format] {
        &self.formats
    }

    /// How our packets are protected.
    pub fn keying(&self) -> Option<&Keying> {
        self.crypto.as_ref().map(|crypto| &crypto.keying)
    }

    pub fn read_offer(&self, body: &[u8]) -> Result<Remote, SdpError> {
        Remote::parse(body).and_then(|offer| offer.meets(self.encryption).map(|()| offer))
    }

    pub fn answer(&mut self, offer: &Remote) -> String {
        // A new key at a new address is another device, which has no count of our rollovers and must not be able to
        // read what went before (RFC 4568 §7.1.4). Otherwise our key stays, since some phones ignore a new one.
        let is_new_device = self.note_far_end(offer);
        let kept = self.crypto.take().filter(|_| !is_new_device).map(|ours| ours.keying);
        self.crypto = offer.crypto.as_ref().map(|Crypto { tag, keying: theirs }| {
            let kept = kept.filter(|ours| ours.suite == theirs.suite);
            Crypto { tag: *tag, keying: kept.unwrap_or_else(|| fresh_keying(theirs.suite)) }
        });
        let direction = match (offer.sends, offer.receives) {
            (true, true) => "sendrecv",
            (true, false) => "recvonly",
            (false, true) => "sendonly",
            (false, false) => "inactive",
        };
        self.describe(Some(offer), direction)
    }

    /// Offers what is agreed with `current`, or all that we have at the start of a call.
    pub fn offer(&mut self, current: Option<&Remote>) -> String {
        self.describe(current, "sendrecv")
    }

    pub fn read_answer(&mut self, body: &[u8]) -> Result<Remote, SdpError> {
        let mut answer = Remote::parse(body)?;
        let is_ours =
            |codec| self.repertoire.iter().chain(&self.formats).any(|ours| ours.payload == Payload::Sound(codec));
        let chosen = answer.formats.iter().filter_map(Format::codec).find(|&(codec, _)| is_ours(codec));
        (answer.codec, answer.payload_type) = chosen.ok_or(SdpError::NotOffered("a codec"))?;
        match (&self.crypto, &answer.crypto) {
            (Some(ours), Some(theirs)) if ours.keying.suite != theirs.keying.suite => {
                return Err(SdpError::NotOffered("an SRTP suite"));
            }
            (None, Some(_)) if answer.profile.contains("SAVP") => return Err(SdpError::NotOffered("SRTP")),
            (None, _) => answer.crypto = None,
            (Some(_), None) => return Err(SdpError::NotEncrypted),
            (Some(_), Some(_)) => {}
        }
        self.note_far_end(&answer);
        Ok(answer)
    }

    /// Says whether both its key and its address have changed.
    fn note_far_end(&mut self, remote: &Remote) -> bool {
        let Some((keying, address)) = remote.keying().cloned().zip(remote.address) else { return false };
        let before = self.far.replace((keying.clone(), address));
        before.is_some_and(|before| before.0 != keying && before.1 != address)
    }

    fn describe(&mut self, remote: Option<&Remote>, direction: &str) -> String {
        self.formats = remote.map_or(self.repertoire.to_vec(), Remote::agreed);
        let mut media = String::new();
        for section in remote.map_or(&[None][..], |remote| &remote.sections) {
            let _ = match section {
                Some(refused) => write!(media, "{refused}\r\n"),
                None => self.write_audio(&mut media, remote, direction),
            };
        }
        // RFC 3264 §8: the version moves only when the description does.
        self.version += u32::from(media != self.last);
        self.last = media;
        let Self { address, session, version, last, .. } = self;
        let host = format!("IN IP{} {}", if address.is_ipv4() { 4 } else { 6 }, address.ip());
        format!("v=0\r\no=antiphon {session} {version} {host}\r\ns=-\r\nc={host}\r\nt=0 0\r\n{last}")
    }

    fn write_audio(&self, out: &mut String, remote: Option<&Remote>, direction: &str) -> std::fmt::Result {
        let first_profile = if self.crypto.is_some() { "RTP/SAVP" } else { "RTP/AVP" };
        write!(out, "m=audio {} {}", self.address.port(), remote.map_or(first_profile, |remote| &remote.profile))?;
        self.formats.iter().try_for_each(|format| write!(out, " {}", format.payload_type))?;
        for Format { payload_type: number, payload, clock_rate } in &self.formats {
            write!(out, "\r\na=rtpmap:{number} ")?;
            match payload {
                Payload::Sound(Codec::Opus) => write!(out, "opus/48000/2\r\na=fmtp:{number} useinbandfec=1"),
                Payload::Sound(codec) => write!(out, "{}/{clock_rate}", codec.name()),
                Payload::Keys => write!(out, "telephone-event/{clock_rate}\r\na=fmtp:{number} 0-15"),
                Payload::ComfortNoise => write!(out, "CN/{clock_rate}"),
            }?;
        }
        let crypto = self.crypto.as_ref().map(Crypto::line).unwrap_or_default();
        let mux = if remote.is_some_and(|remote| remote.rtcp_mux) { "a=rtcp-mux\r\n" } else { "" };
        write!(out, "\r\na=ptime:20\r\n{crypto}{mux}a={direction}\r\n")
    }
}
