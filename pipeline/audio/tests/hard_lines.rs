//! Lines that echo the agent (T8), clatter, or carry a second voice (T13).

use std::path::PathBuf;
use std::time::Duration;

use antiphon_audio::{FRAME, Frame, SampleRate, SpeechDetector, SpeechEdge};

const RATE: SampleRate = SampleRate::NARROW;
const SECOND: usize = 8_000;

/// One of Debian's telephone prompts, at this RMS level.
fn voice(name: &str, level: f32) -> Vec<f32> {
    let folder = std::env::var_os("ASTERISK_SOUNDS").unwrap_or("/usr/share/asterisk/sounds/en_US_f_Allison".into());
    let wav = hound::WavReader::open(PathBuf::from(folder).join(format!("{name}.wav")));
    let samples = wav.expect("install asterisk-core-sounds-en-wav").into_samples::<i16>();
    let samples: Vec<f32> = samples.take(12 * SECOND).map(|sample| sample.unwrap().into()).collect();
    let gain = level / rms(&samples);
    samples.iter().map(|sample| sample * gain).collect()
}

fn rms(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32).sqrt()
}

fn hiss(peak: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..14 * SECOND).map(|_| (random.f32() * 2.0 - 1.0) * peak).collect()
}

fn mix(mut line: Vec<f32>, at: usize, sound: &[f32], gain: f32) -> Vec<f32> {
    line[at..].iter_mut().zip(sound).for_each(|(sum, sample)| *sum += sample * gain);
    line
}

/// When speech was reported to have begun, in milliseconds, and what a recogniser would be left of the line.
fn listen(line: &[f32], agent: &[f32], nearest_only: bool) -> (Vec<u128>, Vec<f32>) {
    let (mut detector, mut onsets, mut left) = (SpeechDetector::new(RATE, Duration::from_millis(60)), vec![], vec![]);
    detector.listen_to_nearest_only(nearest_only);
    let mut packets = agent.chunks(160);
    for (n, heard) in (0..).zip(line.chunks(160)) {
        // Silence is not reported, and the rest is dated up to 12 ms out.
        if let Some(level) = packets.next().map(rms).filter(|&level| level > 0.0) {
            detector.on_sent(FRAME * n + Duration::from_millis(u64::from(n / 70 % 3 * 6)), level as u16);
        }
        let samples: Vec<i16> = heard.iter().map(|&sample| sample as i16).collect();
        detector.hear(&Frame::split(RATE, &samples).next().unwrap(), false, |edge| {
            onsets.extend(matches!(edge, SpeechEdge::Began(_)).then_some((FRAME * (n + 1)).as_millis()));
        });
        left.extend(heard.iter().map(|&sample| if detector.heard_only_echo() { 0.0 } else { sample }));
    }
    (onsets, left)
}

const FIFTEEN_DB_DOWN: f32 = 0.178;

#[test]
fn t8_an_echo_is_not_speech_and_is_kept_from_the_recogniser() {
    let agent = voice("demo-congrats", 3_000.0);
    for (delay_ms, noise) in [20, 55, 140, 213, 300].into_iter().flat_map(|delay| [(delay, 20.0), (delay, 150.0)]) {
        let line = mix(hiss(noise), delay_ms * 8, &agent, FIFTEEN_DB_DOWN);
        let (onsets, left) = listen(&line, &agent, false);
        assert_eq!(onsets, [], "{delay_ms} ms, noise {noise}");
        let (before, after) = (rms(&line[2 * SECOND..]), rms(&left[2 * SECOND..]));
        assert!(after < before / 5.0, "{delay_ms} ms, noise {noise}: {before} to {after}");
    }
}

#[test]
fn t8_nor_is_the_echo_of_a_monotone_or_of_what_follows_an_interruption() {
    let swell = |n: usize| 0.7 + 0.3 * (n as f32 / 700.0).sin().abs();
    let buzz: Vec<f32> = (0..12 * SECOND).map(|n| ((n % 64) as f32 * 160.0 - 5_040.0) * swell(n)).collect();
    let caller = voice("please-try-again", 2_200.0);
    for (kind, mut agent) in [("monotone", buzz), ("voice", voice("demo-congrats", 3_000.0))] {
        // A short greeting, and a reply that stops soon after the caller begins.
        agent[SECOND * 5 / 4..3 * SECOND].fill(0.0);
        agent[SECOND * 21 / 4..7 * SECOND].fill(0.0);
        for delay_ms in [20, 55, 140, 213, 300] {
            let line = mix(mix(hiss(20.0), delay_ms * 8, &agent, FIFTEEN_DB_DOWN), 5 * SECOND, &caller, 1.0);
            let onsets = listen(&line, &agent, false).0;
            let is_the_caller = |onset| (5_000..6_500).contains(onset);
            assert!(onsets.iter().all(is_the_caller) && onsets[0] < 5_300, "{kind}, {delay_ms} ms: {onsets:?}");
        }
    }
}

#[test]
fn t8_the_caller_is_heard_over_an_echo() {
    let (agent, caller) = (voice("demo-congrats", 3_000.0), voice("please-try-again", 2_200.0));
    for start_ms in (300..10_000).step_by(700) {
        let line = mix(mix(hiss(20.0), 1_200, &agent, FIFTEEN_DB_DOWN), start_ms * 8, &caller, 1.0);
        let late = listen(&line, &agent, false).0[0].checked_sub(start_ms as u128);
        assert!(late.is_some_and(|late| late <= 400), "from {start_ms} ms: {late:?}");
    }
}

#[test]
fn with_no_echo_a_soft_caller_is_heard_as_soon_over_the_agent_as_in_silence() {
    let (agent, caller) = (voice("demo-congrats", 3_000.0), voice("please-try-again", 400.0));
    let line = mix(hiss(20.0), 4 * SECOND, &caller, 1.0);
    let (onsets, left) = listen(&line, &agent, false);
    assert_eq!(onsets[0], listen(&line, &[], false).0[0]);
    assert_eq!(left, line);
}

#[test]
fn dishes_in_a_noisy_room_are_not_speech_and_a_voice_there_is() {
    let ring = |n: usize| (n as f32 * 2.1).sin() + (n as f32 * 1.3).sin();
    let clink: Vec<f32> = (0..2_400).map(|n| 4_000.0 * ring(n) * (-(n as f32) / 600.0).exp()).collect();
    let room = (2..12).fold(hiss(500.0), |line, second| mix(line, second * SECOND, &clink, 1.0));
    assert_eq!(listen(&room, &[], false).0, []);
    let onsets = listen(&mix(room, 5 * SECOND + 4_000, &voice("hello-world", 2_200.0), 1.0), &[], false).0;
    assert!((5_500..5_900).contains(&onsets[0]), "{onsets:?}");
}

#[test]
fn t13_a_television_is_left_out_once_only_the_nearest_voice_counts() {
    let caller = voice("hello-world", 3_000.0);
    let line = mix(hiss(20.0), 2 * SECOND, &voice("demo-congrats", 3_000.0), 0.1);
    let line = mix(mix(line, 0, &caller, 1.0), 10 * SECOND, &caller, 0.7);
    let count = |nearest_only, range: std::ops::Range<u128>| {
        listen(&line, &[], nearest_only).0.iter().filter(|onset| range.contains(onset)).count()
    };
    assert!(count(false, 2_000..10_000) > 3);
    assert!(count(true, 2_000..10_000) == 0 && count(true, 10_000..10_500) > 0);
}
