//! Offers and answers.

use antiphon_phone::{G722, OPUS, PCMU, Rtp, header};
use antiphon_telephony::AnswerError;

use crate::agent::{Server, hear, hear_tone, play_tone};

#[tokio::test]
async fn the_offerers_first_codec_that_we_have_is_chosen() {
    let mut server = Server::start().await;
    let maps = "\r\na=rtpmap:120 opus/48000/2\r\na=rtpmap:96 telephone-event/8000\r\n\
                a=rtpmap:97 telephone-event/48000\r\na=rtpmap:98 pcmu/8000";
    for (offered, chosen) in
        [("3 8 9 0 120", "8"), ("18 9 0", "9"), ("120 0 96 97", "120 97"), ("18 98 97 96", "98 96")]
    {
        let mut phone = server.phone().await;
        let offer = phone.sdp(&format!("{offered}{maps}"));
        let (_, answer) = server.connect(&mut phone, &offer).await;
        assert!(answer.contains(&format!(" RTP/AVP {chosen}\r\n")), "{answer}");
    }
}

#[tokio::test]
async fn s12_opus_on_any_payload_type_is_heard_at_16_khz_and_spoken_at_24() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let offer = phone.sdp(OPUS);
    let (mut line, _) = server.connect(&mut phone, &offer).await;
    phone.speak_tone(97).await;
    assert_eq!((hear_tone(&mut line).await, line.playout.rate().hz()), (16_000, 24_000));
    play_tone(&line, 1, 10);
    phone.hear_tone(97).await;
    let (first, second) = (Rtp::receive(&phone.rtp).await, Rtp::receive(&phone.rtp).await);
    assert_eq!(second.timestamp.wrapping_sub(first.timestamp), 960);
}

#[tokio::test]
async fn s12_g722_is_16_khz_on_a_clock_of_8() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let offer = phone.sdp(G722);
    let (mut line, answer) = server.connect(&mut phone, &offer).await;
    assert!(answer.contains("a=rtpmap:9 G722/8000\r\n"), "{answer}");
    phone.speak_tone(9).await;
    assert_eq!((hear_tone(&mut line).await, line.playout.rate().hz()), (16_000, 16_000));
    play_tone(&line, 1, 10);
    phone.hear_tone(9).await;
    let (first, second) = (phone.hear().await, phone.hear().await);
    assert_eq!((second.timestamp.wrapping_sub(first.timestamp), second.payload.len()), (160, 160));
}

#[tokio::test]
async fn pcma_is_a_law_both_ways() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let offer = phone.sdp("8");
    let (mut line, _) = server.connect(&mut phone, &offer).await;
    phone.speak(8, &[0xAA; 160], 160).await;
    assert_eq!(hear(&mut line).await.frame.samples()[100], 32_256);
    let silence = Rtp::receive(&phone.rtp).await;
    assert_eq!((silence.payload_type, silence.payload), (8, vec![0xD5; 160]));
}

#[tokio::test]
async fn streams_that_we_do_not_take_are_refused_in_their_places() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let offer = phone.sdp("0\nm=video 9 RTP/AVP 96 97").replace("m=audio", "m=audio 9 RTP/SAVP 0\r\nm=audio");
    phone.request("INVITE", &offer).await;
    let _line = server.accept().await.answer().await.unwrap();
    let answer = phone.expect(200).await;
    let sections: Vec<_> = answer.lines().filter(|line| line.starts_with("m=")).collect();
    assert!(matches!(sections[..], ["m=audio 0 RTP/SAVP 0", ours, "m=video 0 RTP/AVP 96"] if !ours.contains(" 0 R")));
}

#[tokio::test]
async fn no_common_codec_gets_488_and_never_reaches_accept() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let dtls = phone.sdp("0").replace("RTP/AVP", "UDP/TLS/RTP/SAVP");
    for offer in [phone.sdp("18 101\r\na=rtpmap:101 telephone-event/8000"), dtls] {
        phone.request("INVITE", &offer).await;
        assert!(header(&phone.expect(488).await, "Warning").contains("PCMU, PCMA or Opus"));
    }
    phone.call_id = "sound".into();
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    assert_eq!(server.accept().await.call_id, "sound");
}

#[tokio::test]
async fn s1_with_no_offer_we_offer_in_the_200_and_read_the_ack() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    phone.request("INVITE", "").await;
    let (line, ()) = tokio::join!(server.accept().await.answer(), async {
        assert!(phone.expect(200).await.contains("RTP/AVP 111 9 0 8 110 101\r\n"));
        phone.ack(&phone.sdp(OPUS)).await;
    });
    let mut line = line.unwrap();
    phone.speak_tone(111).await;
    assert_eq!(hear_tone(&mut line).await, 16_000);
    play_tone(&line, 1, 10);
    phone.hear_tone(97).await;
}

#[tokio::test]
async fn s1_an_ack_with_no_answer_gets_bye() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    phone.request("INVITE", "").await;
    let (line, _) = tokio::join!(server.accept().await.answer(), async {
        phone.expect(200).await;
        phone.ack("").await;
        phone.expect_request("BYE").await
    });
    assert!(matches!(line, Err(AnswerError::NoAgreement)));
}
