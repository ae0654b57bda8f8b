//! Lines of every quality, in simulated time. Times are in milliseconds.

use super::*;
use crate::media::codec::Encoder;
use antiphon_audio::Frame;
use antiphon_audio::g711::{from_mu_law, to_mu_law};

fn ms(time: f64) -> Duration {
    Duration::from_secs_f64(time / 1000.0)
}

#[derive(Clone)]
struct Sent {
    arrives: f64,
    ssrc: u32,
    sequence: u16,
    timestamp: u32,
    payload: Vec<u8>,
}

/// `count` packets of loud PCMU, each arriving as its sound ends.
fn talk(count: u16, length: u32) -> Vec<Sent> {
    let packet = |n: u16| Sent {
        arrives: f64::from((u32::from(n) + 1) * length),
        ssrc: 1,
        sequence: n,
        timestamp: u32::from(n) * length * 8,
        payload: vec![to_mu_law(8000); length as usize * 8],
    };
    (0..count).map(packet).collect()
}

struct Outcome {
    start: Instant,
    /// Each frame, and when it was handed over.
    frames: Vec<(Instant, Heard)>,
    fates: Fates,
}

impl Outcome {
    fn at(&self, instant: Instant) -> f64 {
        (instant - self.start).as_secs_f64() * 1000.0
    }

    fn played(&self) -> Vec<u16> {
        self.frames.iter().filter_map(|(_, heard)| heard.sequence).collect()
    }

    fn length(&self, of: impl Fn(&Heard) -> bool) -> Duration {
        self.frames.iter().filter(|(_, heard)| of(heard)).map(|(_, heard)| heard.frame.duration()).sum()
    }

    /// The silence that was made up between the first packet and the last.
    fn silence_within(&self) -> Duration {
        let real = |(_, heard): &(Instant, Heard)| heard.sequence.is_some();
        let within =
            &self.frames[self.frames.iter().position(real).unwrap()..self.frames.iter().rposition(real).unwrap()];
        within.iter().filter(|(_, h)| h.sequence.is_none() && !h.concealed).map(|(_, h)| h.frame.duration()).sum()
    }
}

/// Runs until `end`, and checks what holds on every line. A payload of one byte is comfort noise.
fn run(codec: Codec, mut packets: Vec<Sent>, end: f64) -> Outcome {
    packets.sort_by(|a, b| a.arrives.total_cmp(&b.arrives));
    let (start, rate) = (Instant::now(), codec.line_rates().0);
    let (mut buffer, mut frames, mut now) = (JitterBuffer::new(start, codec, rate), Vec::new(), start);
    for sent in packets.iter().map(Some).chain([None]) {
        let next = start + ms(sent.map_or(end, |sent| sent.arrives));
        while buffer.deadline() < next {
            now = now.max(buffer.deadline());
            buffer.poll(now, &mut |heard| frames.push((now, heard)));
            assert!(buffer.deadline() > now, "polling would spin");
        }
        now = next;
        if let Some(&Sent { ssrc, sequence, timestamp, ref payload, .. }) = sent {
            let sound = || Content::Sound(codec, codec.samples_in(payload, rate).unwrap());
            let content = if payload.len() == 1 { Content::ComfortNoise } else { sound() };
            let packet = Packet { marker: false, payload_type: 0, sequence, timestamp, ssrc, payload };
            buffer.push(now, &packet, content, &mut |heard| frames.push((now, heard)));
        }
    }
    assert!(frames.iter().all(|(at, heard)| heard.ends_at <= *at), "a frame is dated in the future");
    assert!(frames.is_sorted_by_key(|(_, heard)| heard.ends_at), "dates go back");
    Outcome { start, frames, fates: buffer.fates() }
}

#[test]
fn a_clean_line_is_passed_on_with_no_delay_whatever_its_packet_length() {
    for length in [10, 20, 30, 40, 60] {
        let outcome = run(Codec::Pcmu, talk(100, length), f64::from(100 * length));
        assert_eq!(outcome.fates, Fates { played: 100, ..Fates::default() });
        assert_eq!(outcome.silence_within() + outcome.length(|heard| heard.concealed), Duration::ZERO);
        for (at, heard) in outcome.frames.iter().filter(|(_, heard)| heard.sequence.is_some()) {
            assert!((outcome.at(*at) - f64::from((u32::from(heard.sequence.unwrap()) + 1) * length)).abs() < 0.01);
            assert_eq!(heard.frame.samples()[0], from_mu_law(to_mu_law(8000)));
        }
    }
}

#[test]
fn swapped_and_repeated_packets_are_heard_once_and_in_order() {
    let mut packets = talk(400, 20);
    packets[350].arrives += 25.0;
    packets.push(Sent { arrives: 7100.0, ..packets[351].clone() });
    let outcome = run(Codec::Pcmu, packets, 8000.0);
    assert_eq!(outcome.played(), (0..400).collect::<Vec<_>>());
    assert_eq!(outcome.fates, Fates { played: 400, duplicated: 1, ..Fates::default() });
}

#[test]
fn a_lost_packet_is_concealed_with_sound() {
    let mut packets = talk(20, 20);
    packets.remove(10);
    let outcome = run(Codec::Pcmu, packets, 400.0);
    let (_, stand_in) = &outcome.frames[10];
    assert!(stand_in.concealed && stand_in.frame.samples().iter().all(|&sample| sample > 4000));
    assert_eq!((outcome.length(|_| true), outcome.fates.lost), (ms(400.0), 1));
}

#[test]
fn opus_recovers_a_lost_packet_from_the_next_one() {
    let mut encoder = Encoder::new(Codec::Opus, SampleRate::WIDE);
    // The lost packet is much louder than what came before, which extrapolation could not guess.
    let voice = |n: usize| ((n % 100) as f32 - 50.0) * if n / 320 < 30 { 10.0 } else { 200.0 };
    let sound: Vec<i16> = (0..40 * 320).map(|n| voice(n) as i16).collect();
    let mut packets = talk(40, 20);
    for (packet, frame) in packets.iter_mut().zip(Frame::split(SampleRate::WIDE, &sound)) {
        (packet.payload, packet.timestamp) = (encoder.encode(&frame).to_vec(), packet.timestamp * 6);
    }
    packets.remove(30);
    let outcome = run(Codec::Opus, packets, 800.0);
    let peak = |index: usize| outcome.frames[index].1.frame.samples().iter().map(|s| s.unsigned_abs()).max().unwrap();
    assert!(outcome.frames[30].1.concealed && peak(30) > 3 * peak(29), "{} then {}", peak(29), peak(30));
}

#[test]
fn s13_loss_reordering_and_jitter_make_no_false_pause_and_dates_stay_true() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut packets = talk(1000, 20);
        packets.retain(|_| random.f32() > 0.05);
        packets.iter_mut().for_each(|packet| packet.arrives += random.f64() * 60.0);
        let arrived = packets.len() as u64;
        let outcome = run(Codec::Pcmu, packets, 20_060.0);
        assert!(outcome.played().is_sorted() && outcome.fates.played + 5 >= arrived, "{:?}", outcome.fates);
        assert!(outcome.silence_within() <= ms(40.0), "seed {seed}: {:?}", outcome.silence_within());
        let errors = outcome
            .frames
            .iter()
            .skip(50)
            .filter_map(|(_, heard)| Some(outcome.at(heard.ends_at) - (f64::from(heard.sequence?) + 1.0) * 20.0));
        assert!(errors.filter(|error| error.abs() > 6.0).count() < 20, "seed {seed}");
    }
}

#[test]
fn s10_when_packets_stop_silence_follows_in_real_time_and_the_next_talkspurt_is_whole() {
    for comfort_noise in [false, true] {
        let mut packets = talk(700, 20);
        packets.drain(601..650);
        packets.iter_mut().zip(0..).for_each(|(packet, sequence)| packet.sequence = sequence);
        if comfort_noise {
            packets[600].payload = vec![70];
        }
        let (sounds, stopped) = (packets.len() - usize::from(comfort_noise), if comfort_noise { 600 } else { 601 });
        let outcome = run(Codec::Pcmu, packets, 14_000.0);
        assert_eq!((outcome.played().len(), outcome.fates.lost), (sounds, 0));
        assert_eq!(outcome.length(|_| true), ms(14_000.0));
        assert_eq!(outcome.length(|heard| heard.concealed), ms(if comfort_noise { 0.0 } else { 20.0 }));
        let lag = |index: usize| outcome.frames[index].0 - outcome.frames[index].1.ends_at;
        assert!(
            lag(stopped) < ms(if comfort_noise { 10.0 } else { 45.0 }) && (stopped + 2..650).all(|n| lag(n) < ms(10.0))
        );
    }
}

#[test]
fn a_far_end_that_never_sends_is_heard_as_silence() {
    let outcome = run(Codec::Opus, vec![], 1030.0);
    assert_eq!(outcome.length(|heard| !heard.concealed && heard.frame.samples() == [0; 320]), ms(1000.0));
}

#[test]
fn speech_that_is_merely_late_is_not_lost() {
    let mut packets = talk(200, 20);
    packets[100..120].iter_mut().for_each(|packet| packet.arrives = 2400.0);
    let outcome = run(Codec::Pcmu, packets, 4000.0);
    assert_eq!(outcome.played(), (0..200).collect::<Vec<_>>());
    assert!((outcome.at(outcome.frames.last().unwrap().1.ends_at) - 4000.0).abs() < 0.01);
}

#[test]
fn s9_jumps_and_wraps_lose_no_sound_and_add_none() {
    let sequences = [0, 7, 2500, 20_000, 65_536 - 110, 65_536 - 20].map(|jump: u32| jump as u16);
    let timestamps = [0, 8000, 1 << 30, 1 << 31, 0u32.wrapping_sub(8000), 0u32.wrapping_sub(17_000)];
    for (ssrc, sequence, timestamp) in
        (1..=2).flat_map(|a| sequences.into_iter().flat_map(move |b| timestamps.map(|c| (a, b, c))))
    {
        // With both a little behind, packets cannot be told from repeats until one of the two catches up.
        if ssrc == 1 && sequence > 60_000 && timestamp > 3 << 30 {
            continue;
        }
        let mut packets = talk(200, 20);
        for packet in &mut packets[100..] {
            (packet.ssrc, packet.sequence) = (ssrc, packet.sequence.wrapping_add(sequence));
            packet.timestamp = packet.timestamp.wrapping_add(timestamp);
        }
        let outcome = run(Codec::Pcmu, packets, 4000.0);
        let jump = format!("{ssrc} {sequence} {timestamp}");
        assert_eq!(
            (outcome.fates.played, outcome.fates.lost, outcome.length(|_| true)),
            (200, 0, ms(4000.0)),
            "{jump}"
        );
        assert!((outcome.at(outcome.frames[150].1.ends_at) - 3020.0).abs() < 0.01, "{jump}");
    }
}

#[test]
fn dates_follow_a_clock_that_drifts_either_way() {
    for drift in [0.999, 1.001] {
        let mut packets = talk(6000, 20);
        packets.iter_mut().for_each(|packet| packet.arrives *= drift);
        let outcome = run(Codec::Pcmu, packets, 120_000.0 * drift);
        assert_eq!(outcome.frames.len(), 6000);
        assert!(outcome.frames.iter().all(|(at, heard)| *at - heard.ends_at < ms(2.5)));
    }
}

#[test]
fn after_any_nonsense_a_sound_stream_is_heard_again() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut packets = talk(300, 20);
        for packet in &mut packets[..200] {
            match random.u8(..8) {
                0 => packet.sequence = random.u16(..),
                1 => packet.sequence += random.u16(..40),
                2 => packet.timestamp = random.u32(..),
                3 => packet.ssrc = random.u32(..3),
                4 => packet.payload = vec![0; random.usize(1..=960)],
                5 => packet.arrives += random.f64() * 300.0,
                _ => {}
            }
        }
        let outcome = run(Codec::Pcmu, packets, 6000.0);
        assert!(outcome.played().ends_with(&(250..300).collect::<Vec<_>>()), "seed {seed}");
    }
}
