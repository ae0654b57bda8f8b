//! Calls that a listener places, straight or through a trunk.

use std::time::Duration;

use antiphon_audio::EndCause;
use antiphon_phone::{Rtp, header, soon};
use antiphon_telephony::{CallOut, DialError};

use crate::agent::{Server, ending, hear};
use crate::carrier::{Carrier, challenge, parameter, proves_secret};

const QUIET: &str = ",register=no,keep-alive=0";

async fn trunked(options: &str) -> (Server, Carrier) {
    let carrier = Carrier::start().await;
    (Server::with_trunk(carrier.trunk(&format!("{QUIET}{options}"))).await, carrier)
}

#[tokio::test]
async fn a_number_goes_through_the_trunk_past_a_proxys_and_a_servers_challenge() {
    let (server, mut carrier) = trunked(",caller-id=+12025550100").await;
    let headers = vec![("X-Reason".into(), "refill\r\nX-Forged: yes".into())];
    let call = server.dial(CallOut { headers, ..CallOut::to("+1 (202) 555-0199") });
    let first = carrier.serve("INVITE", &challenge(407, "p")).await;
    assert_eq!(header(&carrier.expect("ACK").await, "Via"), header(&first, "Via"));
    carrier.serve("INVITE", &challenge(401, "s")).await;
    let invite = carrier.serve("INVITE", "200 OK").await;
    assert!(invite.starts_with(&format!("INVITE sip:+12025550199@{} SIP/2.0", carrier.address)));
    assert!(proves_secret(&invite, "Proxy-Authorization") && proves_secret(&invite, "Authorization"));
    assert_eq!(parameter(header(&invite, "Proxy-Authorization"), "nc"), "00000002");
    let shown = format!("<sip:+12025550100@{}>", carrier.address);
    assert!(header(&invite, "From").starts_with(&shown) && header(&invite, "P-Asserted-Identity") == shown);
    assert_eq!([header(&invite, "X-Reason"), header(&invite, "X-Forged")], ["refill  X-Forged: yes", ""]);

    let mut line = call.await.unwrap().unwrap();
    line.hang_up();
    carrier.serve("BYE", &challenge(407, "b")).await;
    assert!(proves_secret(&carrier.serve("BYE", "200 OK").await, "Proxy-Authorization"));
    assert_eq!(ending(&mut line).await.cause, EndCause::AgentHungUp);
}

#[tokio::test]
async fn a_pbx_can_be_given_the_account_in_from_and_the_caller_id_beside_it() {
    let (server, mut carrier) = trunked(",from=account").await;
    let _call = server.dial(CallOut { caller_id: Some("tel:+12025550111".into()), ..CallOut::to("tel:200") });
    let invite = carrier.expect("INVITE").await;
    assert!(header(&invite, "From").starts_with("<sip:clinic@"));
    assert!(header(&invite, "P-Asserted-Identity").starts_with("<sip:+12025550111@"));
}

#[tokio::test]
async fn a_trunks_password_is_not_offered_to_another_host() {
    let ((server, _carrier), mut other) = (trunked("").await, Carrier::start().await);
    let call = server.dial(CallOut::to(format!("sip:desk@{}", other.address)));
    other.serve("INVITE", &challenge(401, "1")).await;
    assert!(matches!(call.await.unwrap(), Err(DialError::Refused(401))));
}

#[tokio::test]
async fn busy_no_answer_and_refusal_are_told_apart() {
    let (server, mut carrier) = trunked("").await;
    let outcomes = [(486, "busy"), (600, "busy"), (480, "no answer"), (408, "no answer"), (603, "refused with 603")];
    for (code, outcome) in outcomes.into_iter().chain([(404, "refused with 404"), (302, "refused with 302")]) {
        let call = server.dial(CallOut::to("200"));
        carrier.serve("INVITE", &format!("{code} No")).await;
        let error = call.await.unwrap().err().unwrap().to_string();
        assert!(error.contains(outcome), "{code}: {error}");
    }
    let call = server.dial(CallOut { ring_timeout: Duration::from_millis(200), ..CallOut::to("200") });
    assert!(matches!(call.await.unwrap(), Err(DialError::Unreachable(..))));
}

#[tokio::test]
async fn a_call_that_rings_too_long_is_cancelled() {
    let (server, mut carrier) = trunked("").await;
    let call = server.dial(CallOut { ring_timeout: Duration::from_secs(3), ..CallOut::to("200") });
    let invite = carrier.serve("INVITE", "180 Ringing").await;
    assert!(matches!(call.await.unwrap(), Err(DialError::NoAnswer(_))));
    let cancel = carrier.serve("CANCEL", "200 OK").await;
    for name in ["Via", "From", "To", "Call-ID"] {
        assert_eq!(header(&cancel, name), header(&invite, name));
    }
    carrier.respond(&invite, "487 Terminated", "").await;
    assert_eq!(header(&carrier.expect("ACK").await, "CSeq"), "1 ACK");
}

#[tokio::test]
async fn s6_a_call_that_is_given_up_before_it_rings_is_cancelled_and_an_answer_that_crosses_is_hung_up_on() {
    let (server, mut carrier) = trunked("").await;
    let call = server.dial(CallOut::to("200"));
    let invite = carrier.expect("INVITE").await;
    call.abort();
    carrier.respond(&invite, "100 Trying", "").await;
    carrier.expect("CANCEL").await;
    carrier.respond(&invite, "200 OK", &carrier.sdp()).await;
    carrier.expect("ACK").await;
    carrier.expect("BYE").await;
}

#[tokio::test]
async fn s5_the_ack_and_the_bye_follow_the_recorded_route_backwards() {
    let ((server, mut carrier), mut near) = (trunked("").await, Carrier::start().await);
    let call = server.dial(CallOut::to("200"));
    let (first, last) = (format!("<sip:{};lr;ftag=A%3B>", near.address), "<sip:edge.test;transport=tcp;lr>");
    carrier.serve("INVITE", &format!("200 OK\r\nRecord-Route: {last}, {first}")).await;
    call.await.unwrap().unwrap().hang_up();
    for method in ["ACK", "BYE"] {
        let request = near.expect(method).await;
        assert!(request.starts_with(&format!("{method} sip:far@{} ", carrier.address)));
        assert!(request.contains(&format!("Route: {first}\r\nRoute: {last}\r\n")), "{request}");
    }
}

#[tokio::test]
async fn a_repeated_answer_is_acknowledged_again_and_a_second_phones_is_hung_up_on() {
    let (server, mut carrier) = trunked("").await;
    let call = server.dial(CallOut::to("200"));
    let invite = carrier.serve("INVITE", "200 OK").await;
    let mut line = call.await.unwrap().unwrap();
    carrier.expect("ACK").await;
    let answer = carrier.response(&invite, "200 OK", &carrier.sdp());
    carrier.send(&answer).await;
    assert!(header(&carrier.expect("ACK").await, "To").ends_with("tag=far"));
    carrier.send(&answer.replace("tag=far", "tag=fork")).await;
    for method in ["ACK", "BYE"] {
        assert!(header(&carrier.expect(method).await, "To").ends_with("tag=fork"));
    }
    assert_eq!(carrier.ask(&invite, "BYE", 1).await, 200);
    assert_eq!(ending(&mut line).await.cause, EndCause::CallerHungUp);
}

#[tokio::test]
async fn early_media_gives_its_sdp_to_a_bare_answer_and_its_sound_is_not_heard() {
    let (server, mut carrier) = trunked("").await;
    let call = server.dial(CallOut::to("200"));
    let invite = carrier.expect("INVITE").await;
    let port: u16 = invite.split_once("m=audio ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    let play = async |sequences: std::ops::Range<u16>| {
        for sequence in sequences {
            let timestamp = u32::from(sequence) * 160;
            let packet = Rtp { sequence, timestamp, ssrc: 1, payload: vec![0x55; 160], ..Rtp::default() };
            carrier.rtp.send_to(&packet.bytes(), ("127.0.0.1", port)).await.unwrap();
        }
    };
    carrier.respond(&invite, "183 Progress", &carrier.sdp()).await;
    play(0..20).await;
    carrier.respond(&invite, "200 OK", "").await;
    let mut line = soon(call).await.unwrap().unwrap();
    play(20..30).await;
    assert!(hear(&mut line).await.sequence >= Some(20));
}

#[tokio::test]
async fn what_cannot_be_dialled_is_refused_before_anything_is_sent() {
    let ((server, carrier), bare) = (trunked("").await, Server::start().await);
    let with = |name: &str| CallOut { headers: vec![(name.into(), "x".into())], ..CallOut::to("200") };
    for (call, cause) in [
        (CallOut::to("200\r\nVia: x"), "is not a number"),
        (CallOut::to("http://127.0.0.1/"), "is not a number"),
        (CallOut::to(format!("sips:desk@{}", carrier.address)), "needs TLS"),
        (CallOut { trunk: Some("other".into()), ..CallOut::to("200") }, "no trunk is named"),
        (CallOut { caller_id: Some("1>\r\nVia".into()), ..CallOut::to("200") }, "the caller ID"),
        (with("X-A\r\nVia"), "no name for a header"),
        (with("v"), "cannot be set"),
        (with("Content-Length"), "cannot be set"),
    ] {
        let error = server.listener.dialer().prepare(call).err().unwrap();
        assert!(matches!(&error, DialError::Invalid(text) if text.contains(cause)), "{error}");
    }
    let error = bare.listener.dialer().prepare(CallOut::to("200")).err().unwrap();
    assert_eq!(error.to_string(), "200 can only be dialled through a --trunk");
}
