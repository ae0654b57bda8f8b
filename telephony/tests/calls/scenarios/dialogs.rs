//! Routes, cancels and transfers.

use antiphon_audio::{EndCause, Line, LineEvent, TransferError};
use antiphon_phone::PCMU;
use antiphon_telephony::AnswerError;

use super::script::{ECHO, Script, dead_port, sdp};
use super::{answer, hang_up, hear_echo};
use crate::agent::{Server, ending, next};

async fn failure(line: &mut Line) -> TransferError {
    next(line, |event| if let LineEvent::TransferFailed(error) = event { Some(error) } else { None }).await
}

#[tokio::test]
async fn s5_our_refer_and_bye_follow_the_recorded_route() {
    let (mut script, (port, _phone)) = (Script::new(), dead_port().await);
    // SIPp is the first of two proxies, and nothing answers at the Contact.
    script.address = format!("127.0.0.1:{port}");
    let route = format!("Record-Route: <sip:near@[local_ip]:[local_port];lr>, <sip:far@127.0.0.1:{port};lr>\n");
    let followed = [&format!("^[A-Z]+ sip:sipp@127.0.0.1:{port}"), "Route: .sip:near@.*sip:far@"];
    let script = script.invite(&route, &sdp(ECHO, PCMU), &["Record-Route: .sip:near@.*sip:far@"]);
    let script = script.expect("REFER", &followed).reply("603 Decline", "", "");
    let script = script.expect("BYE", &followed).reply("200 OK", "", "");
    let (run, mut line) = answer(&mut Server::start().await, script).await;
    hear_echo(&mut line).await;
    line.transfer("200");
    failure(&mut line).await;
    hang_up(run, line).await;
}

#[tokio::test]
async fn s6_a_cancel_ends_the_invite_also_from_behind_nat() {
    let (mut server, (port, _inside)) = (Server::start().await, dead_port().await);
    let mut behind_nat = Script::new();
    behind_nat.address = format!("127.0.0.1:{port}");
    for script in [Script::new(), behind_nat] {
        let script = script.send("INVITE", "", &sdp(ECHO, PCMU)).expect("100", &[]).send("CANCEL", "", "");
        let run = script.expect("200", &["1 CANCEL"]).expect("487", &["1 INVITE"]).send("ACK", "", "").run(&server);
        let call = server.accept().await;
        run.passes().await;
        assert!(matches!(call.answer().await, Err(AnswerError::Cancelled)));
    }
}

#[tokio::test]
async fn s6_a_cancel_that_crosses_our_200_leaves_the_call_to_be_ended_by_bye() {
    let script = Script::new().offer("INVITE", "", &sdp(ECHO, PCMU), &[]).send("CANCEL", "", "");
    let script = script.expect("200", &["1 CANCEL"]).send("ACK", "", "").hang_up();
    let (run, mut line) = answer(&mut Server::start().await, script).await;
    run.passes().await;
    assert_eq!(ending(&mut line).await.cause, EndCause::CallerHungUp);
}

#[tokio::test]
async fn s7_the_call_goes_on_after_a_refused_transfer_and_after_one_with_no_notify() {
    let mut script = Script::new().invite("", &sdp(ECHO, PCMU), &[]);
    for status in ["403 Forbidden", "202 Accepted"] {
        script = script.expect("REFER", &["Refer-To: .sip:200@"]).reply(status, "", "");
    }
    let (run, mut line) = answer(&mut Server::start().await, script.until_bye()).await;
    hear_echo(&mut line).await;
    for error in [TransferError::Refused(403), TransferError::NoAnswer] {
        line.transfer("200");
        assert_eq!(failure(&mut line).await, error);
    }
    crate::agent::hear_tone(&mut line).await;
    hang_up(run, line).await;
}
