//! Hold, refresh, and media that moves.

use std::time::Duration;

use antiphon_audio::{Line, LineEvent};
use antiphon_phone::{G722, OPUS, PCMU, Phone, eventually};

use crate::agent::{Server, hear_tone, next, play_tone};

pub async fn reoffer(phone: &mut Phone, method: &str, offer: &str) -> String {
    phone.request(method, offer).await;
    let answer = phone.expect(200).await;
    if method == "INVITE" {
        phone.ack("").await;
    }
    answer
}

pub async fn next_hold(line: &mut Line) -> bool {
    next(line, |event| if let LineEvent::Hold(held) = event { Some(held) } else { None }).await
}

#[tokio::test]
async fn s2_on_hold_nothing_is_heard_or_played_and_the_call_outlives_the_media_timeout() {
    let holds = [
        ("a=sendonly\r\n", "127.0.0.1", "recvonly"),
        ("a=inactive\r\n", "127.0.0.1", "inactive"),
        ("", "0.0.0.0", "recvonly"),
    ];
    let mut calls = tokio::task::JoinSet::new();
    for (attribute, host, answered) in holds {
        calls.spawn(async move {
            let mut server = Server::start().await;
            server.media.set_timeout(Duration::from_secs(2));
            let (mut phone, mut line) = server.call().await;
            let offer = phone.sdp(PCMU);
            let hold = offer.replace("c=IN IP4 127.0.0.1", &format!("c=IN IP4 {host}")) + attribute;
            assert!(reoffer(&mut phone, "INVITE", &hold).await.ends_with(&format!("a={answered}\r\n")));
            assert!(next_hold(&mut line).await);
            phone.speak_tone(0).await;
            tokio::time::sleep(Duration::from_millis(1500)).await;
            play_tone(&line, 1, 3);
            tokio::time::sleep(Duration::from_millis(1000)).await;
            while let Ok(event) = line.events.try_recv() {
                assert!(matches!(event, LineEvent::Sent(sent) if sent.progress.is_none()), "{event:?}");
            }

            assert!(reoffer(&mut phone, "INVITE", &offer).await.ends_with("a=sendrecv\r\n"));
            assert!(!next_hold(&mut line).await);
            phone.speak_tone(0).await;
            phone.hear_tone(0).await;
            hear_tone(&mut line).await;
        });
    }
    calls.join_all().await;
}

#[tokio::test]
async fn s2_a_caller_whose_nat_gave_it_another_port_during_the_hold_is_found_again_once() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = server.call().await;
    let offer = phone.sdp(PCMU);
    let _announced = phone.move_media().await;
    phone.speak(0, &[0xFF; 160], 160).await;
    crate::agent::hear(&mut line).await;
    reoffer(&mut phone, "INVITE", &format!("{offer}a=inactive\r\n")).await;
    let _forgotten = phone.move_media().await;
    reoffer(&mut phone, "INVITE", &offer).await;
    phone.speak_tone(0).await;
    hear_tone(&mut line).await;
    play_tone(&line, 1, 10);
    phone.hear_tone(0).await;

    let _found = phone.move_media().await;
    phone.speak_tone(0).await;
    eventually(|| server.media.counters().stranger_packets == 10).await;
}

#[tokio::test]
async fn s3_media_follows_a_new_port_and_codec_and_the_line_keeps_its_rates() {
    let mut server = Server::start().await;
    for (method, (before, first_type), (after, payload_type), rate) in [
        ("INVITE", (PCMU, 0), (OPUS, 97), 8000),
        ("UPDATE", (OPUS, 97), (PCMU, 0), 16_000),
        ("INVITE", (PCMU, 0), (G722, 9), 8000),
        ("UPDATE", (OPUS, 97), (G722, 9), 16_000),
        ("INVITE", (G722, 9), (PCMU, 0), 16_000),
    ] {
        let mut phone = server.phone().await;
        let offer = phone.sdp(before);
        let (mut line, _) = server.connect(&mut phone, &offer).await;
        phone.speak_tone(first_type).await;
        while crate::agent::hear(&mut line).await.sequence != Some(9) {}

        let _old = phone.move_media().await;
        let offer = phone.sdp(after);
        reoffer(&mut phone, method, &offer).await;
        phone.speak_tone(payload_type).await;
        assert_eq!(hear_tone(&mut line).await, rate);
        play_tone(&line, 1, 10);
        phone.hear_tone(payload_type).await;
    }
}

#[tokio::test]
async fn a_refresh_gets_the_same_description_and_a_bad_offer_changes_nothing() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let offer = phone.sdp(PCMU);
    let (line, first) = server.connect(&mut phone, &offer).await;
    let body = |message: &str| message.split_once("\r\n\r\n").unwrap().1.to_owned();
    assert_eq!(body(&reoffer(&mut phone, "INVITE", &offer).await), body(&first));
    assert_eq!(body(&reoffer(&mut phone, "UPDATE", "").await), "");
    phone.request("INVITE", &phone.sdp("18")).await;
    phone.expect(488).await;
    play_tone(&line, 1, 5);
    phone.hear_tone(0).await;
}

#[tokio::test]
async fn a_re_invite_with_no_offer_takes_its_answer_from_the_ack() {
    let (mut phone, line) = Server::start().await.call().await;
    phone.request("INVITE", "").await;
    assert!(phone.expect(200).await.contains("RTP/AVP 0 101\r\n"));
    let _old = phone.move_media().await;
    phone.ack(&phone.sdp(PCMU)).await;
    play_tone(&line, 1, 200);
    phone.hear_tone(0).await;
}
