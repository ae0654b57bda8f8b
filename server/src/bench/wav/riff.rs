//! Decodes a WAV file. `hound` refuses much of what people have: G.711, and the sizes that a pipe or a crash leaves.

use antiphon_audio::g711;

pub const PCM: u16 = 1;
pub const FLOAT: u16 = 3;
pub const A_LAW: u16 = 6;
pub const MU_LAW: u16 = 7;
/// The real format is then the start of a GUID.
const EXTENSIBLE: u16 = 0xFFFE;
const FULL_SCALE: f32 = 32_768.0;

struct Format {
    hz: u32,
    channels: usize,
    /// The bytes of one sample of one channel.
    width: usize,
    sample: fn(&[u8]) -> f32,
}

/// Its sample rate, and its channels mixed to one.
pub fn decode(file: &[u8]) -> Result<(u32, Vec<i16>), &'static str> {
    let mut rest = match (file.get(..4), file.get(8..12)) {
        (Some(b"RIFF" | b"RF64" | b"BW64"), Some(b"WAVE")) => &file[12..],
        _ => return Err("it is not a WAV file"),
    };
    let mut format = None;
    while let Some((&[a, b, c, d, size @ ..], body)) = rest.split_first_chunk::<8>() {
        let size = (u32::from_le_bytes(size) as usize).min(body.len());
        match (&[a, b, c, d], &format) {
            (b"fmt ", _) => format = Some(Format::read(&body[..size])?),
            // A recorder that never came back to the header leaves 0 there.
            (b"data", Some(format)) => {
                return Ok((format.hz, format.mix(if size == 0 { body } else { &body[..size] })));
            }
            _ => {}
        }
        rest = body.get(size + size % 2..).unwrap_or_default();
    }
    Err("it is a WAV file that is cut off before its sound")
}

impl Format {
    fn read(chunk: &[u8]) -> Result<Self, &'static str> {
        let field = |at: usize| match chunk.get(at..at + 2) {
            Some(&[low, high]) => Ok(u16::from_le_bytes([low, high])),
            _ => Err("it is a WAV file whose header is cut off"),
        };
        let tag = if field(0)? == EXTENSIBLE { field(24)? } else { field(0)? };
        let (channels, width) = (usize::from(field(2)?), usize::from(field(14)?).div_ceil(8));
        // 24 bits may lie in 32, which only the size of a block shows.
        let width = usize::from(field(12)?).checked_div(channels).ok_or("it has no channel")?.max(width);
        let sample: fn(&[u8]) -> f32 = match (tag, width) {
            (PCM, 1) => |bytes| (f32::from(bytes[0]) - 128.0) * 256.0,
            (PCM, 2..=4) => |bytes| i16::from_le_bytes([bytes[bytes.len() - 2], bytes[bytes.len() - 1]]).into(),
            (FLOAT, 4) => |bytes| f32::from_le_bytes(bytes.try_into().unwrap_or_default()) * FULL_SCALE,
            (FLOAT, 8) => |bytes| f64::from_le_bytes(bytes.try_into().unwrap_or_default()) as f32 * FULL_SCALE,
            (A_LAW, 1) => |bytes| g711::from_a_law(bytes[0]).into(),
            (MU_LAW, 1) => |bytes| g711::from_mu_law(bytes[0]).into(),
            _ => return Err("it is a compressed WAV file, and not PCM, floats, A-law or µ-law"),
        };
        Ok(Self { hz: u32::from(field(4)?) | u32::from(field(6)?) << 16, channels, width, sample })
    }

    fn mix(&self, data: &[u8]) -> Vec<i16> {
        let sum = |instant: &[u8]| instant.chunks_exact(self.width).map(self.sample).sum::<f32>();
        let instants = data.chunks_exact(self.width * self.channels);
        instants.map(|instant| (sum(instant) / self.channels as f32).round() as i16).collect()
    }
}
