//! RTP packets and µ-law.

use tokio::net::UdpSocket;

use crate::srtp::is_rtcp;
use crate::{Key, soon};

/// The sample that a µ-law code stands for.
pub fn mu_law(code: u8) -> i16 {
    let size = ((i16::from(!code & 15) * 8 + 132) << (!code >> 4 & 7)) - 132;
    if code < 128 { -size } else { size }
}

/// The µ-law codes of some samples.
pub fn to_mu_law(samples: &[i16]) -> Vec<u8> {
    let code = |&sample: &i16| {
        let biased = sample.unsigned_abs().min(32_635) + 132;
        let segment = biased.ilog2() - 7;
        !(u8::from(sample < 0) << 7 | (segment as u8) << 4 | (biased >> (segment + 3)) as u8 & 15)
    };
    samples.iter().map(code).collect()
}

/// An RTP packet with no extensions.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the fields are those of RFC 3550 §5.1")]
pub struct Rtp {
    pub marker: bool,
    pub payload_type: u8,
    pub sequence: u16,
    pub timestamp: u32,
    pub ssrc: u32,
    pub payload: Vec<u8>,
}

impl Rtp {
    /// The datagram.
    pub fn bytes(&self) -> Vec<u8> {
        let start = [0x80, self.payload_type | u8::from(self.marker) << 7];
        let (sequence, timestamp, ssrc) =
            (self.sequence.to_be_bytes(), self.timestamp.to_be_bytes(), self.ssrc.to_be_bytes());
        [&start, &sequence[..], &timestamp, &ssrc, &self.payload].concat()
    }

    /// Reads a datagram.
    pub fn parse(bytes: &[u8]) -> Self {
        let word = |at: usize| u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap());
        let (marker, payload_type, payload) = (bytes[1] > 127, bytes[1] & 127, bytes[12..].to_vec());
        Self { marker, payload_type, sequence: word(0) as u16, timestamp: word(4), ssrc: word(8), payload }
    }

    /// The next packet on a socket.
    pub async fn receive(socket: &UdpSocket) -> Self {
        Self::parse(&next_datagram(socket, false, None).await)
    }
}

/// The next RTCP or else RTP on a socket. With a `key`, the next that is under it, decrypted.
pub(crate) async fn next_datagram(socket: &UdpSocket, rtcp: bool, key: Option<&Key>) -> Vec<u8> {
    let mut bytes = [0; 1500];
    soon(async {
        loop {
            let length = socket.recv(&mut bytes).await.unwrap();
            let wanted = Some(&bytes[..length]).filter(|datagram| is_rtcp(datagram) == rtcp);
            if let Some(plain) = wanted.and_then(|wanted| key.map_or(Some(wanted.into()), |key| key.unprotect(wanted)))
            {
                return plain;
            }
        }
    })
    .await
}
