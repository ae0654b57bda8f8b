//! What the callers say, where the speech in it begins and ends, and what is heard behind it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde::Deserialize;

use super::wav;

const RATE: SampleRate = SampleRate::NARROW;
/// Kept of what comes before the speech, and after it.
const LEAD_IN: Duration = Duration::from_millis(100);
const TAIL: Duration = Duration::from_millis(500);
/// The file in a folder that lists its recordings with their speech's edges.
const LABELS: &str = "clips.json";

const BLOCK: Duration = Duration::from_millis(10);
/// Speech is within 32 dB of the loudest block, and 12 dB over the quietest tenth unless that is speech too.
const UNDER_PEAK: f32 = 40.0;
const OVER_FLOOR: f32 = 4.0;
const SURELY_SPEECH_UNDER_PEAK: f32 = 8.0;
/// Quiet sound is speech if it leads to loud sound with no gap this long. Otherwise it is a breath or a click.
const GAP_BLOCKS: usize = 8;
const QUIETEST_PEAK: f32 = 100.0;

#[derive(Debug)]
pub struct Recording {
    pub name: String,
    pub samples: Vec<i16>,
    pub speech: Range<usize>,
}

#[derive(Deserialize)]
struct Label {
    file: PathBuf,
    speech_start: f64,
    speech_end: f64,
}

pub(super) fn load(paths: &[PathBuf]) -> Result<Vec<Recording>, String> {
    let mut recordings = Vec::new();
    for path in paths {
        let found = if path.is_dir() { in_folder(path)? } else { vec![Recording::read(path)?] };
        if found.is_empty() {
            return Err(format!("{}: there is no recording in it", path.display()));
        }
        recordings.extend(found);
    }
    Ok(recordings)
}

fn in_folder(folder: &Path) -> Result<Vec<Recording>, String> {
    let labels = folder.join(LABELS);
    if labels.exists() {
        let wrong = |cause: &dyn std::fmt::Display| format!("{}: {cause}", labels.display());
        let text = std::fs::read_to_string(&labels).map_err(|cause| wrong(&cause))?;
        let listed: Vec<Label> = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|c| wrong(&c))?;
        return listed.iter().map(|label| Recording::labelled(&folder.join(&label.file), label)).collect();
    }
    let entries = folder.read_dir().map_err(|cause| format!("{}: {cause}", folder.display()))?;
    // macOS leaves a `._NAME.wav` beside each file on some volumes.
    let visible = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = visible.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wav")));
    files.sort();
    files.iter().map(|file| Recording::read(file)).collect()
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self, String> {
        Self::of(name_of(path), wav::read(path)?).map_err(|cause| format!("{}: {cause}", path.display()))
    }

    /// The speech in sound at 8 kHz.
    pub fn of(name: String, samples: Vec<i16>) -> Result<Self, &'static str> {
        Ok(Self::around(find_speech(&samples).ok_or("it is silent")?, name, &samples))
    }

    fn labelled(path: &Path, label: &Label) -> Result<Self, String> {
        let samples = wav::read(path)?;
        let sample_at = |seconds: f64| (seconds * f64::from(RATE.hz())).round() as usize;
        let speech = sample_at(label.speech_start)..sample_at(label.speech_end);
        if speech.is_empty() || speech.end > samples.len() + RATE.samples(BLOCK) {
            return Err(format!("{}: its `speech_start` and `speech_end` are not seconds within it", path.display()));
        }
        Ok(Self::around(speech, name_of(path), &samples))
    }

    fn around(speech: Range<usize>, name: String, samples: &[i16]) -> Self {
        let end = (speech.end + RATE.samples(TAIL)).min(samples.len());
        let start = speech.start.saturating_sub(RATE.samples(LEAD_IN)).min(end);
        Self { name, samples: samples[start..end].to_vec(), speech: speech.start - start..speech.end - start }
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn rms<'a>(samples: impl IntoIterator<Item = &'a i16>) -> f32 {
    let (count, sum) = samples.into_iter().fold((0.0, 0.0), |(n, sum), &s| (n + 1.0, sum + f64::from(s).powi(2)));
    (sum / f64::max(count, 1.0)).sqrt() as f32
}

/// The level of each block without hum and rumble, which a telephone does not carry.
fn levels(samples: &[i16]) -> Vec<f32> {
    /// Two of these poles cut below about 200 Hz.
    const POLE: f32 = 0.9;
    let mut filtered = samples.to_vec();
    for _ in 0..2 {
        let (mut before, mut output) = (samples.first().map_or(0.0, |&first| f32::from(first)), 0.0);
        for sample in &mut filtered {
            output = POLE * (output + f32::from(*sample) - before);
            (before, *sample) = (f32::from(*sample), output as i16);
        }
    }
    filtered.chunks(RATE.samples(BLOCK)).map(rms).collect()
}

fn find_speech(samples: &[i16]) -> Option<Range<usize>> {
    let levels = levels(samples);
    let mut rising = levels.clone();
    rising.sort_by(f32::total_cmp);
    let peak = *rising.last().filter(|&&peak| peak >= QUIETEST_PEAK)?;
    let sure = peak / SURELY_SPEECH_UNDER_PEAK;
    let faint = (peak / UNDER_PEAK).max(rising[rising.len() / 10] * OVER_FLOOR).min(sure);
    let reach = |from: usize, outwards: &mut dyn Iterator<Item = usize>| {
        let heard = outwards.filter(|&block| levels[block] >= faint);
        heard.fold(from, |edge, block| if block.abs_diff(edge) <= GAP_BLOCKS { block } else { edge })
    };
    let (first, last) = (levels.iter().position(|&l| l >= sure)?, levels.iter().rposition(|&l| l >= sure)?);
    let (first, last) = (reach(first, &mut (0..first).rev()), reach(last, &mut (last..levels.len())));
    Some(first * RATE.samples(BLOCK)..((last + 1) * RATE.samples(BLOCK)).min(samples.len()))
}

/// The faint noise of a quiet line. Digital silence would make the end of speech easier to hear than it ever is.
pub fn hiss() -> Vec<i16> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..RATE.samples(Duration::from_secs(10))).map(|_| random.i16(-20..=20)).collect()
}

/// The recording at `path`, `decibels` below the speech.
pub(super) fn noise(path: &Path, recordings: &[Recording], decibels: u32) -> Result<Vec<i16>, String> {
    let noise = wav::read(path)?;
    let level = Some(rms(&noise)).filter(|&level| level > 0.0).ok_or(format!("{}: it is silent", path.display()))?;
    let speech = recordings.iter().flat_map(|one| one.samples.iter().take(one.speech.end).skip(one.speech.start));
    let gain = rms(speech) / level / 10f32.powf(decibels as f32 / 20.0);
    Ok(noise.iter().map(|&sample| (f32::from(sample) * gain).round() as i16).collect())
}

#[cfg(test)]
mod tests {
    use hound::{SampleFormat, WavSpec, WavWriter};

    use super::*;

    /// Two seconds of hum: a word from 0.5 to 1.2 s that ends softly, and a click at 1.6 s.
    fn write(path: &Path, sample_rate: u32, channels: u16, bits_per_sample: u16, sample_format: SampleFormat) {
        let mut file =
            WavWriter::create(path, WavSpec { channels, sample_rate, bits_per_sample, sample_format }).unwrap();
        for n in 0..2 * sample_rate {
            let tone = |hz: f64| (f64::from(n) / f64::from(sample_rate) * hz * std::f64::consts::TAU).sin();
            let loudness = match n * 100 / sample_rate {
                50..110 => 0.4,
                110..120 | 160 => 0.04,
                _ => 0.0,
            };
            let value = loudness * tone(800.0) + 0.01 * tone(50.0);
            for _ in 0..channels {
                match sample_format {
                    SampleFormat::Float => file.write_sample(value as f32),
                    SampleFormat::Int => file.write_sample((value * 2f64.powi(i32::from(bits_per_sample) - 1)) as i32),
                }
                .unwrap();
            }
        }
    }

    #[test]
    fn every_kind_of_wav_gives_the_same_speech() {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("a.wav"), 8_000, 1, 16, SampleFormat::Int);
        write(&folder.path().join("b.WAV"), 44_100, 2, 24, SampleFormat::Int);
        write(&folder.path().join("c.wav"), 48_000, 1, 32, SampleFormat::Float);
        write(&folder.path().join("d.wav"), 16_000, 1, 8, SampleFormat::Int);
        std::fs::write(folder.path().join("._a.wav"), "a resource fork").unwrap();
        let recordings = load(&[folder.path().into()]).unwrap();
        assert_eq!(recordings.len(), 4);
        for Recording { name, samples, speech } in recordings {
            assert!(speech.len().abs_diff(5_600) <= 80, "{name}: {speech:?}");
            assert!((8_000.0..9_200.0).contains(&rms(&samples[speech])), "{name}");
        }
    }

    #[test]
    fn labels_replace_the_search_and_are_checked() {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("a.wav"), 8_000, 1, 16, SampleFormat::Int);
        let labelled = |end: f64| {
            let labels = format!("\u{feff}[{{\"file\": \"a.wav\", \"speech_start\": 0.5, \"speech_end\": {end}}}]\r\n");
            std::fs::write(folder.path().join(LABELS), labels).unwrap();
            load(&[folder.path().into()])
        };
        assert_eq!(labelled(1.0).unwrap()[0].speech, 800..4_800);
        for wrong in [0.2, 1_200.0, 1e300] {
            assert!(labelled(wrong).unwrap_err().contains("a.wav: its `speech_start`"));
        }
    }

    #[test]
    fn noise_is_set_below_the_speech() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("noise.wav");
        write(&path, 8_000, 1, 16, SampleFormat::Int);
        let speech = Recording { name: String::new(), samples: [[0; 100], [5_000; 100]].concat(), speech: 100..200 };
        assert!((rms(&noise(&path, &[speech], 20).unwrap()) - 500.0).abs() < 1.0);
    }
}
