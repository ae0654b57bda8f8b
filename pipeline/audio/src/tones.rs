//! The telephone's own sounds: keys and ringing.

use std::f32::consts::TAU;
use std::time::Duration;

use crate::SampleRate;

/// A key sounds for half of this.
const KEY: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(500);
/// ITU-T Q.23.
const PAD: &str = "123A456B789C*0#D";
const ROWS: [f32; 4] = [697.0, 770.0, 852.0, 941.0];
const COLUMNS: [f32; 4] = [1_209.0, 1_336.0, 1_477.0, 1_633.0];

/// How long a run of keys takes to send. Whatever is not a key is a pause.
pub fn length_of_keys(keys: &str) -> Duration {
    keys.chars().map(|key| if PAD.contains(key) { KEY } else { PAUSE }).sum()
}

/// A run of keys as tones.
pub fn keys(rate: SampleRate, keys: &str) -> Vec<i16> {
    let sound = |key| match PAD.find(key) {
        Some(place) => chord(rate, [ROWS[place / 4], COLUMNS[place % 4]], 7_000.0, KEY / 2, KEY),
        None => vec![0; rate.samples(PAUSE)],
    };
    keys.chars().flat_map(sound).collect()
}

/// One ring and the silence after it, as North America hears them.
pub fn ring(rate: SampleRate) -> Vec<i16> {
    chord(rate, [440.0, 480.0], 2_500.0, Duration::from_secs(2), Duration::from_secs(6))
}

fn chord(rate: SampleRate, pitches: [f32; 2], peak: f32, sounding: Duration, whole: Duration) -> Vec<i16> {
    let wave = |n: usize, pitch: f32| (TAU * pitch * n as f32 / rate.hz() as f32).sin();
    let sample = |n| (peak * (wave(n, pitches[0]) + wave(n, pitches[1]))) as i16;
    let mut samples: Vec<_> = (0..rate.samples(sounding)).map(sample).collect();
    samples.resize(rate.samples(whole), 0);
    samples
}
