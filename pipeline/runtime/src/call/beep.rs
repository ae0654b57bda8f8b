//! Finds a machine's beep: one pure tone that holds its pitch, as no voice does.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;
use std::time::Duration;

use antiphon_audio::{FRAME, Frame, SampleRate};

const PITCHES: RangeInclusive<u16> = 300..=2_500;
const LENGTHS: RangeInclusive<Duration> = Duration::from_millis(120)..=Duration::from_millis(2_200);
/// Much of the world rings with one long tone in this range.
const RINGING: (RangeInclusive<f32>, Duration) = (390.0..=460.0, Duration::from_millis(800));
/// A hum can be this pure, and hold this low a pitch for a moment.
const HUMMING: (RangeInclusive<f32>, Duration) = (0.0..=600.0, Duration::from_millis(200));
/// The share of a block's energy that is at one pitch.
const PURITY: f32 = 0.9;
const MOST_DRIFT_HZ: f32 = 4.0;
/// About -45 dBFS.
const QUIETEST: f32 = 180.0 * 180.0;

struct Tone {
    pitch: f32,
    length: Duration,
}

impl Tone {
    fn is_a_beep(&self) -> bool {
        let rings = RINGING.0.contains(&self.pitch) && self.length >= RINGING.1;
        let hums = HUMMING.0.contains(&self.pitch) && self.length < HUMMING.1;
        LENGTHS.contains(&self.length) && !rings && !hums
    }
}

pub(super) struct BeepDetector {
    rate: SampleRate,
    block: Vec<f32>,
    tone: Option<Tone>,
}

impl BeepDetector {
    pub(super) fn new(rate: SampleRate) -> Self {
        Self { rate, block: Vec::with_capacity(rate.samples(FRAME)), tone: None }
    }

    /// Returns whether a beep has ended in this frame.
    pub(super) fn hear(&mut self, frame: &Frame) -> bool {
        let mut ended = false;
        for &sample in frame.samples() {
            self.block.push(sample.into());
            if self.block.len() == self.rate.samples(FRAME) {
                ended |= self.follow(self.pure_pitch());
                self.block.clear();
            }
        }
        ended
    }

    fn follow(&mut self, pitch: Option<f32>) -> bool {
        match (&mut self.tone, pitch) {
            (Some(tone), Some(pitch)) if (tone.pitch - pitch).abs() <= MOST_DRIFT_HZ => {
                tone.length += FRAME;
                false
            }
            _ => {
                let ended = std::mem::replace(&mut self.tone, pitch.map(|pitch| Tone { pitch, length: FRAME }));
                ended.is_some_and(|tone| tone.is_a_beep())
            }
        }
    }

    fn pure_pitch(&self) -> Option<f32> {
        let (energy, count) = (self.block.iter().map(|sample| sample * sample).sum::<f32>(), self.block.len() as f32);
        if energy < QUIETEST * count {
            return None;
        }
        let (rough, _) = self.strongest(PITCHES.step_by(25).map(f32::from))?;
        let (pitch, power) = self.strongest((-15i8..=15).map(|step| rough + f32::from(step)))?;
        (2.0 * power >= PURITY * energy * count).then_some(pitch)
    }

    fn strongest(&self, pitches: impl Iterator<Item = f32>) -> Option<(f32, f32)> {
        pitches.map(|pitch| (pitch, self.power_at(pitch))).max_by(|(_, one), (_, other)| one.total_cmp(other))
    }

    /// By Goertzel's filter.
    fn power_at(&self, pitch: f32) -> f32 {
        let feedback = 2.0 * (TAU * pitch / self.rate.hz() as f32).cos();
        let (last, before) =
            self.block.iter().fold((0.0, 0.0), |(last, before), x| (x + feedback * last - before, last));
        last * last + before * before - feedback * last * before
    }
}

#[cfg(test)]
mod tests {
    use antiphon_audio::tones;

    use super::*;

    fn beeps_in(rate: SampleRate, samples: &[i16]) -> usize {
        let mut detector = BeepDetector::new(rate);
        Frame::split(rate, &[samples, &[0; 1_000]].concat()).filter(|frame| detector.hear(frame)).count()
    }

    fn tone(rate: SampleRate, pitch: f32, milliseconds: u64, peak: f32) -> Vec<i16> {
        let sample = |n| (peak * (TAU * pitch * n as f32 / rate.hz() as f32).sin()) as i16;
        (0..rate.samples(Duration::from_millis(milliseconds))).map(sample).collect()
    }

    #[test]
    fn a_beep_is_found_once_at_any_pitch_level_and_offset_in_noise_15_db_under_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for rate in [SampleRate::NARROW, SampleRate::WIDE].repeat(50) {
            let (pitch, peak) = (random.u16(470..2_400).into(), f32::from(random.u16(500..20_000)));
            let beep = [vec![0; random.usize(..400)], tone(rate, pitch, random.u64(240..1_500), peak)].concat();
            let noisy: Vec<_> =
                beep.iter().map(|sample| sample + ((random.f32() - 0.5) * 0.43 * peak) as i16).collect();
            assert_eq!(beeps_in(rate, &noisy), 1, "{pitch} Hz at {peak}");
        }
    }

    #[test]
    fn keys_ringing_a_click_and_a_fax_are_no_beeps() {
        let rate = SampleRate::NARROW;
        let others = [(425.0, 1_000), (1_000.0, 60), (2_100.0, 3_000)].map(|(pitch, ms)| tone(rate, pitch, ms, 8e3));
        for sound in others.into_iter().chain([tones::ring(rate), tones::keys(rate, "147*0#")]) {
            assert_eq!(beeps_in(rate, &sound), 0);
        }
    }

    #[test]
    fn of_asterisks_voicemail_recordings_only_the_beep_is_one() {
        let folder = std::env::var("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
        let mut tried = 0;
        for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            if name == "beep.wav"
                || name == "privacy-unident.wav"
                || (name.starts_with("vm-") && name.ends_with(".wav"))
            {
                let samples: Vec<i16> = hound::WavReader::open(file.path()).unwrap().samples().flatten().collect();
                assert_eq!(beeps_in(SampleRate::NARROW, &samples), usize::from(name == "beep.wav"), "{name}");
                tried += 1;
            }
        }
        assert!(tried > 100);
    }
}
