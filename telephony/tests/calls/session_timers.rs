//! Session timers (RFC 4028), at intervals of a few seconds.

use antiphon_audio::{EndCause, Line};
use antiphon_phone::{PCMU, Phone, header};
use antiphon_telephony::CallOut;

use crate::agent::{Server, ending};
use crate::carrier::Carrier;

async fn call_with(headers: &str) -> (Phone, Line, String) {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    phone.request_but("INVITE", &phone.sdp(PCMU), "Max-F", &format!("{headers}\r\nMax-F")).await;
    let line = server.accept().await.answer().await.unwrap();
    let answer = phone.expect(200).await;
    phone.ack("").await;
    (phone, line, answer)
}

/// The next request of this method that is no repeat of `earlier`.
async fn next_after(phone: &mut Phone, method: &str, earlier: &str) -> String {
    loop {
        let request = phone.expect_request(method).await;
        if request != earlier {
            return request;
        }
    }
}

#[tokio::test]
async fn s4_we_refresh_by_update_then_by_re_invite_if_that_is_refused_and_end_when_the_call_is_unknown() {
    let (mut phone, mut line, answer) = call_with("Allow: INVITE, UPDATE, BYE\r\nSession-Expires: 8").await;
    assert_eq!([header(&answer, "Session-Expires"), header(&answer, "Require")], ["8;refresher=uas", ""]);
    let first = phone.expect_request("UPDATE").await;
    assert_eq!(header(&first, "Session-Expires"), "8;refresher=uac");
    phone.respond(&first, "200 OK").await;
    let second = next_after(&mut phone, "UPDATE", &first).await;
    phone.respond(&second, "405 No").await;

    let invite = phone.expect_request("INVITE").await;
    assert_eq!(invite.split_once("\r\n\r\n").unwrap().1, answer.split_once("\r\n\r\n").unwrap().1);
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    phone.expect(491).await;
    phone.respond(&invite, "200 OK").await;
    assert_eq!(header(&phone.expect_request("ACK").await, "CSeq"), "3 ACK");
    let last = next_after(&mut phone, "INVITE", &invite).await;
    assert!(line.ending.try_recv().is_err());
    phone.respond(&last, "481 Gone").await;
    assert_eq!(ending(&mut line).await.cause, EndCause::MediaTimeout);
}

#[tokio::test]
async fn s4_a_caller_that_refreshes_outlives_the_interval_and_one_that_stops_is_hung_up_on() {
    let (mut phone, mut line, answer) = call_with("Require: timer\r\nSession-Expires: 9").await;
    assert_eq!([header(&answer, "Session-Expires"), header(&answer, "Require")], ["9;refresher=uac", "timer"]);
    for _ in 0..10 {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        phone.request_but("UPDATE", "", "Max-F", "Supported: timer\r\nSession-Expires: 9;refresher=uac\r\nMax-F").await;
        assert_eq!(header(&phone.expect(200).await, "Session-Expires"), "9;refresher=uac");
    }
    // A far end that is merely silent would be sent OPTIONS first.
    assert!(phone.expect_request("").await.starts_with("BYE"));
    assert_eq!(ending(&mut line).await.cause, EndCause::MediaTimeout);
}

#[tokio::test]
async fn s4_a_call_out_takes_a_proxys_minimum_and_refreshes_when_told_to() {
    let (server, mut carrier) = (Server::start().await, Carrier::start().await);
    let call = server.dial(CallOut::to(format!("sip:{}", carrier.address)));
    let first = carrier.serve("INVITE", "422 Too Small\r\nMin-SE: 6").await;
    assert_eq!([header(&first, "Supported"), header(&first, "Session-Expires")], ["timer", ""]);
    let second = carrier.serve("INVITE", "200 OK\r\nSession-Expires: 6;refresher=uac").await;
    assert_eq!([header(&second, "Min-SE"), header(&second, "Session-Expires")], ["6", "6;refresher=uac"]);
    let _line = call.await.unwrap().unwrap();
    assert!(header(&carrier.serve("INVITE", "200 OK").await, "To").ends_with("tag=far"));
    assert_eq!(header(&carrier.expect("ACK").await, "CSeq"), "3 ACK");
}

#[tokio::test]
async fn terms_that_cannot_be_kept_are_refused() {
    let server = Server::start().await;
    let mut phone = server.phone().await;
    for (terms, code, minimum) in [("1", 422, "90"), ("soon", 400, ""), ("99999999999999999999", 400, "")] {
        phone.request_but("INVITE", &phone.sdp(PCMU), "Max-F", &format!("Session-Expires: {terms}\r\nMax-F")).await;
        assert_eq!(header(&phone.expect(code).await, "Min-SE"), minimum);
    }
}
