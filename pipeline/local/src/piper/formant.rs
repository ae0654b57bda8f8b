//! espeak-ng's own voices. They sound like a robot, need no download, and exist for every language.

use std::io::Write;
use std::process::{Command, Stdio};

use antiphon_audio::SampleRate;
use antiphon_providers::{FailureKind, ProviderError};

use super::clauses::Clause;
use super::espeak::{plain_text, start_failure};
use super::level::gain_for;
use super::{Samples, Speaker};
use crate::hub::is_plain_name;
use crate::{NAME, refused};

/// What such a voice's name begins with, as in `espeak-es-419`.
pub const PREFIX: &str = "espeak-";
/// Its own 175 is hard to follow on a telephone.
const WORDS_A_MINUTE: &str = "150";
const WAV_HEADER: usize = 44;
const RATE_IN_HEADER: usize = 24;

/// One of espeak-ng's voices.
pub struct Formant {
    voice: String,
    rate: SampleRate,
    gain: f32,
}

impl Formant {
    /// Tries the voice, which is a name from `espeak-ng --voices`.
    pub fn load(voice: &str) -> Result<Self, ProviderError> {
        if !voice.split('+').all(is_plain_name) {
            return Err(refused(format!("{voice:?} is no voice of espeak-ng; write it like {PREFIX}es-419")));
        }
        let (rate, sample) = run(voice, "1, 2, 3, 4, 5").map_err(|error| start_failure(&error, voice))?;
        Ok(Self { voice: voice.into(), rate, gain: gain_for(&sample) })
    }
}

impl Speaker for Formant {
    fn rate_and_gain(&self) -> (SampleRate, f32) {
        (self.rate, self.gain)
    }

    fn say(&self, clause: &Clause) -> Result<Samples<'_>, ProviderError> {
        let text = format!("{}{}", plain_text(&clause.text), clause.mark.unwrap_or(','));
        let failure = |error| ProviderError::new(NAME, FailureKind::Unavailable, format!("espeak-ng: {error}"));
        Ok(Box::new(std::iter::once(run(&self.voice, &text).map_err(failure)?.1)))
    }
}

/// A clause fits the pipe, so it is written whole before anything is read.
fn run(voice: &str, text: &str) -> std::io::Result<(SampleRate, Vec<f32>)> {
    let mut command = Command::new("espeak-ng");
    command.args(["--stdout", "--stdin", "-b", "1", "-s", WORDS_A_MINUTE, "-v", voice]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let written = child.stdin.take().map(|mut input| writeln!(input, "{text}"));
    let wav = child.wait_with_output()?.stdout;
    written.transpose()?;
    let (header, data) = wav.split_first_chunk::<WAV_HEADER>().ok_or(std::io::Error::other("it gave no sound"))?;
    let hz = header[RATE_IN_HEADER..].first_chunk().copied().map(u32::from_le_bytes);
    let rate = hz.and_then(SampleRate::new).ok_or(std::io::Error::other("its sound has an unknown rate"))?;
    Ok((rate, data.as_chunks().0.iter().map(|&pair| f32::from(i16::from_le_bytes(pair)) / 32_768.0).collect()))
}
