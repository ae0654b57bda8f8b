//! Keys: theirs in RTP and in INFO, and ours.

use antiphon_phone::{Rtp, mu_law};

use crate::agent::{Server, hear, next_key};

#[tokio::test]
async fn s11_each_press_is_one_key_despite_its_repeated_end_packets() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = server.call().await;
    for code in [1, 1, 2, 3, 11, 12] {
        for (index, flags) in [10, 10, 0x8A, 0x8A, 0x8A].into_iter().enumerate() {
            let payload = vec![code, flags, 0, 160];
            phone.send_rtp(&Rtp { marker: index == 0, payload_type: 101, payload, ..phone.next }.bytes()).await;
            phone.next.sequence += 1;
        }
        phone.next.timestamp += 800;
    }
    phone.speak(0, &[0xFF; 160], 160).await;
    for key in "1123#A".chars() {
        assert_eq!(next_key(&mut line).await, key);
    }
    assert_eq!(hear(&mut line).await.sequence, Some(30));
    assert_eq!(server.media.counters().packets_lost, 0);
}

#[tokio::test]
async fn s11_keys_come_by_info_too_and_a_repeated_info_is_one_key() {
    let (mut phone, mut line) = Server::start().await.call().await;
    let relay = |signal| ("dtmf-relay", format!("Signal={signal}\r\nDuration=160\r\n"));
    for (kind, body) in [relay("1"), relay(" 1"), ("dtmf", "2".into()), relay("3"), relay("#"), relay("10")] {
        let info = phone.compose("INFO", &body).replace("sdp", kind);
        for _ in 0..2 {
            phone.send(&info).await;
            phone.expect(200).await;
        }
    }
    for key in "1123#*".chars() {
        assert_eq!(next_key(&mut line).await, key);
    }
    for (kind, code) in [("dtmf-relay", 400), ("xml", 415)] {
        phone.request_but("INFO", "Signal=x", "sdp", kind).await;
        phone.expect(code).await;
    }
}

#[tokio::test]
async fn s12_keys_are_heard_on_any_payload_type_even_one_that_looks_like_rtcp() {
    let mut server = Server::start().await;
    for payload_type in [77, 96, 127] {
        let mut phone = server.phone().await;
        let offer = phone.sdp(&format!("0 {payload_type}\r\na=rtpmap:{payload_type} telephone-event/8000"));
        let (mut line, _) = server.connect(&mut phone, &offer).await;
        phone.send_rtp(&Rtp { marker: true, payload_type, payload: vec![7, 10, 0, 160], ..phone.next }.bytes()).await;
        assert_eq!(next_key(&mut line).await, '7');
    }
}

#[tokio::test]
async fn our_keys_are_events_in_the_streams_own_sequence_and_clock() {
    let (phone, line) = Server::start().await.call().await;
    line.send_keys("11,#");
    let mut packets = vec![phone.hear().await];
    while packets.iter().filter(|packet| packet.payload_type == 101).count() < 24 {
        packets.push(phone.hear().await);
    }
    assert!(packets.windows(2).all(|pair| pair[1].sequence == pair[0].sequence + 1 && pair[1].ssrc == pair[0].ssrc));
    let first = packets.iter().position(|packet| packet.payload_type == 101).unwrap();
    for (packets_in, event) in [(0, 1), (10, 1), (45, 11)] {
        let began = packets[first].timestamp.wrapping_add(160 * packets_in as u32);
        for (nth, packet) in packets[first + packets_in..][..8].iter().enumerate() {
            let [high, low] = (160 * (nth as u16 + 1).min(5)).to_be_bytes();
            assert_eq!((packet.payload_type, packet.marker, packet.timestamp), (101, nth == 0, began));
            assert_eq!(packet.payload, [event, if nth < 5 { 10 } else { 0x8A }, high, low]);
        }
    }
    let after = &packets[first + 8];
    assert_eq!((after.payload_type, after.timestamp), (0, packets[first].timestamp.wrapping_add(8 * 160)));
}

#[tokio::test]
async fn a_far_end_that_takes_no_events_gets_our_keys_as_tones() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let offer = phone.sdp("0");
    let (line, _) = server.connect(&mut phone, &offer).await;
    line.send_keys("6");
    while phone.hear().await.payload == [0xFF; 160] {}
    let samples: Vec<_> = phone.hear().await.payload.into_iter().map(mu_law).collect();
    let strength = |pitch: &u32| {
        let phases = (0..160).map(|n| std::f32::consts::TAU * (pitch * n) as f32 / 8000.0);
        let parts = phases.zip(&samples).map(|(phase, &sample)| (phase.sin_cos(), f32::from(sample)));
        let (a, b) = parts.fold((0.0, 0.0), |(a, b), ((sin, cos), sample)| (a + sin * sample, b + cos * sample));
        f32::hypot(a, b) as u32
    };
    let strongest = |pitches: [u32; 4]| pitches.into_iter().max_by_key(strength).unwrap();
    assert_eq!((strongest([697, 770, 852, 941]), strongest([1209, 1336, 1477, 1633])), (770, 1477));
}
