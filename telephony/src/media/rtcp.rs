//! Sender and receiver reports on the wire (RFC 3550 §6.4).

const SENDER_REPORT: u8 = 200;
const RECEIVER_REPORT: u8 = 201;
const DESCRIPTION: u8 = 202;
const GOODBYE: u8 = 203;
const CNAME: u8 = 1;
const BLOCK: usize = 24;

/// What a source says that it has sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SenderInfo {
    pub ntp_time: u64,
    pub timestamp: u32,
    pub packets: u32,
    pub octets: u32,
}

impl SenderInfo {
    /// The middle of its time, by which a report block refers to it.
    pub fn stamp(self) -> u32 {
        (self.ntp_time >> 16) as u32
    }
}

/// How one source was received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub ssrc: u32,
    /// In 256ths, since the report before.
    pub fraction_lost: u8,
    /// In 24 bits. Duplicates can make it negative.
    pub lost: i32,
    pub highest_sequence: u32,
    /// In ticks of the RTP clock.
    pub jitter: u32,
    /// The [`SenderInfo::stamp`] of the source's last report, or zero.
    pub last_report: u32,
    /// How long ago that came, in 65,536ths of a second.
    pub delay: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Report {
    pub ssrc: u32,
    pub sent: Option<SenderInfo>,
    pub block: Option<Block>,
}

fn words<const COUNT: usize>(bytes: &[u8]) -> Option<([u32; COUNT], &[u8])> {
    let (taken, rest) = bytes.split_at_checked(4 * COUNT)?;
    Some((std::array::from_fn(|index| u32::from_be_bytes(taken.as_chunks().0[index])), rest))
}

impl Report {
    /// Reads a compound packet, keeping only the block about the source `ours`. `None` if it is malformed.
    pub fn parse(mut datagram: &[u8], ours: u32) -> Option<Self> {
        let ([_, ssrc], _) = words(datagram)?;
        let mut report = Self { ssrc, sent: None, block: None };
        while let Some((&[flags, kind, high, low], rest)) = datagram.split_first_chunk() {
            let body;
            (body, datagram) = rest.split_at_checked(4 * usize::from(u16::from_be_bytes([high, low])))?;
            (flags >> 6 == 2).then_some(())?;
            let blocks = match kind {
                SENDER_REPORT => {
                    let ([_, seconds, fraction, timestamp, packets, octets], blocks) = words(body)?;
                    let ntp_time = u64::from(seconds) << 32 | u64::from(fraction);
                    report.sent.get_or_insert(SenderInfo { ntp_time, timestamp, packets, octets });
                    blocks
                }
                RECEIVER_REPORT => words::<1>(body)?.1,
                _ => continue,
            };
            for block in blocks.get(..BLOCK * usize::from(flags & 0x1F))?.chunks(BLOCK) {
                let ([ssrc, loss, highest_sequence, jitter, last_report, delay], _) = words(block)?;
                let (fraction_lost, lost) = ((loss >> 24) as u8, (loss << 8) as i32 >> 8);
                let block = Block { ssrc, fraction_lost, lost, highest_sequence, jitter, last_report, delay };
                report.block = report.block.or((ssrc == ours).then_some(block));
            }
        }
        Some(report)
    }

    /// Replaces what `datagram` holds with the report, the source's `name` and, if it is `leaving`, a BYE (§6.1).
    pub fn write(&self, name: &[u8; 16], leaving: bool, datagram: &mut Vec<u8>) {
        datagram.clear();
        let kind = if self.sent.is_some() { SENDER_REPORT } else { RECEIVER_REPORT };
        self.append(datagram, kind, self.block.is_some().into(), |out| {
            let mut put = |words: &[u32]| out.extend(words.iter().flat_map(|word| word.to_be_bytes()));
            if let Some(SenderInfo { ntp_time, timestamp, packets, octets }) = self.sent {
                put(&[(ntp_time >> 32) as u32, ntp_time as u32, timestamp, packets, octets]);
            }
            if let Some(Block { ssrc, fraction_lost, lost, highest_sequence, jitter, last_report, delay }) = self.block
            {
                let loss = u32::from(fraction_lost) << 24 | lost.clamp(-0x80_0000, 0x7F_FFFF) as u32 & 0xFF_FFFF;
                put(&[ssrc, loss, highest_sequence, jitter, last_report, delay]);
            }
        });
        // Two zeros end the list and fill its last word.
        self.append(datagram, DESCRIPTION, 1, |out| out.extend([CNAME, 16].iter().chain(name).chain(&[0, 0])));
        if leaving {
            self.append(datagram, GOODBYE, 1, |_| {});
        }
    }

    fn append(&self, datagram: &mut Vec<u8>, kind: u8, count: u8, body: impl FnOnce(&mut Vec<u8>)) {
        let start = datagram.len();
        datagram.extend([0x80 | count, kind, 0, 0]);
        datagram.extend(self.ssrc.to_be_bytes());
        body(datagram);
        datagram[start + 3] = ((datagram.len() - start) / 4 - 1) as u8;
    }
}
