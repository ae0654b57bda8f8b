//! RTP packets that borrow their payload.

use rtp::header::Header;
use webrtc_util::marshal::{Marshal, Unmarshal};

const FIXED_HEADER: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packet<'a> {
    pub marker: bool,
    pub payload_type: u8,
    pub sequence: u16,
    pub timestamp: u32,
    pub ssrc: u32,
    pub payload: &'a [u8],
}

impl<'a> Packet<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let mut fixed = *datagram.first_chunk::<FIXED_HEADER>()?;
        let flags = fixed[0];
        // The `rtp` crate allocates for extensions and panics on one that overruns, so it sees only the fixed part.
        fixed[0] &= 0xC0;
        let header = Header::unmarshal(&mut &fixed[..]).ok().filter(|header| header.version == 2)?;
        let mut payload = &datagram[header_length(datagram)?..];
        if flags & 0x20 != 0 {
            payload = &payload[..payload.len().checked_sub(usize::from(*payload.last()?))?];
        }
        let Header { marker, payload_type, sequence_number: sequence, timestamp, ssrc, .. } = header;
        Some(Self { marker, payload_type, sequence, timestamp, ssrc, payload })
    }

    /// Replaces what `datagram` holds.
    pub fn write(&self, datagram: &mut Vec<u8>) {
        let Self { marker, payload_type, sequence: sequence_number, timestamp, ssrc, payload } = *self;
        let header = Header { version: 2, marker, payload_type, sequence_number, timestamp, ssrc, ..Header::default() };
        datagram.resize(FIXED_HEADER, 0);
        header.marshal_to(datagram).expect("a header with no extension fits its fixed size");
        datagram.extend_from_slice(payload);
    }
}

/// Where the payload begins, after any contributors and extension. `None` if that is past the end.
pub(super) fn header_length(datagram: &[u8]) -> Option<usize> {
    let flags = *datagram.first()?;
    let mut length = FIXED_HEADER + 4 * usize::from(flags & 0x0F);
    if flags & 0x10 != 0 {
        let &[_, _, high, low] = datagram.get(length..)?.first_chunk()?;
        length += 4 + 4 * usize::from(u16::from_be_bytes([high, low]));
    }
    (length <= datagram.len()).then_some(length)
}

/// Tells RTCP from RTP on a shared port (RFC 5761 §4).
pub(crate) fn is_rtcp(datagram: &[u8]) -> bool {
    matches!(datagram, [0x80..=0xBF, 192..=223, _, _, _, _, _, _, ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contributors_extensions_and_padding_are_not_payload() {
        let head = [0xB1, 0x88, 0, 7, 0, 0, 1, 0, 0, 0, 0, 9];
        let datagram = [&head[..], &[1; 4], &[0xBE, 0xDE, 0, 1, 0x1F, 0, 0, 0], b"abc", &[0, 2]].concat();
        let packet = Packet { marker: true, payload_type: 8, sequence: 7, timestamp: 256, ssrc: 9, payload: b"abc" };
        assert_eq!(Packet::parse(&datagram), Some(packet));
        assert!((0..24).all(|length| Packet::parse(&datagram[..length]).is_none()));
        let mut written = vec![0xFF; 40];
        packet.write(&mut written);
        assert_eq!(Packet::parse(&written), Some(packet));
    }
}
