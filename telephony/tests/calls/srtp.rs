//! SRTP, keyed in the SDP.

use antiphon_audio::Line;
use antiphon_phone::{Key, PCMU, Phone, Rtp, SUITE, eventually, header, socket, to_mu_law, tone};
use antiphon_telephony::Encryption;

use crate::agent::{Server, ending, hear, hear_tone, play_tone};
use crate::renegotiation::reoffer;

const SHORT_SUITE: &str = "AES_CM_128_HMAC_SHA1_32";

pub async fn encrypted_call(server: &mut Server, suite: &str) -> (Phone, Line) {
    let mut phone = server.phone().await;
    phone.own_key = Some(Key::new(suite));
    let offer = phone.sdp(PCMU);
    let (line, answer) = server.connect(&mut phone, &offer).await;
    phone.server_key = Some(Key::of_sdp(&answer));
    (phone, line)
}

async fn talk_both_ways(phone: &mut Phone, line: &mut Line, clip: u32) {
    phone.speak_tone(0).await;
    hear_tone(line).await;
    while hear(line).await.sequence != Some(phone.next.sequence.wrapping_sub(1)) {}
    play_tone(line, clip, 3);
    phone.hear_tone(0).await;
    while phone.hear().await.payload != [0xFF; 160] {}
}

#[tokio::test]
async fn either_suite_is_answered_with_a_key_of_our_own_and_carries_sound_over_a_rollover() {
    let mut server = Server::start().await;
    for suite in [SUITE, SHORT_SUITE] {
        let (mut phone, mut line) = encrypted_call(&mut server, suite).await;
        let [theirs, ours] = [&phone.own_key, &phone.server_key].map(|key| &key.as_ref().unwrap().line);
        assert!(ours.starts_with(suite) && ours != theirs);
        assert_ne!(Rtp::receive(&phone.rtp).await.payload[..160], [0xFF; 160]);
        phone.next.sequence = u16::MAX - 4;
        talk_both_ways(&mut phone, &mut line, 1).await;
        line.hang_up();
        let quality = ending(&mut line).await.quality;
        assert_eq!((quality.encryption.as_deref(), quality.packets_received), (Some(suite), 10));
    }
}

#[tokio::test]
async fn the_first_key_that_we_can_honour_is_taken_under_its_tag() {
    let mut server = Server::start().await;
    let (key, other) = (Key::new(SUITE).line, Key::new(SUITE).line);
    let keys = format!(
        "a=crypto:1 {}\r\na=crypto:2 {other} UNENCRYPTED_SRTP\r\na=crypto:3 {SUITE} inline:c2hvcnQ=\r\n\
         a=crypto:7 {key}|2^31 WSH=64\r\na=crypto:8 {other}\r\n",
        other.replace(SUITE, "F8_128_HMAC_SHA1_80")
    );
    // Under RTP/AVP a key is a wish for SRTP, and of two streams the encrypted one is taken.
    for (from, to, answered) in [
        ("RTP/AVP", "RTP/SAVP", "RTP/SAVP 0 101"),
        ("RTP/AVP", "RTP/AVP", "RTP/AVP 0 101"),
        ("m=audio", "m=audio 9 RTP/AVP 8\r\nm=audio", "m=audio 0 RTP/AVP 8"),
    ] {
        let mut phone = server.phone().await;
        let offer = phone.sdp(PCMU).replace(from, to) + &keys;
        phone.request("INVITE", &offer).await;
        let _line = server.accept().await.answer().await.unwrap();
        let answer = phone.expect(200).await;
        assert!(answer.contains(answered) && answer.contains(&format!("a=crypto:7 {SUITE} inline:")), "{answer}");
        phone.server_key = Some(Key::of_sdp(&answer));
        assert_eq!(phone.hear().await.payload, [0xFF; 160]);
    }
}

#[tokio::test]
async fn srtp_with_no_key_that_we_can_use_gets_488_that_says_so() {
    let server = Server::start().await;
    let mut phone = server.phone().await;
    phone.request("INVITE", &phone.sdp(PCMU).replace("RTP/AVP", "RTP/SAVP")).await;
    assert!(header(&phone.expect(488).await, "Warning").contains(SUITE));
}

#[tokio::test]
async fn packets_may_carry_their_keys_identifier() {
    let mut server = Server::start().await;
    let (mut phone, key) = (server.phone().await, Key::new(SUITE));
    let offer = format!("{}|2^31|1:2\r\n", key.secure(&phone.sdp(PCMU)).trim_end());
    let (mut line, _) = server.connect(&mut phone, &offer).await;
    let mut datagram = key.protect(&Rtp { payload: to_mu_law(&tone(8000, 1)), ..phone.next }.bytes());
    datagram.splice(172..172, [0, 1]);
    phone.send_rtp(&datagram).await;
    hear_tone(&mut line).await;
}

#[tokio::test]
async fn plain_forged_and_replayed_packets_are_neither_heard_nor_latched_on_to() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = encrypted_call(&mut server, SUITE).await;
    let (_announced, stranger) = (phone.move_media().await, socket().await);
    let plain = Rtp { payload: vec![0x80; 160], ..phone.next }.bytes();
    for datagram in [Key::new(SUITE).protect(&plain), plain.clone()] {
        stranger.send_to(&datagram, phone.media.unwrap()).await.unwrap();
    }
    let genuine = phone.own_key.as_ref().unwrap().protect(&plain);
    phone.send_rtp(&genuine).await;
    phone.send_rtp(&genuine).await;
    eventually(|| server.media.counters().malformed_rtp == 3).await;
    phone.hear().await;
    line.hang_up();
    assert_eq!(ending(&mut line).await.quality.packets_received, 1);
    assert!(stranger.try_recv(&mut [0; 200]).is_err());
}

#[tokio::test]
async fn a_new_key_is_followed_and_ours_changes_only_for_another_device_or_suite() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = encrypted_call(&mut server, SUITE).await;
    let mut old_ports = Vec::new();
    let changes = [(None, false, false), (Some(SUITE), false, false), (None, true, false), (Some(SUITE), true, true)];
    for (clip, (new_key, moves, ours_changes)) in
        (1..).zip(changes.into_iter().chain([(Some(SHORT_SUITE), false, true)]))
    {
        if moves {
            old_ports.push(phone.move_media().await);
        }
        let former = new_key.and_then(|suite| phone.own_key.replace(Key::new(suite)));
        let offer = phone.sdp(PCMU);
        let ours = Key::of_sdp(&reoffer(&mut phone, "INVITE", &offer).await);
        assert_eq!(ours.line != phone.server_key.as_ref().unwrap().line, ours_changes);
        if ours_changes {
            phone.server_key = Some(ours);
        }
        if let Some(former) = former {
            let newer = phone.own_key.replace(former);
            phone.speak(0, &[0xFF; 160], 160).await;
            assert_eq!(hear(&mut line).await.sequence, Some(phone.next.sequence - 1), "a packet in flight");
            phone.own_key = newer;
        }
        talk_both_ways(&mut phone, &mut line, clip).await;
    }
}

#[tokio::test]
async fn hold_and_a_re_invite_with_no_offer_keep_the_keys_and_an_answer_cannot_drop_them() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = encrypted_call(&mut server, SUITE).await;
    let offer = phone.sdp(PCMU);
    reoffer(&mut phone, "INVITE", &format!("{offer}a=sendonly\r\n")).await;
    phone.request("INVITE", "").await;
    assert_eq!(Key::of_sdp(&phone.expect(200).await).line, phone.server_key.as_ref().unwrap().line);
    phone.ack(&offer).await;
    while crate::renegotiation::next_hold(&mut line).await {}
    talk_both_ways(&mut phone, &mut line, 1).await;

    phone.own_key = None;
    phone.request("INVITE", "").await;
    phone.expect(200).await;
    phone.ack(&phone.sdp(PCMU)).await;
    phone.expect_request("BYE").await;
}

#[tokio::test]
async fn where_it_is_required_we_offer_srtp_and_take_nothing_less() {
    let mut server = Server::with(|config| config.encryption = Encryption::Required).await;
    for suite in [None, Some(SHORT_SUITE), Some(SUITE)] {
        let mut phone = server.phone().await;
        phone.own_key = suite.map(Key::new);
        phone.request("INVITE", "").await;
        let (line, ()) = tokio::join!(server.accept().await.answer(), async {
            let offer = phone.expect(200).await;
            assert!(offer.contains(" RTP/SAVP "), "{offer}");
            phone.server_key = Some(Key::of_sdp(&offer));
            phone.ack(&phone.sdp(PCMU)).await;
        });
        assert_eq!(line.is_ok(), suite == Some(SUITE));
        let Ok(mut line) = line else { continue };
        let plain = antiphon_phone::sdp(phone.rtp.local_addr().unwrap().port(), PCMU);
        phone.request("INVITE", &plain).await;
        phone.expect(488).await;
        talk_both_ways(&mut phone, &mut line, 1).await;
    }
}
