//! SRTP and SRTCP (RFC 3711) with AES-128 in counter mode and HMAC-SHA1.
//!
//! SRTCP is `rtc`'s. Its SRTP allocates for every packet, so RTP is transformed in place here, with `rtc`'s ciphers.
//! The test phone speaks through `rtc`'s SRTP, which holds the two to each other.

use std::fmt;

use bytes::BytesMut;
use rtc::crypto::providers::{RingCrypto, RingRandom};
use rtc::crypto::{HmacAlgorithm, Mac, RTCCrypto, RTCRandom, StreamCipher, StreamCipherAlgorithm, constant_time_eq};
use rtc::srtp::context::Context;
use rtc::srtp::option::srtcp_replay_protection;
use rtc::srtp::protection_profile::ProtectionProfile;

use super::packet::header_length;

const KEY: usize = 16;
const SALT: usize = 14;
const DIGEST: usize = 20;
/// SRTCP's tag has this length in either suite (RFC 4568 §6.2.2).
const RTCP_TAG: usize = 10;
/// How far behind the newest a packet may be, and still be told from a replay.
const WINDOW: u64 = u128::BITS as u64;
/// Sources that are remembered under one key. One more displaces the oldest.
const MOST_SOURCES: usize = 64;
const FIXED_SIZES: &str = "the cipher is built in, and its keys and blocks have fixed sizes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suite {
    Tag80,
    Tag32,
}

impl Suite {
    pub const ALL: [Self; 2] = [Self::Tag80, Self::Tag32];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tag80 => "AES_CM_128_HMAC_SHA1_80",
            Self::Tag32 => "AES_CM_128_HMAC_SHA1_32",
        }
    }

    fn tag_length(self) -> usize {
        match self {
            Self::Tag80 => 10,
            Self::Tag32 => 4,
        }
    }
}

/// A master key and its salt.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct MasterKey(pub [u8; KEY + SALT]);

impl MasterKey {
    pub fn random() -> Self {
        let mut bytes = [0; KEY + SALT];
        RingRandom.fill(&mut bytes).expect("the system has no random numbers for a key");
        Self(bytes)
    }

    /// §4.3.1, with a derivation rate of zero.
    fn derive<const LENGTH: usize>(&self, label: u8) -> [u8; LENGTH] {
        let (mut counter, mut derived) = ([0; 16], [0; LENGTH]);
        counter[..SALT].copy_from_slice(&self.0[KEY..]);
        counter[7] ^= label;
        aes(&self.0[..KEY]).apply_keystream(&counter, &mut derived).expect(FIXED_SIZES);
        derived
    }
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MasterKey(..)")
    }
}

fn aes(key: &[u8]) -> Box<dyn StreamCipher> {
    RingCrypto.new_stream_cipher(StreamCipherAlgorithm::Aes128Ctr, key).expect(FIXED_SIZES)
}

/// How one direction of a call is protected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Keying {
    pub suite: Suite,
    pub key: MasterKey,
    /// The length of the key's identifier (MKI), which each packet then carries before its tag.
    pub identifier_length: usize,
}

/// The indexes that have been seen from one SSRC (§3.3.1, §3.3.2).
struct Source {
    ssrc: u32,
    newest: u64,
    /// Bit `n` says that `newest - n` was seen.
    seen: u128,
}

impl Source {
    /// The index with this sequence number that is nearest to the newest.
    fn index_of(&self, sequence: u16) -> u64 {
        let step = sequence.wrapping_sub(self.newest as u16) as i16;
        self.newest.checked_add_signed(step.into()).unwrap_or(sequence.into())
    }

    /// Says whether the index is new.
    fn record(&mut self, index: u64) -> bool {
        if index > self.newest {
            self.seen = if index - self.newest < WINDOW { self.seen << (index - self.newest) } else { 0 };
            self.newest = index;
        }
        let age = self.newest - index;
        let is_new = age < WINDOW && self.seen >> age & 1 == 0;
        self.seen |= u128::from(is_new) << (age % WINDOW);
        is_new
    }
}

/// One direction of a call under one master key.
pub(crate) struct Srtp {
    keying: Keying,
    cipher: Box<dyn StreamCipher>,
    mac: Box<dyn Mac>,
    salt: [u8; SALT],
    sources: Vec<Source>,
    rtcp: Context,
}

fn sequence_and_ssrc(datagram: &[u8]) -> Option<(u16, u32)> {
    let &[_, _, high, low, _, _, _, _, a, b, c, d] = datagram.first_chunk()?;
    Some((u16::from_be_bytes([high, low]), u32::from_be_bytes([a, b, c, d])))
}

impl Srtp {
    pub fn new(keying: Keying) -> Self {
        let (key, salt) = keying.key.0.split_at(KEY);
        let (profile, replays) = (ProtectionProfile::Aes128CmHmacSha1_80, srtcp_replay_protection(WINDOW as usize));
        Self {
            rtcp: Context::new(key, salt, profile, None, Some(replays), &RingCrypto).expect(FIXED_SIZES),
            cipher: aes(&keying.key.derive::<KEY>(0)),
            mac: RingCrypto.new_hmac(HmacAlgorithm::Sha1, &keying.key.derive::<DIGEST>(1)).expect(FIXED_SIZES),
            salt: keying.key.derive(2),
            sources: Vec::new(),
            keying,
        }
    }

    pub fn keying(&self) -> &Keying {
        &self.keying
    }

    /// Encrypts an RTP packet and adds its tag. `None` if it is no packet, or if its index has been used.
    pub fn protect(&mut self, datagram: &mut Vec<u8>) -> Option<()> {
        let ((sequence, ssrc), header) = (sequence_and_ssrc(datagram)?, header_length(datagram)?);
        let index = self.index_of(ssrc, sequence).unwrap_or(sequence.into());
        self.record(ssrc, index).then_some(())?;
        self.apply_keystream(ssrc, index, &mut datagram[header..]);
        let digest = self.digest(datagram, index);
        datagram.extend_from_slice(&digest[..self.keying.suite.tag_length()]);
        Some(())
    }

    /// Decrypts a packet that is genuine and no replay, and gives its new length. Any other is left as it was.
    ///
    /// Some phones count on from the `former` key's rollovers, and others start again, so a new key tries both.
    pub fn unprotect(&mut self, datagram: &mut [u8], former: Option<&Self>) -> Option<usize> {
        let tag_at = datagram.len().checked_sub(self.keying.suite.tag_length())?;
        let (body, tag) = datagram.split_at_mut(tag_at);
        let body = body.get_mut(..tag_at.checked_sub(self.keying.identifier_length)?)?;
        let ((sequence, ssrc), header) = (sequence_and_ssrc(body)?, header_length(body)?);
        let indexes = match self.index_of(ssrc, sequence) {
            Some(index) => [Some(index), None],
            None => [Some(sequence.into()), former.and_then(|former| former.index_of(ssrc, sequence))],
        };
        let mut indexes = indexes.into_iter().flatten();
        let index = indexes.find(|&index| constant_time_eq(&self.digest(body, index)[..tag.len()], tag))?;
        self.record(ssrc, index).then_some(())?;
        self.apply_keystream(ssrc, index, &mut body[header..]);
        Some(body.len())
    }

    pub fn protect_rtcp(&mut self, datagram: &[u8]) -> Option<BytesMut> {
        self.rtcp.encrypt_rtcp(datagram).ok()
    }

    pub fn unprotect_rtcp(&mut self, datagram: &[u8]) -> Option<BytesMut> {
        let (body, tag) = datagram.split_last_chunk::<RTCP_TAG>()?;
        let body = body.get(..body.len().checked_sub(self.keying.identifier_length)?)?;
        self.rtcp.decrypt_rtcp(&[body, tag].concat()).ok()
    }

    fn index_of(&self, ssrc: u32, sequence: u16) -> Option<u64> {
        self.sources.iter().find(|source| source.ssrc == ssrc).map(|source| source.index_of(sequence))
    }

    fn record(&mut self, ssrc: u32, index: u64) -> bool {
        if let Some(source) = self.sources.iter_mut().find(|source| source.ssrc == ssrc) {
            return source.record(index);
        }
        if self.sources.len() == MOST_SOURCES {
            self.sources.remove(0);
        }
        self.sources.push(Source { ssrc, newest: index, seen: 1 });
        true
    }

    /// §4.1.1.
    fn apply_keystream(&mut self, ssrc: u32, index: u64, payload: &mut [u8]) {
        let mut counter = (u128::from(ssrc) << 64 | u128::from(index & 0xFFFF_FFFF_FFFF) << 16).to_be_bytes();
        counter.iter_mut().zip(self.salt).for_each(|(byte, salt)| *byte ^= salt);
        self.cipher.apply_keystream(&counter, payload).expect(FIXED_SIZES);
    }

    /// §4.2: over the packet and the rollover count.
    fn digest(&mut self, body: &[u8], index: u64) -> [u8; DIGEST] {
        let mut digest = [0; DIGEST];
        self.mac.sign(&[body, &((index >> 16) as u32).to_be_bytes()], &mut digest).expect(FIXED_SIZES);
        digest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::Packet;

    fn library(keying: &Keying) -> Context {
        let profile = match keying.suite {
            Suite::Tag80 => ProtectionProfile::Aes128CmHmacSha1_80,
            Suite::Tag32 => ProtectionProfile::Aes128CmHmacSha1_32,
        };
        Context::new(&keying.key.0[..KEY], &keying.key.0[KEY..], profile, None, None, &RingCrypto).unwrap()
    }

    fn keying(suite: Suite) -> Keying {
        Keying { suite, key: MasterKey::random(), identifier_length: 0 }
    }

    fn packet(sequence: u16, payload: &[u8]) -> Vec<u8> {
        let mut datagram = Vec::new();
        Packet { marker: false, payload_type: 0, sequence, timestamp: 1, ssrc: 0xCAFE, payload }.write(&mut datagram);
        datagram
    }

    #[test]
    fn packets_are_the_librarys_byte_for_byte_through_loss_and_rollovers() {
        let mut random = fastrand::Rng::with_seed(1);
        for keying in Suite::ALL.map(keying) {
            let (mut theirs, mut sender, mut receiver) =
                (library(&keying), Srtp::new(keying.clone()), Srtp::new(keying));
            let mut sequence = 60_000_u16;
            for _ in 0..300 {
                sequence = sequence.wrapping_add(random.u16(1..2000));
                let plain = packet(sequence, &vec![random.u8(..); random.usize(..200)]);
                let mut datagram = plain.clone();
                sender.protect(&mut datagram).unwrap();
                assert_eq!(datagram, theirs.encrypt_rtp(&plain).unwrap());
                let length = receiver.unprotect(&mut datagram, None).unwrap();
                assert_eq!(datagram[..length], plain);
            }
        }
    }

    #[test]
    fn reordering_over_a_rollover_passes_and_replays_and_changed_bits_do_not() {
        let keying = keying(Suite::Tag80);
        let (mut theirs, mut ours) = (library(&keying), Srtp::new(keying));
        let sent = [65_534, 65_535, 0, 1, 200].map(|sequence| theirs.encrypt_rtp(&packet(sequence, b"abc")).unwrap());
        for bit in 0..sent[0].len() * 8 {
            let mut changed = sent[0].clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(ours.unprotect(&mut changed, None), None);
        }
        let passed = [0, 2, 1, 1, 0, 4, 3].map(|nth| ours.unprotect(&mut sent[nth].clone(), None).is_some());
        assert_eq!(passed, [true, true, true, false, false, true, false]);
    }

    #[test]
    fn a_new_key_may_count_on_from_the_rollovers_of_the_old() {
        let [old, new] = [Suite::Tag80; 2].map(keying);
        let (mut before, mut after, mut former) = (library(&old), library(&new), Srtp::new(old));
        for sequence in [65_535, 0] {
            former.unprotect(&mut before.encrypt_rtp(&packet(sequence, b"")).unwrap(), None).unwrap();
            after.encrypt_rtp(&packet(sequence, b"")).unwrap();
        }
        let (mut datagram, mut ours) = (after.encrypt_rtp(&packet(1, b"abc")).unwrap(), Srtp::new(new));
        assert_eq!(ours.unprotect(&mut datagram, None), None);
        assert_eq!(ours.unprotect(&mut datagram, Some(&former)), Some(15));
    }

    #[test]
    fn a_key_is_not_printed() {
        let keying = Keying { key: MasterKey([171; KEY + SALT]), ..keying(Suite::Tag80) };
        assert!(!format!("{keying:?}").contains("171"));
    }
}
