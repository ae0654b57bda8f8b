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
