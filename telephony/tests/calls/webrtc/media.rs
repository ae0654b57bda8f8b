//! Calls that connect: their sound, their data channel and their end.

use std::time::Duration;

use antiphon_audio::{ClipId, EndCause, Line, LineEvent};
use antiphon_phone::{eventually, is_tone, socket, tone};
use opus::{Application, Channels, Decoder, Encoder};
use rtc::shared::TransportProtocol::{TCP, UDP};

use super::{Browser, Server};
use crate::agent::{ending, hear, hear_tone, next, next_key, play_tone};

fn encoded(samples: &[i16], fec: bool) -> Vec<Vec<u8>> {
    let mut encoder = Encoder::new(16_000, Channels::Mono, Application::Voip).unwrap();
    encoder.set_bitrate(opus::Bitrate::Bits(32_000)).unwrap();
    encoder.set_inband_fec(fec).unwrap();
    encoder.set_packet_loss_perc(20).unwrap();
    samples.chunks(320).map(|frame| encoder.encode_vec(frame, 400).unwrap()).collect()
}

fn decoded(decoder: &mut Decoder, payload: &[u8], fec: bool) -> [i16; 320] {
    let mut samples = [0; 320];
    decoder.decode(payload, &mut samples, fec).unwrap();
    samples
}

fn is_loud(samples: &[i16]) -> bool {
    samples.iter().any(|&sample| sample > 1000)
}

pub(super) async fn sound_goes_both_ways(browser: &mut Browser, line: &mut Line) {
    encoded(&tone(16_000, 10), true).into_iter().for_each(|payload| browser.speak(payload));
    assert_eq!(hear_tone(line).await, 16_000);
    play_tone(line, 1, 25);
    let mut decoder = Decoder::new(16_000, Channels::Mono).unwrap();
    for _ in 0..1500 {
        if is_tone(&decoded(&mut decoder, &browser.payload().await, false)) {
            return;
        }
    }
    panic!("the tone never came");
}

#[tokio::test]
async fn b1_b2_calls_over_udp_and_tcp_share_one_port_and_do_not_mix() {
    let server = Server::start().await;
    let mut calls = [server.call(UDP).await, server.call(UDP).await, server.call(TCP).await, server.call(TCP).await];
    for (key, (browser, _, session)) in ('1'..).zip(&calls) {
        browser.say(format!(r#"{{"type":"key","key":"{key}"}}"#));
        session.notify(key.into());
    }
    for (key, (browser, line, _)) in ('1'..).zip(&mut calls) {
        assert_eq!((next_key(line).await, browser.message().await), (key, key.into()));
        sound_goes_both_ways(browser, line).await;
    }
    for (browser, line, _) in &mut calls {
        browser.close();
        let ending = ending(line).await;
        assert_eq!((ending.cause, &*ending.quality.codec), (EndCause::CallerHungUp, "opus"));
        assert_eq!(ending.quality.packets_received, 10);
    }
}

/// Concealment can only continue what came before, so a lost onset of sound comes back by FEC or not at all.
#[tokio::test]
async fn a_lost_packet_of_the_callers_is_recovered_from_the_fec_in_the_next() {
    let server = Server::start().await;
    for fec in [true, false] {
        let (mut browser, mut line, _) = server.call(UDP).await;
        for (index, payload) in encoded(&[vec![0; 320 * 10], tone(16_000, 5)].concat(), fec).into_iter().enumerate() {
            if index == 10 { browser.sequence += 1 } else { browser.speak(payload) }
        }
        while hear(&mut line).await.sequence != Some(9) {}
        let lost = next(&mut line, |event| if let LineEvent::Heard(heard) = event { Some(heard) } else { None }).await;
        assert_eq!((lost.sequence, is_loud(lost.frame.samples())), (None, fec));
    }
}

#[tokio::test]
async fn our_packets_carry_fec() {
    let (mut browser, line, _) = Server::start().await.call(UDP).await;
    let rate = line.playout.rate().hz();
    line.playout.play(ClipId(1), &[vec![0; rate as usize / 5], tone(rate, 10)].concat());
    line.playout.finish(ClipId(1));
    let [mut whole, mut lossy] = [(); 2].map(|()| Decoder::new(16_000, Channels::Mono).unwrap());
    loop {
        let payload = browser.payload().await;
        if is_loud(&decoded(&mut whole, &payload, false)) {
            break;
        }
        decoded(&mut lossy, &payload, false);
    }
    assert!(is_loud(&decoded(&mut lossy, &browser.payload().await, true)));
}

#[tokio::test]
async fn the_data_channel_takes_text_within_its_limit_and_ignores_nonsense() {
    let (mut browser, mut line, _) = Server::start().await.call(UDP).await;
    let text = |text: &str| serde_json::json!({"type": "text", "text": text}).to_string();
    for nonsense in
        ["{", "[]", r#"{"type":"key","key":"12"}"#, r#"{"type":"new"}"#, &text(" "), &text(&"é".repeat(2001))]
    {
        browser.say(nonsense);
    }
    assert!(browser.message().await.contains("at most 2,000 characters"));
    browser.say(text("<b>é</b>"));
    let first = |event| Some(event).filter(|event| matches!(event, LineEvent::Typed(_) | LineEvent::Key(_)));
    assert!(matches!(next(&mut line, first).await, LineEvent::Typed(text) if text == "<b>é</b>"));
    browser.say(r#"{"type":"bye"}"#);
    assert_eq!(ending(&mut line).await.cause, EndCause::CallerHungUp);
}

#[tokio::test]
async fn notices_arrive_in_order_up_to_the_last_after_a_hang_up() {
    let (mut browser, mut line, session) = Server::start().await.call(UDP).await;
    let notices: Vec<_> = (0..40).map(|n| n.to_string().repeat(n * 100 + 1)).collect();
    notices.iter().for_each(|notice| session.notify(notice.clone()));
    for notice in notices {
        assert_eq!(browser.message().await, notice);
    }
    assert!(!line.can_transfer());
    line.hang_up();
    assert_eq!(ending(&mut line).await.cause, EndCause::AgentHungUp);
    session.notify("ended".into());
    assert_eq!(browser.message().await, "ended");
}

#[tokio::test]
async fn a_browser_that_vanishes_is_given_up_and_leaves_nothing() {
    let server = Server::start().await;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    server.media.set_timeout(Duration::from_secs(4));
    let calls = [(server.call(UDP).await, EndCause::MediaTimeout), (server.call(TCP).await, EndCause::TransportFailed)];
    for (mut line, cause) in calls.map(|((_, line, _), cause)| (line, cause)) {
        assert_eq!(ending(&mut line).await.cause, cause);
    }
    eventually(|| tasks() == before).await;
}

#[tokio::test]
async fn packets_that_belong_to_no_call_are_counted_and_disturb_none() {
    let server = Server::start().await;
    let (mut browser, mut line, _) = server.call(UDP).await;
    let (stray, mut random) = (socket().await, fastrand::Rng::with_seed(3));
    let check = [0, 1, 0, 8, 0x21, 0x12, 0xA4, 0x42];
    for start in [&[][..], &check, &[22, 0xFE, 0xFD], &[0x80, 109]].repeat(10) {
        let rest: Vec<_> = (0..random.usize(..60)).map(|_| random.u8(..)).collect();
        stray.send_to(&[start, &rest].concat(), server.listener.local_addr()).await.unwrap();
    }
    eventually(|| server.media.counters().stranger_packets == 40).await;
    sound_goes_both_ways(&mut browser, &mut line).await;
}
