//! RTP, both ways.

use std::time::Duration;

use antiphon_audio::{ClipId, LineEvent};
use antiphon_phone::{G722, OPUS, PCMU, Rtp, eventually, socket};

use crate::agent::{Server, ending, hear, hear_tone, next, play_tone};

#[tokio::test]
async fn packets_flow_without_a_break_and_each_reply_opens_with_the_marker() {
    let (phone, mut line) = Server::start().await.call().await;
    let mut packets = vec![Rtp::receive(&phone.rtp).await];
    let mut reports = Vec::new();
    for clip in 1..=2 {
        play_tone(&line, clip, 3);
        let mut finished = false;
        while !finished || reports.last().is_some_and(|(_, progress): &(u16, Option<_>)| progress.is_some()) {
            let sent = next(&mut line, |event| if let LineEvent::Sent(sent) = event { Some(sent) } else { None }).await;
            finished |= sent.progress.is_some_and(|progress| progress.finished);
            reports.push((sent.sequence, sent.progress.map(|progress| progress.clip)));
        }
    }
    while packets.len() < reports.len() {
        packets.push(Rtp::receive(&phone.rtp).await);
    }
    for (pair, reported) in packets.windows(2).zip(reports.windows(2)) {
        assert_eq!((pair[1].sequence, pair[1].timestamp), (pair[0].sequence + 1, pair[0].timestamp.wrapping_add(160)));
        assert_eq!(reported[1].0, pair[1].sequence);
        assert_eq!(pair[1].payload != [0xFF; 160], reported[1].1.is_some());
        assert_eq!(pair[1].marker, reported[0].1.is_none() && reported[1].1.is_some());
    }
    assert_eq!(reports.iter().filter(|(_, clip)| *clip == Some(ClipId(2))).count(), 3);
}

#[tokio::test]
async fn s8_we_latch_on_to_the_real_source_and_a_stranger_cannot_take_the_call() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = server.call().await;
    let _announced = phone.move_media().await;
    phone.speak(0, &[0xFF; 160], 160).await;
    hear(&mut line).await;

    let stranger = socket().await;
    for sequence in 1..=5 {
        let packet = Rtp { sequence, payload: vec![0x80; 160], ..phone.next };
        stranger.send_to(&packet.bytes(), phone.media.unwrap()).await.unwrap();
    }
    eventually(|| server.media.counters().stranger_packets == 5).await;
    play_tone(&line, 1, 5);
    phone.hear_tone(0).await;
    phone.speak(0, &[0xFF; 160], 160).await;
    assert_eq!(hear(&mut line).await.frame.samples()[100], 0);
    assert!(stranger.try_recv(&mut [0; 200]).is_err());
}

#[tokio::test]
async fn s9_audio_goes_on_through_wraps_and_jumps() {
    let (mut phone, mut line) = Server::start().await.call().await;
    for (ssrc, sequence, timestamp) in [(1, u16::MAX - 4, u32::MAX - 700), (1, 30_000, 5), (2, 9, 1 << 31)] {
        phone.next = Rtp { ssrc, sequence, timestamp, ..Rtp::default() };
        phone.speak_tone(0).await;
        for packet in 0..10 {
            assert_eq!(hear(&mut line).await.sequence, Some(sequence.wrapping_add(packet)));
        }
    }
}

#[tokio::test]
async fn s10_silence_is_heard_after_comfort_noise_and_after_nothing() {
    let (mut phone, mut line) = Server::start().await.call().await;
    for comfort_noise in [true, false] {
        phone.speak_tone(0).await;
        let last = phone.next.sequence - 1;
        if comfort_noise {
            phone.speak(13, &[70], 0).await;
        }
        hear_tone(&mut line).await;
        while hear(&mut line).await.sequence != Some(last) {}
        for _ in 0..10 {
            let silence = |event| match event {
                LineEvent::Heard(heard) if !heard.concealed => Some(heard),
                _ => None,
            };
            assert_eq!(next(&mut line, silence).await.frame.samples(), [0; 160]);
        }
    }
}

#[tokio::test]
async fn s12_packets_of_10_to_60_ms_are_heard_whole_in_every_codec() {
    let mut server = Server::start().await;
    for (formats, payload_type) in [(PCMU, 0), (G722, 9), (OPUS, 97)] {
        let mut phone = server.phone().await;
        let offer = phone.sdp(formats);
        let (mut line, _) = server.connect(&mut phone, &offer).await;
        let mut opus = opus::Encoder::new(8000, opus::Channels::Mono, opus::Application::Voip).unwrap();
        // Opus has no frames of 30 ms.
        for millis in [10, 20, 30, 40, 60].into_iter().filter(|&millis| formats != OPUS || millis != 30) {
            match formats {
                OPUS => {
                    phone.speak(97, &opus.encode_vec(&vec![900; 8 * millis], 999).unwrap(), 48 * millis as u32).await
                }
                _ => phone.speak(payload_type, &vec![0xA0; 8 * millis], 8 * millis as u32).await,
            }
            let (mut heard, sent) = (Duration::ZERO, Duration::from_millis(millis as u64));
            while heard < sent {
                heard += hear(&mut line).await.frame.duration();
            }
            assert_eq!(heard, sent);
        }
        line.hang_up();
        assert_eq!(ending(&mut line).await.quality.packets_lost, 0);
    }
}

#[tokio::test]
async fn s13_loss_is_concealed_and_counted_and_reordering_is_undone() {
    let mut server = Server::start().await;
    let (phone, mut line) = server.call().await;
    for sequence in [0, 2, 1, 4, 5] {
        let packet = Rtp { sequence, timestamp: u32::from(sequence) * 160, payload: vec![0xA0; 160], ..Rtp::default() };
        phone.send_rtp(&packet.bytes()).await;
    }
    let mut frames = vec![hear(&mut line).await];
    while frames.last().unwrap().sequence != Some(5) {
        frames
            .push(next(&mut line, |event| if let LineEvent::Heard(heard) = event { Some(heard) } else { None }).await);
    }
    let frames: Vec<_> = frames.iter().map(|heard| (heard.sequence, heard.concealed)).collect();
    assert_eq!(
        frames,
        [Some(0), Some(1), Some(2), None, Some(4), Some(5)].map(|sequence| (sequence, sequence.is_none()))
    );
    assert_eq!((server.media.counters().packets_received, server.media.counters().packets_lost), (5, 1));
}
