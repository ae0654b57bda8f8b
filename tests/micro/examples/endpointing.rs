//! Latency against cut-ins as `budget.vad` varies: the real detector and engine, on recordings, in simulated time.
//!
//! `endpointing FOLDER NOISE.wav`. `FOLDER/clips.json` lists each WAV's `file` and `speech_end`. It prints a line of
//! JSON for each point. The words give no help: every pause reads as a finished sentence. The plain timer is the same
//! engine on words with no full stop, after which it always waits the whole of `vad`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_audio::{FRAME, Frame, Resampler, SampleRate, SpeechDetector, SpeechEdge};
use antiphon_core::{Budget, Event, Mark, Moment};
use antiphon_micro::Call;

type Outcome<T> = Result<T, Box<dyn Error>>;

const RATE: SampleRate = SampleRate::NARROW;
/// The background that is heard before the speech, and after it.
const AROUND: Duration = Duration::from_secs(3);
const WORDS: &str = "These are some words that might be all that the caller has to say.";
const HISS: i16 = 20;
const PLACES_IN_THE_NOISE: usize = 4;
const NOISE_UNDER_SPEECH_DB: f32 = 15.0;

#[derive(serde::Deserialize)]
struct Clip {
    file: PathBuf,
    speech_end: f64,
}

/// What the detector made of one clip: each event, with when it was known.
struct Detected {
    events: Vec<(Moment, Event)>,
    speech_end: Moment,
}

fn read(path: &Path) -> Outcome<Vec<i16>> {
    let mut wav = hound::WavReader::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let rate = SampleRate::new(wav.spec().sample_rate).ok_or("impossible sample rate")?;
    Ok(Resampler::convert_all(rate, RATE, &wav.samples().collect::<Result<Vec<_>, _>>()?))
}

fn rms(samples: &[i16]) -> f32 {
    (samples.iter().map(|&sample| f32::from(sample).powi(2)).sum::<f32>() / samples.len().max(1) as f32).sqrt()
}

/// The level of the frames that are not silence.
fn speech_level(samples: &[i16]) -> f32 {
    let least = rms(samples) / 10.0;
    rms(&samples.chunks(RATE.samples(FRAME)).filter(|frame| rms(frame) > least).collect::<Vec<_>>().concat())
}

fn detect(speech: &[i16], speech_end: f64, background: impl Iterator<Item = i16>) -> Detected {
    let around = vec![0; RATE.samples(AROUND)];
    let audio = [&around, speech, &around].concat();
    let audio: Vec<_> = audio.into_iter().zip(background).map(|(speech, noise)| speech.saturating_add(noise)).collect();
    let (mut detector, mut now) = (SpeechDetector::new(RATE, Budget::default().pause), Moment::default());
    let (mut events, mark) = (Vec::new(), |position| Mark { at: Moment(position), position });
    for frame in Frame::split(RATE, &audio) {
        let mut edges = Vec::new();
        detector.hear(&frame, false, |edge| edges.push(edge));
        now = now + FRAME;
        for edge in edges {
            match edge {
                SpeechEdge::Began(at) => events.push((now, Event::SpeechBegan(mark(at)))),
                SpeechEdge::Paused(at) => {
                    events.extend([(now, Event::SpeechPaused(mark(at))), (now, Event::Faded(detector.fade()))]);
                }
            }
        }
    }
    Detected { events, speech_end: Moment(AROUND + Duration::from_secs_f64(speech_end)) }
}

/// `None` for a cut-in.
fn latency(clip: &Detected, vad: Duration, words: &'static str) -> Option<Duration> {
    let mut call = Call::answered(Budget { vad, turn: Duration::from_secs(1), ..Budget::default() }, words);
    for (at, event) in &clip.events {
        if call.replies_by(*at) {
            break;
        }
        call.tell(event.clone());
    }
    call.replies_by(clip.speech_end + AROUND);
    (call.now >= clip.speech_end).then(|| call.now - clip.speech_end)
}

fn sweep(line: &str, clips: &[Detected]) {
    let without_stop = WORDS.trim_end_matches('.');
    for (endpoint, words, settings) in [("Antiphon", WORDS, 240..=600), ("timer", without_stop, 160..=480)] {
        for vad in settings.step_by(20) {
            let mut times: Vec<_> =
                clips.iter().filter_map(|clip| latency(clip, Duration::from_millis(vad), words)).collect();
            times.sort();
            let percentile = |share: usize| times.get(times.len() * share / 100).map(Duration::as_millis);
            let point = serde_json::json!({
                "line": line, "endpoint": endpoint, "vad_ms": vad, "p50": percentile(50), "p95": percentile(95),
                "cut_in": clips.len() - times.len(), "turns": clips.len(),
            });
            println!("{point}");
        }
    }
}

fn main() -> Outcome<()> {
    let [_, folder, noise] = &std::env::args().map(PathBuf::from).collect::<Vec<_>>()[..] else {
        return Err("usage: endpointing FOLDER NOISE.wav".into());
    };
    let clips: Vec<Clip> = serde_json::from_slice(&std::fs::read(folder.join("clips.json"))?)?;
    let (noise, mut random) = (read(noise)?, fastrand::Rng::with_seed(1));
    let (mut quiet, mut noisy) = (Vec::new(), Vec::new());
    for clip in clips {
        let speech = read(&folder.join(clip.file))?;
        quiet.push(detect(&speech, clip.speech_end, std::iter::repeat_with(|| random.i16(-HISS..=HISS))));
        let gain = speech_level(&speech) / rms(&noise) / 10_f32.powf(NOISE_UNDER_SPEECH_DB / 20.0);
        for _ in 0..PLACES_IN_THE_NOISE {
            let kitchen = noise.iter().cycle().skip(random.usize(..=noise.len()));
            noisy.push(detect(&speech, clip.speech_end, kitchen.map(|&sample| (f32::from(sample) * gain) as i16)));
        }
    }
    sweep("quiet", &quiet);
    sweep("noise", &noisy);
    Ok(())
}
