//! Session timers (RFC 4028), with intervals far shorter than a carrier's.

use antiphon_audio::EndCause;
use antiphon_phone::PCMU;

use super::script::{ECHO, Script, sdp};
use super::{answer, hear_echo};
use crate::agent::{Server, ending};

fn timer(seconds: u32, refresher: &str) -> String {
    format!("Supported: timer\nSession-Expires: {seconds};refresher={refresher}\nMin-SE: 4\n")
}

/// The script runs to its own BYE, with no BYE of ours before it.
async fn lasts(script: Script) {
    let (run, mut line) = answer(&mut Server::start().await, script.hang_up()).await;
    hear_echo(&mut line).await;
    run.passes().await;
    assert_eq!(ending(&mut line).await.cause, EndCause::CallerHungUp);
}

#[tokio::test]
async fn s4_a_call_that_the_far_end_refreshes_outlives_the_interval() {
    let (headers, offer, agreed) = (timer(9, "uac"), sdp(ECHO, PCMU), ["Session-Expires: 9;refresher=uac"]);
    let mut script = Script::new().invite(&headers, &offer, &agreed);
    for _ in 0..3 {
        script =
            script.pause(2000).offer("UPDATE", &headers, "", &agreed).pause(2000).invite(&headers, &offer, &agreed);
    }
    lasts(script).await;
}

#[tokio::test]
async fn s4_a_call_that_we_refresh_by_update_outlives_the_interval() {
    let headers = timer(6, "uas") + "Allow: INVITE, ACK, BYE, UPDATE\n";
    let mut script = Script::new().invite(&headers, &sdp(ECHO, PCMU), &["Session-Expires: 6;refresher=uas"]);
    for _ in 0..3 {
        script = script.expect("UPDATE", &["Session-Expires: 6;refresher=uac"]).reply("200 OK", &timer(6, "uac"), "");
    }
    lasts(script).await;
}

#[tokio::test]
async fn s4_a_far_end_with_no_update_is_refreshed_by_re_invite() {
    let (headers, offer) = (timer(6, "uas") + "Allow: INVITE, ACK, BYE\n", sdp(ECHO, PCMU));
    let mut script = Script::new().invite(&headers, &offer, &[]);
    for _ in 0..3 {
        script = script.expect("INVITE", &["Session-Expires: 6", "m=audio"]).reply("200 OK", &timer(6, "uac"), &offer);
        script = script.expect("ACK", &[]);
    }
    lasts(script).await;
}

#[tokio::test]
async fn s4_a_call_that_is_not_refreshed_gets_our_bye() {
    let script = Script::new().invite(&timer(4, "uac"), &sdp(ECHO, PCMU), &[]).until_bye();
    let (run, mut line) = answer(&mut Server::start().await, script).await;
    run.passes().await;
    assert_ne!(ending(&mut line).await.cause, EndCause::AgentHungUp);
}
