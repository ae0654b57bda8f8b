//! Reads a WAV file as a telephone line would carry it.

use std::path::Path;

use antiphon_audio::{Resampler, SampleRate};
use hound::{SampleFormat, WavReader, WavSpec};

const LONGEST_SECONDS: u32 = 600;

/// Mono at 8 kHz, from PCM or floats of any width, rate and number of channels.
pub(super) fn read(path: &Path) -> Result<Vec<i16>, String> {
    let unreadable = |cause: hound::Error| match cause {
        hound::Error::IoError(cause) if !path.is_file() => format!("{}: {cause}", path.display()),
        other => format!("{}: not a whole WAV file of PCM or floats ({other})", path.display()),
    };
    let mut reader = WavReader::open(path).map_err(unreadable)?;
    let WavSpec { channels, sample_rate, bits_per_sample, sample_format } = reader.spec();
    let rate = SampleRate::new(sample_rate)
        .ok_or_else(|| format!("{}: its rate, {sample_rate} Hz, is not from 4 to 192 kHz", path.display()))?;
    if reader.duration() / sample_rate > LONGEST_SECONDS {
        return Err(format!("{}: it lasts over {LONGEST_SECONDS} s", path.display()));
    }
    let samples: Result<Vec<f32>, _> = match sample_format {
        SampleFormat::Float => reader.samples::<f32>().map(|sample| Ok(sample? * 32_768.0)).collect(),
        SampleFormat::Int => {
            let scale = 2f32.powi(16 - i32::from(bits_per_sample));
            reader.samples::<i32>().map(|sample| Ok(sample? as f32 * scale)).collect()
        }
    };
    let mix = |instant: &[f32]| (instant.iter().sum::<f32>() / f32::from(channels)).round() as i16;
    let mono: Vec<_> = samples.map_err(unreadable)?.chunks(channels.into()).map(mix).collect();
    Ok(Resampler::convert_all(rate, SampleRate::NARROW, &mono))
}
