//! Where the detector finds the edges of real speech, from Debian's asterisk-core-sounds-en-wav.

use std::path::PathBuf;
use std::time::Duration;

use antiphon_audio::SpeechEdge::{Began, Paused};
use antiphon_audio::{Frame, Resampler, SampleRate, SpeechDetector, SpeechEdge};

const RATE: SampleRate = SampleRate::NARROW;
const PAUSE: Duration = ms(60);
const PROMPTS: [&str; 5] = ["hello-world", "all-circuits-busy-now", "please-try-again", "digits/day-1", "vm-no"];

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A prompt that peaks at `peak`, without the quiet around it.
fn speech(name: &str, peak: f32) -> Vec<i16> {
    let folder = std::env::var_os("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let wav = hound::WavReader::open(PathBuf::from(folder).join(format!("{name}.wav")));
    let samples: Vec<i16> = wav.expect("install asterisk-core-sounds-en-wav").samples().map(Result::unwrap).collect();
    let most = samples.iter().map(|sample| sample.unsigned_abs()).max().unwrap();
    let is_loud = |sample: &i16| sample.unsigned_abs() > most / 25;
    let (first, last) = (samples.iter().position(is_loud).unwrap(), samples.iter().rposition(is_loud).unwrap());
    samples[first..=last].iter().map(|&sample| (f32::from(sample) * peak / f32::from(most)) as i16).collect()
}

fn quiet(length: u64) -> Vec<i16> {
    vec![0; RATE.samples(ms(length))]
}

fn with_hiss(audio: &[i16], peak: i16) -> Vec<i16> {
    let mut random = fastrand::Rng::with_seed(1);
    audio.iter().map(|sample| sample.saturating_add(random.i16(-peak..=peak))).collect()
}

/// Each edge, and how much audio had been heard when it was reported.
fn timed_edges(rate: SampleRate, audio: &[i16], chunk: usize) -> Vec<(SpeechEdge, Duration)> {
    let (mut detector, mut edges, mut heard) = (SpeechDetector::new(rate, PAUSE), Vec::new(), 0);
    for frame in audio.chunks(chunk).flat_map(|chunk| Frame::split(rate, chunk)) {
        heard += frame.samples().len();
        detector.hear(&frame, false, |edge| edges.push((edge, rate.duration(heard))));
    }
    edges
}

fn edges(audio: &[i16]) -> Vec<SpeechEdge> {
    timed_edges(RATE, audio, 160).into_iter().map(|(edge, _)| edge).collect()
}

#[track_caller]
fn assert_spans(edges: &[SpeechEdge], start: Duration, end: Duration, within: Duration, case: &str) {
    let (Some(&Began(began)), Some(&Paused(paused))) = (edges.first(), edges.last()) else {
        panic!("{case}: {edges:?}")
    };
    assert!(began.abs_diff(start) <= within && paused.abs_diff(end) <= within, "{case}: {edges:?}, not to {end:?}");
}

#[test]
fn loud_and_soft_speech_is_dated_closely_at_both_rates() {
    for (name, peak) in PROMPTS.into_iter().flat_map(|name| [(name, 4_000.0), (name, 30_000.0)]) {
        let said = speech(name, peak);
        let audio = with_hiss(&[quiet(500), said.clone(), quiet(500)].concat(), 20);
        for rate in [SampleRate::NARROW, SampleRate::WIDE] {
            let found = timed_edges(rate, &Resampler::convert_all(RATE, rate, &audio), 320);
            let found: Vec<_> = found.into_iter().map(|(edge, _)| edge).collect();
            assert_spans(&found, ms(500), ms(500) + RATE.duration(said.len()), ms(100), &format!("{name} at {peak}"));
        }
    }
}

#[test]
fn a_last_word_that_is_softer_is_a_fade_but_a_click_or_a_softer_turn_is_not() {
    let fade_after = |gap: u64, last: &[i16]| {
        let audio = [&quiet(500), &speech("vm-no", 20_000.0), &quiet(gap), last, &quiet(200)].concat();
        let mut detector = SpeechDetector::new(RATE, PAUSE);
        Frame::split(RATE, &with_hiss(&audio, 20)).for_each(|frame| detector.hear(&frame, false, |_| {}));
        detector.fade()
    };
    let (alone, soft) = (fade_after(100, &[]), speech("vm-no", 5_000.0));
    assert!(fade_after(100, &soft) > alone + 6.0);
    assert!(fade_after(3_000, &soft) < alone + 1.0);
    assert!(fade_after(300, &with_hiss(&quiet(30), 2_000)) < alone + 3.0);
}

#[test]
fn a_pause_is_reported_as_soon_as_it_has_lasted() {
    let audio = [quiet(500), speech("hello-world", 12_000.0), quiet(500)].concat();
    let Some(&(Paused(last), reported)) = timed_edges(RATE, &audio, 80).last() else { panic!("no pause") };
    assert_eq!(reported, last + PAUSE);
}

#[test]
fn speech_is_found_over_steady_noise() {
    for name in PROMPTS {
        let said = speech(name, 12_000.0);
        // About 18 dB under the speech.
        let found = edges(&with_hiss(&[quiet(3_000), said.clone(), quiet(1_000)].concat(), 500));
        assert_spans(&found, ms(3_000), ms(3_000) + RATE.duration(said.len()), ms(200), name);
    }
}

#[test]
fn silence_hiss_hum_and_clicks_are_not_speech() {
    let hum = (0..40_000).map(|n| (3_000.0 * (std::f32::consts::TAU * 50.0 * n as f32 / 8_000.0).sin()) as i16);
    let clicks = (0..40_000).map(|n| if n % 4_000 == 3_000 { 30_000 } else { 0 });
    for audio in [quiet(5_000), with_hiss(&quiet(5_000), 3_000), hum.collect(), clicks.collect()] {
        assert_eq!(edges(&audio), []);
    }
}

#[test]
fn noise_that_starts_and_stays_soon_stops_being_speech() {
    let found = edges(&[quiet(1_000), with_hiss(&quiet(8_000), 2_000)].concat());
    assert!(matches!(found[..], [] | [Began(_), Paused(_)]), "{found:?}");
    assert!(found.iter().all(|&(Began(at) | Paused(at))| at < ms(3_500)), "{found:?}");
}

#[test]
fn a_soft_word_soon_after_a_loud_one_is_heard() {
    let (loud, soft) = (speech("hello-world", 30_000.0), speech("vm-no", 4_000.0));
    let audio = [quiet(500), loud, quiet(600), soft].concat();
    let found = edges(&[audio.clone(), quiet(300)].concat());
    assert_spans(&found, ms(500), RATE.duration(audio.len()), ms(150), "soft after loud");
}

#[test]
fn lost_packets_are_not_a_pause() {
    let said = [quiet(500), speech("vm-no", 12_000.0)[..1_600].to_vec()].concat();
    let (mut detector, mut found) = (SpeechDetector::new(RATE, PAUSE), Vec::new());
    let mut hear = |audio: &[i16], concealed| {
        Frame::split(RATE, audio).for_each(|frame| detector.hear(&frame, concealed, |edge| found.push(edge)));
        found.len()
    };
    assert_eq!([hear(&said, false), hear(&quiet(200), true), hear(&quiet(80), false)], [1, 1, 2]);
}

#[test]
fn edges_alternate_in_order_however_the_audio_is_cut() {
    let words = PROMPTS.map(|name| speech(name, 32_767.0));
    for seed in 0..20 {
        let (mut random, mut audio) = (fastrand::Rng::with_seed(seed), Vec::new());
        for _ in 0..6 {
            let (word, softer) = (&words[random.usize(..words.len())], random.i16(1..20));
            audio.extend(quiet(random.u64(..700)).into_iter().chain(word.iter().map(|sample| sample / softer)));
        }
        let audio = with_hiss(&audio, random.i16(..400).max(0));
        let found = edges(&audio);
        assert!(found.iter().enumerate().all(|(index, edge)| matches!(edge, Began(_)) == (index % 2 == 0)));
        assert!(found.len() >= 2 && found.is_sorted_by_key(|&(Began(at) | Paused(at))| at), "seed {seed}");
        let recut = timed_edges(RATE, &audio, random.usize(1..500));
        assert!(recut.into_iter().map(|(edge, _)| edge).eq(found), "seed {seed}");
    }
}
