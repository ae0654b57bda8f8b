//! Transfer by REFER.

use antiphon_audio::{EndCause, Line, LineEvent, SampleRate, TransferError};
use antiphon_phone::{PCMU, Phone, header, status};

use crate::agent::{Server, ending, next, play_tone};

async fn failure(line: &mut Line) -> TransferError {
    next(line, |event| if let LineEvent::TransferFailed(error) = event { Some(error) } else { None }).await
}

async fn accept_refer(phone: &mut Phone) -> String {
    let refer = phone.expect_request("REFER").await;
    phone.respond(&refer, "202 Accepted").await;
    refer
}

#[tokio::test]
async fn a_transfer_that_is_answered_ends_the_call_with_our_bye() {
    let mut server = Server::start().await;
    for mut phone in [server.phone().await, Phone::tcp(server.listener.local_addr()).await] {
        let offer = phone.sdp(PCMU);
        let (mut line, _) = server.connect(&mut phone, &offer).await;
        assert!(line.can_transfer());
        line.transfer("200");
        let refer = accept_refer(&mut phone).await;
        assert_eq!(header(&refer, "Refer-To"), "<sip:200@127.0.0.1>");
        assert!(header(&refer, "Contact").contains(&server.listener.local_addr().to_string()));
        for progress in ["100 Trying", "180 Ringing", "200 OK"] {
            assert!(line.ending.try_recv().is_err());
            assert_eq!(status(&phone.notify(&refer, progress).await), Some(200));
        }
        assert_eq!(ending(&mut line).await.cause, EndCause::Transferred);
        phone.expect_request("BYE").await;
    }
}

#[tokio::test]
async fn a_bye_in_place_of_the_last_notify_is_a_transfer_and_one_before_the_acceptance_is_not() {
    let mut server = Server::start().await;
    for (accepts, cause) in [(true, EndCause::Transferred), (false, EndCause::CallerHungUp)] {
        let (mut phone, mut line) = server.call().await;
        line.transfer("sip:desk@127.0.0.1");
        let refer = phone.expect_request("REFER").await;
        if accepts {
            phone.notify(&refer, "100 Trying").await;
        }
        phone.request("BYE", "").await;
        assert_eq!(ending(&mut line).await.cause, cause);
    }
}

#[tokio::test]
async fn s7_after_a_refusal_or_a_busy_target_the_call_goes_on_and_can_try_again() {
    let (mut phone, mut line) = Server::start().await.call().await;
    line.transfer("200\r\nVia: x");
    assert_eq!(failure(&mut line).await, TransferError::BadTarget);

    line.transfer("200");
    let first = phone.expect_request("REFER").await;
    phone.respond(&first, "603 Decline").await;
    assert_eq!(failure(&mut line).await, TransferError::Refused(603));

    line.transfer("201");
    let mut second = first.clone();
    while second == first {
        second = accept_refer(&mut phone).await;
    }
    phone.notify(&second, "486 Busy Here").await;
    assert_eq!(failure(&mut line).await, TransferError::Failed(486));
    play_tone(&line, 1, 25);
    phone.hear_tone(0).await;
}

#[tokio::test]
async fn s7_with_no_notify_the_transfer_fails_and_a_late_success_still_ends_the_call() {
    let (mut phone, mut line) = Server::start().await.call().await;
    line.transfer("200");
    let refer = accept_refer(&mut phone).await;
    assert_eq!(failure(&mut line).await, TransferError::NoAnswer);
    phone.notify(&refer, "200 OK").await;
    assert_eq!(ending(&mut line).await.cause, EndCause::Transferred);
}

#[tokio::test]
async fn s5_refer_follows_the_recorded_route() {
    let mut server = Server::start().await;
    let (_phone, mut proxy, line) = server.call_through_proxy().await;
    line.transfer("200");
    assert_eq!(header(&proxy.expect_request("REFER").await, "Route"), format!("<sip:{};lr>", proxy.address));
}

#[tokio::test]
async fn a_refer_carries_the_caller_id_and_headers_which_a_line_break_cannot_extend() {
    let (mut phone, mut line) = Server::start().await.call().await;
    line.transfer("200?Via=x");
    assert_eq!(failure(&mut line).await, TransferError::BadTarget);
    line.transfer("tel:+12025550123?X-Reason=refill%20due\r\nVia: x&P-Asserted-Identity=%2B15550100");
    let refer = phone.expect_request("REFER").await;
    let carried = "X-Reason=refill%20due%20%20Via%3A%20x&P-Asserted-Identity=%3Csip%3A+15550100%40127.0.0.1%3E";
    assert_eq!(header(&refer, "Refer-To"), format!("<sip:+12025550123@127.0.0.1;user=phone?{carried}>"));
    assert_eq!((header(&refer, "X-Reason"), refer.matches("\nVia").count()), ("refill due  Via: x", 1));
}

#[tokio::test]
async fn a_notify_that_nobody_asked_for_cannot_end_the_call() {
    let (mut phone, mut line) = Server::start().await.call().await;
    assert_eq!(status(&phone.notify("CSeq: 1 REFER", "200 OK").await), Some(481));
    phone.request_but("NOTIFY", "", "Max-F", "Event: message-summary\r\nMax-F").await;
    phone.expect(489).await;
    assert!(line.ending.try_recv().is_err());
}

#[tokio::test]
async fn a_line_says_when_it_cannot_transfer() {
    let mut server = Server::start().await;
    let mut phone = server.phone().await;
    phone.request_but("INVITE", &phone.sdp(PCMU), "Max-F", "Allow: INVITE, ACK, BYE\r\nMax-F").await;
    let without_refer = server.accept().await.answer().await.unwrap();
    let (plain, _end, _source) = antiphon_audio::line(SampleRate::NARROW, SampleRate::NARROW);
    for mut line in [without_refer, plain] {
        assert!(!line.can_transfer());
        line.transfer("200");
        assert_eq!(failure(&mut line).await, TransferError::Unsupported);
    }
}
