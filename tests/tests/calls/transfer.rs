//! The agent puts a call through by REFER, or ends it.

use antiphon_tests::harness::phone::header;
use antiphon_tests::harness::{Call, Server};
use antiphon_tests::mocks::Vendors;

use crate::desk::{ANSWER, PITCH, desk, ms, text, words, words_in};

const TARGET: &str = "sip:desk@pbx.test";
const SCRIPT: &str = r#"
transfers.desk = { to = "sip:desk@pbx.test", method = "refer" }
calls_out.came_back_within = "0s"
rules.operator = { keys = "0", keywords = ["operator"], goto = "person" }
rules.done = { keys = "9", say = "Thank you for calling us today.", hang_up = true }

[[flows.person.steps]]
say = "One moment, I will put you through."
transfer = "desk"
on.fail.say = "Nobody is free."
on.unavailable.say = "This line cannot transfer."
"#;

async fn serve() -> (Vendors, Server) {
    let (vendors, antiphon) = desk(SCRIPT).await;
    (vendors, antiphon.serve().await)
}

/// Waits for the REFER, before which all seven words of the last sentence must have been heard.
async fn referred(call: &mut Call) -> String {
    let refer = call.phone.expect_request("REFER").await;
    assert_eq!((header(&refer, "Refer-To"), words_in(&call.heard(), PITCH)), (&*format!("<{TARGET}>"), 7));
    refer
}

async fn comes_back_saying(call: &mut Call, apology: &str) {
    let said = |turn: &serde_json::Value| turn["finished"] == true && text(&turn["agent_text"]).starts_with(apology);
    call.until(|record| record["turns"].as_array().unwrap().last().is_some_and(said)).await;
    call.reply().await;
}

#[tokio::test]
async fn r5_the_zero_key_or_a_request_transfers_after_the_last_sentence() {
    let (vendors, server) = serve().await;
    vendors.update(|script| script.stt.hears = vec!["Get me the operator.".into()]);
    for by_key in [true, false] {
        let mut call = server.dial("agent").await;
        if by_key {
            call.press("0").await;
        } else {
            call.say(&words()).await;
        }
        let refer = referred(&mut call).await;
        call.accept_transfer(&refer, "200 OK").await;
        let record = call.hung_up().await;
        assert_eq!([&record["end_cause"], &record["turns"][0]["then"]], ["transferred", "transfer"]);
        assert_eq!(words_in(&call.all_heard(), PITCH), 7);
    }
}

#[tokio::test]
async fn r5_a_caller_who_talks_on_still_hears_why_and_is_put_through() {
    let (_vendors, server) = serve().await;
    let mut call = server.dial("agent").await;
    call.press("0").await;
    call.first_sound().await;
    call.say(&words()).await;
    let refer = call.phone.expect_request("REFER").await;
    call.accept_transfer(&refer, "200 OK").await;
    assert_eq!(call.hung_up().await["end_cause"], "transferred");
    assert_eq!(words_in(&call.all_heard(), PITCH), 7);
}

#[tokio::test]
async fn r5_the_last_sentence_is_played_in_full_before_our_bye() {
    let (_vendors, server) = serve().await;
    let mut call = server.dial("agent").await;
    call.press("9").await;
    assert_eq!(call.hung_up().await["end_cause"], "agent_hung_up");
    assert_eq!(words_in(&call.heard(), PITCH), 6);
}

#[tokio::test]
async fn s7_after_a_refusal_a_busy_target_or_no_notify_the_agent_says_so_and_the_call_goes_on() {
    let (_vendors, server) = serve().await;
    let fails = async |response: &str, outcome: Option<&str>| {
        let mut call = server.dial("agent").await;
        call.press("0").await;
        let refer = referred(&mut call).await;
        match outcome {
            Some(outcome) => call.accept_transfer(&refer, outcome).await,
            None => call.phone.respond(&refer, response).await,
        }
        comes_back_saying(&mut call, "Nobody is free.").await;
        assert!(call.all_heard().audible() >= ms(200) * (7 + 3) - ms(100), "{response} {outcome:?}");
        assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
        assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
    };
    tokio::join!(fails("603 Decline", None), fails("202 Accepted", Some("486 Busy Here")), fails("202 Accepted", None));
}

#[tokio::test]
async fn a_phone_that_does_not_allow_refer_takes_the_other_branch() {
    let (_vendors, server) = serve().await;
    let mut call = server.dial_from(server.phone("agent").await, &[("Allow", "INVITE, ACK, BYE, CANCEL")]).await;
    call.press("0").await;
    let turn = call.reply().await;
    assert!(text(&turn["agent_text"]).starts_with("This line cannot transfer.") && turn["then"].is_null(), "{turn:#}");
}
