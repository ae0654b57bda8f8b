//! Sound that a test has heard.

use std::path::Path;
use std::time::Duration;

use antiphon_audio::{FRAME, Resampler, SampleRate, first_audible};

/// Mono samples at 8 kHz.
#[derive(Clone, Default)]
pub struct Sound(pub Vec<i16>);

impl Sound {
    /// One channel of a 16-bit WAV file of any rate. A file that is cut short gives what it has.
    pub fn read(path: &Path, channel: usize) -> Self {
        let wav = hound::WavReader::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self::decode(wav, channel)
    }

    /// The same from any reader.
    pub fn decode(wav: hound::WavReader<impl std::io::Read>, channel: usize) -> Self {
        let (rate, channels) = (SampleRate::new(wav.spec().sample_rate).expect("a usual rate"), wav.spec().channels);
        let samples = wav.into_samples().map_while(Result::ok).skip(channel).step_by(channels.into());
        Self(Resampler::convert_all(rate, SampleRate::NARROW, &samples.collect::<Vec<i16>>()))
    }

    /// Writes it as a WAV file at `rate`.
    pub fn write(&self, path: &Path, rate: u32) {
        let spec = hound::WavSpec {
            channels: 1,
            sample_rate: rate,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut wav = hound::WavWriter::create(path, spec).expect("the file is created");
        let samples = Resampler::convert_all(SampleRate::NARROW, SampleRate::new(rate).expect("a usual rate"), &self.0);
        let mut writer = wav.get_i16_writer(samples.len() as u32);
        samples.into_iter().for_each(|sample| writer.write_sample(sample));
        writer.flush().expect("the file is written");
        wav.finalize().expect("the file is written");
    }

    /// Its audible parts, as split by silences of 200 ms or more.
    pub fn stretches(&self) -> Vec<Self> {
        let audible: Vec<_> = self.frames().enumerate().filter(|(_, frame)| is_audible(frame)).collect();
        let stretches = audible.chunk_by(|(earlier, _), (later, _)| later - earlier <= 10);
        stretches.map(|frames| Self(frames.iter().flat_map(|(_, frame)| frame.iter().copied()).collect())).collect()
    }

    /// How much of it is audible, in steps of 20 ms.
    pub fn audible(&self) -> Duration {
        FRAME * self.frames().filter(|frame| is_audible(frame)).count() as u32
    }

    /// How much of it is a tone of about this pitch, such as the TTS mock makes.
    pub fn at_pitch(&self, hertz: f32) -> Duration {
        // A frame that is partly silent has too few crossings, and could pass for a lower tone.
        let steady = |frame: &&[i16]| frame.chunks(40).all(is_audible);
        let matches = |frame: &&[i16]| {
            let crossings = frame.windows(2).filter(|pair| (pair[0] < 0) != (pair[1] < 0)).count();
            (crossings as f32 - 2.0 * hertz * FRAME.as_secs_f32()).abs() <= 1.5
        };
        FRAME * self.frames().filter(steady).filter(matches).count() as u32
    }

    fn frames(&self) -> impl Iterator<Item = &[i16]> {
        self.0.chunks_exact(SampleRate::NARROW.samples(FRAME))
    }
}

pub(super) fn is_audible(samples: &[i16]) -> bool {
    first_audible(SampleRate::NARROW, samples).is_some()
}
