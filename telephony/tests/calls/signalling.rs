//! Setting a call up, and not setting it up.

use antiphon_audio::EndCause;
use antiphon_phone::{PCMU, Phone, header, socket, status};
use antiphon_telephony::{AnswerError, Media, Refusal, SipListener};

use crate::agent::{Server, ending, hear_tone, play_tone};

#[tokio::test]
async fn a_call_is_answered_and_hung_up_over_udp_and_tcp_on_one_port() {
    let mut server = Server::start().await;
    for mut phone in [server.phone().await, Phone::tcp(server.listener.local_addr()).await] {
        let offer = phone.sdp(PCMU);
        let (mut line, _) = server.connect(&mut phone, &offer).await;
        phone.speak_tone(0).await;
        assert_eq!(hear_tone(&mut line).await, 8000);
        play_tone(&line, 1, 5);
        phone.hear_tone(0).await;
        phone.request("BYE", "").await;
        phone.expect(200).await;
        let ending = ending(&mut line).await;
        assert_eq!((ending.cause, ending.quality.codec.as_str()), (EndCause::CallerHungUp, "PCMU"));
        assert!(ending.quality.packets_received == 10 && ending.quality.packets_sent > 0);
    }
}

#[tokio::test]
async fn the_invite_says_who_calls_whom_even_with_compact_folded_and_latin_1_headers() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let invite = phone.compose("INVITE", &phone.sdp(PCMU)).replacen("sip:agent@", "sip:%2B100@", 1);
    let invite = invite.replace("Call-ID:", "TraceParent: 00-ab-cd-01\r\ni:").replace("\" <sip:+", "\"\r\n\t<sip:+");
    let (before, after) = invite.split_once("Ann").unwrap();
    phone.send([before.as_bytes(), b"Ren\xE9", after.as_bytes()].concat()).await;
    let call = server.accept().await;
    assert_eq!([&call.call_id, &call.from, &call.dialled_user], [&phone.call_id, "sip:+15550100@127.0.0.1", "+100"]);
    assert_eq!(call.to, format!("sip:agent@{}", server.listener.local_addr()));
    assert_eq!(call.traceparent.as_deref(), Some("00-ab-cd-01"));
}

#[tokio::test]
async fn a_repeated_invite_makes_one_call_and_the_200_repeats_until_its_ack() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    let invite = phone.compose("INVITE", &phone.sdp(PCMU));
    phone.send(&invite).await;
    phone.send(&invite).await;
    let _line = server.accept().await.answer().await.unwrap();
    phone.send(&invite).await;
    let first = phone.expect(200).await;
    assert_eq!(phone.expect(200).await, first);
    phone.ack("").await;
    phone.send(&invite).await;

    let mut other = server.phone().await;
    other.request("INVITE", &other.sdp(PCMU)).await;
    assert_eq!(server.accept().await.call_id, other.call_id);
}

#[tokio::test]
async fn refusals_reach_the_caller() {
    let mut server = Server::start().await;
    for (refusal, code) in [(Some(Refusal::NotFound), 404), (Some(Refusal::Busy), 503), (None, 503)] {
        let mut phone = server.phone().await;
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        let call = server.accept().await;
        match refusal {
            Some(refusal) => call.reject(refusal).await,
            None => drop(call),
        }
        assert_eq!(header(&phone.expect(code).await, "Retry-After").is_empty(), code == 404);
    }
}

#[tokio::test]
async fn s6_a_cancel_ends_the_invite_even_from_behind_nat() {
    let mut server = Server::start().await;
    let (mut phone, inside) = (server.phone().await, socket().await);
    phone.address = inside.local_addr().unwrap();
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let call = server.accept().await;
    phone.request("CANCEL", "").await;
    assert_eq!(header(&phone.expect(200).await, "CSeq"), "1 CANCEL");
    assert_eq!(header(&phone.expect(487).await, "CSeq"), "1 INVITE");
    assert!(matches!(call.answer().await, Err(AnswerError::Cancelled)));
}

#[tokio::test]
async fn s6_a_cancel_that_crosses_our_200_leaves_the_call_to_be_ended_by_bye() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let mut line = server.accept().await.answer().await.unwrap();
    phone.request("CANCEL", "").await;
    while header(&phone.expect(200).await, "CSeq") != "1 CANCEL" {}
    phone.ack("").await;
    phone.request("BYE", "").await;
    phone.expect(200).await;
    assert_eq!(ending(&mut line).await.cause, EndCause::CallerHungUp);
}

#[tokio::test]
async fn requests_that_are_no_call_get_the_status_that_rfc_3261_gives_them() {
    let server = Server::start().await;
    let mut phone = server.phone().await;
    for (method, code) in [("OPTIONS", 200), ("REGISTER", 405), ("DANCE", 501), ("BYE", 481), ("CANCEL", 481)] {
        phone.request(method, "").await;
        assert_eq!(header(&phone.expect(code).await, "Allow").contains("INVITE"), code != 481);
    }
    for method in ["BYE", "INVITE", "OPTIONS"] {
        phone.request_but(method, "", "\r\nCall-ID", ";tag=unknown\r\nCall-ID").await;
        phone.expect(481).await;
    }
}

#[tokio::test]
async fn a_request_out_of_order_is_refused_and_the_call_goes_on() {
    let (mut phone, _line) = Server::start().await.call().await;
    for (cseq, code) in [(8, 200), (4, 500), (9, 200)] {
        phone.cseq = cseq;
        phone.request("OPTIONS", "").await;
        phone.expect(code).await;
    }
}

#[tokio::test]
async fn calls_beyond_the_pending_limit_get_503() {
    let server = Server::start().await;
    let mut phone = server.phone().await;
    for call in 0..=256 {
        phone.call_id = format!("pending-{call}");
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        assert_eq!(status(&phone.receive().await), Some(if call < 256 { 100 } else { 503 }));
    }
    assert_eq!(server.media.counters().over_limit, 1);
}

#[tokio::test]
async fn a_port_in_use_is_named_in_one_line() {
    let server = Server::start().await;
    let address = server.listener.local_addr();
    let error = SipListener::bind(address, &Media::start()).await.err().unwrap().to_string();
    assert!(error.starts_with(&format!("cannot listen for SIP on {address} (UDP): the port is in use")), "{error}");
}

#[tokio::test]
async fn the_source_is_the_sockets_whatever_via_claims_and_can_be_forbidden() {
    let mut server = Server::start().await;
    for mut phone in [server.phone().await, Phone::tcp(server.listener.local_addr()).await] {
        phone.request_but("INVITE", &phone.sdp(PCMU), ";branch", ";received=127.0.0.9;rport=9;branch").await;
        let call = server.accept().await;
        assert_eq!(call.source, phone.address);
        call.reject(Refusal::Forbidden).await;
        phone.expect(403).await;
    }
}
