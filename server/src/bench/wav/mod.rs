//! WAV files, as a telephone line would carry them.

mod riff;

use std::io::Read;
use std::path::Path;

use antiphon_audio::{Resampler, SampleRate};
use hound::{SampleFormat, WavSpec, WavWriter};

const LONGEST_SECONDS: usize = 600;
const MOST_BYTES: u64 = 256 << 20;

/// Mono at 8 kHz.
pub fn read(path: &Path) -> Result<Vec<i16>, String> {
    let wrong = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| wrong(&cause))? as u64 > MOST_BYTES {
        return Err(wrong(&"it is over 256 MiB"));
    }
    let remedy = "convert it with `ffmpeg -i FILE -ar 16000 new.wav`";
    let (hz, mono) = riff::decode(&bytes).map_err(|cause| wrong(&format_args!("{cause}; {remedy}")))?;
    let rate =
        SampleRate::new(hz).ok_or_else(|| wrong(&format_args!("its rate, {hz} Hz, is not from 4 to 192 kHz")))?;
    if mono.len() / hz as usize > LONGEST_SECONDS {
        return Err(wrong(&format_args!("it lasts over {LONGEST_SECONDS} s")));
    }
    Ok(Resampler::convert_all(rate, SampleRate::NARROW, &mono))
}

/// Mono, in 16 bits.
pub fn write(path: &Path, rate: SampleRate, samples: &[i16]) -> Result<(), String> {
    let spec = WavSpec { channels: 1, sample_rate: rate.hz(), bits_per_sample: 16, sample_format: SampleFormat::Int };
    let written = WavWriter::create(path, spec).and_then(|mut file| {
        samples.iter().try_for_each(|&sample| file.write_sample(sample))?;
        file.finalize()
    });
    written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::riff::{A_LAW, FLOAT, MU_LAW, PCM, decode};

    /// One channel at 8 kHz, after a tag of odd length.
    fn file(tag: u16, bits: u16, stated: u32, data: &[u8]) -> Vec<u8> {
        let format = [tag, 1, 8_000, 0, 0, 0, bits / 8, bits].map(u16::to_le_bytes).concat();
        let head: &[u8] = b"RIFF\xFF\xFF\xFF\xFFWAVELIST\x03\0\0\0abc\0fmt \x10\0\0\0";
        [head, &format, b"data", &stated.to_le_bytes(), data].concat()
    }

    #[test]
    fn telephone_formats_and_sizes_that_were_never_filled_in_are_read() {
        let sound = |file: Vec<u8>| decode(&file).unwrap().1;
        assert_eq!(sound(file(MU_LAW, 8, 2, &[0xFF, 0x80])), [0, 32_124]);
        assert_eq!(sound(file(A_LAW, 8, 2, &[0xD5, 0xAA])), [8, 32_256]);
        assert_eq!(sound(file(FLOAT, 64, 8, &(-0.5f64).to_le_bytes())), [-16_384]);
        for stated in [0, 1_000, u32::MAX] {
            assert_eq!(sound(file(PCM, 16, stated, &[1, 0, 2, 0, 3])), [1, 2]);
        }
        assert_eq!(sound(file(PCM, 16, 2, b"\x01\0id3 \0\0\0\0")), [1]);
        assert!(decode(&file(0x11, 4, 2, &[0, 0])).unwrap_err().contains("compressed"));
    }

    #[test]
    fn no_damage_makes_it_panic() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..20_000 {
            let mut damaged = file(random.u16(..8), 8 << random.u16(..4), 64, &[0x55; 64]);
            for _ in 0..3 {
                let at = random.usize(..60);
                damaged[at] = [0, 1, 0xFE, 0xFF, random.u8(..)][random.usize(..5)];
            }
            damaged.truncate(random.usize(..200));
            read += usize::from(decode(&damaged).is_ok());
        }
        assert!(read > 100);
    }
}
