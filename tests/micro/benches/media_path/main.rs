//! What one 20 ms frame, one stamp and one turn cost. Run by `scripts/bench micro`.

mod engine;

// These are private to their crates, and need nothing else of them.
#[allow(dead_code)]
#[path = "../../../../pipeline/runtime/src/clock.rs"]
mod clock;
#[allow(dead_code)]
#[path = "../../../../telephony/src/media/codec.rs"]
mod codec;
#[allow(unused)]
#[path = "../../../../telephony/src/media/conceal.rs"]
mod conceal;

use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use antiphon_audio::{FRAME, Frame, Resampler, SampleRate, SpeechDetector};
use antiphon_core::Budget;
use codec::{Codec, Decoder, Encoder};
use criterion::Criterion;

/// Ten seconds of a person speaking, since what Opus and the detector cost depends on the sound.
fn speech(rate: SampleRate) -> Vec<i16> {
    let folder = std::env::var_os("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let file = hound::WavReader::open(PathBuf::from(folder).join("demo-congrats.wav")).expect("Asterisk's sounds");
    let samples: Vec<i16> = file.into_samples().take(80_000).collect::<Result<_, _>>().expect("16-bit samples");
    Resampler::convert_all(SampleRate::NARROW, rate, &samples)
}

fn frames(rate: SampleRate) -> Vec<Frame> {
    Frame::split(rate, &speech(rate)).collect()
}

/// Times `work` on each of `inputs` in turn.
fn over<'a, T>(criterion: &mut Criterion, name: &str, inputs: &'a [T], mut work: impl FnMut(&'a T)) {
    let mut inputs = inputs.iter().cycle();
    criterion.bench_function(name, |timer| timer.iter(|| work(black_box(inputs.next().expect("there are some")))));
}

fn codecs(criterion: &mut Criterion) {
    for codec in Codec::ALL {
        let (name, (heard_rate, spoken_rate)) = (codec.name(), codec.line_rates());
        let (spoken, mut encoder) = (frames(spoken_rate), Encoder::new(codec, spoken_rate));
        over(criterion, &format!("encode/{name}"), &spoken, |frame| _ = black_box(encoder.encode(frame)));

        let payloads: Vec<_> = spoken.iter().map(|frame| encoder.encode(frame).to_vec()).collect();
        let (mut decoder, mut heard) = (Decoder::new(codec, heard_rate), Frame::silence(heard_rate));
        over(criterion, &format!("decode/{name}"), &payloads, |payload| {
            assert!(decoder.decode(payload, black_box(heard.samples_mut())));
        });
    }
}

fn resampling(criterion: &mut Criterion) {
    for (from_hz, to_hz) in [(8_000, 16_000), (22_050, 8_000), (22_050, 24_000)] {
        let [from, to] = [from_hz, to_hz].map(|hz| SampleRate::new(hz).expect("a usual rate"));
        let (speech, mut resampler, mut out) = (speech(from), Resampler::new(from, to), Vec::new());
        let frames: Vec<_> = speech.chunks_exact(from.samples(FRAME)).collect();
        over(criterion, &format!("resample/{from_hz}-{to_hz}"), &frames, |frame| {
            out.clear();
            resampler.push(frame, black_box(&mut out));
        });
    }
}

fn detection(criterion: &mut Criterion) {
    for rate in [SampleRate::NARROW, SampleRate::WIDE] {
        let mut detector = SpeechDetector::new(rate, Budget::default().pause);
        over(criterion, &format!("detect/{}", rate.hz()), &frames(rate), |frame| {
            detector.hear(frame, false, |edge| _ = black_box(edge));
        });
    }
}

/// A stamp is a reading of the call's clock, put in a slot that is set once.
fn stamp(criterion: &mut Criterion) {
    let clock = clock::Clock::since(Instant::now());
    criterion.bench_function("stamp", |timer| timer.iter(|| *black_box(&mut None).get_or_insert(clock.now())));
}

fn main() {
    let brief = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    let mut criterion = brief.nresamples(10_000).configure_from_args();
    for group in [codecs, resampling, detection, stamp, engine::turns] {
        group(&mut criterion);
    }
}
