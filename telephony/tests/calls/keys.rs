//! S11: keys, in RTP and in INFO.

use antiphon_phone::Rtp;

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
