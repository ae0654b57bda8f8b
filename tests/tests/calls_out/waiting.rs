//! Silences that are no sign of the caller having gone.

use antiphon_tests::harness::Call;
use antiphon_tests::harness::phone::PCMU;

use crate::desk::{desk, ms, words};
use crate::said;

const PROMPT: &str = "Are you still there?";
const SCRIPT: &str = r#"
start.in = "card"
flows.card.steps = [{ ask = "What is the number on the card?", expect = "digits" }, { say = "Thank you." }]
[idle]
after = "4s"
"#;

pub async fn offers(call: &mut Call, direction: &str) {
    let offer = format!("{}a={direction}\r\n", call.phone.sdp(PCMU));
    call.phone.request("INVITE", &offer).await;
    call.phone.expect(200).await;
    call.phone.ack("").await;
}

/// Over twice the idle time passes with no new turn, and the call lives.
async fn is_left_in_peace(call: &Call) {
    let before = call.until(|record| record["turns"].as_array().unwrap().iter().all(|it| it["finished"] == true)).await;
    tokio::time::sleep(ms(9_000)).await;
    let after = call.record().await;
    assert!(said(&after) == said(&before) && after["ended_at"].is_null(), "{after:#}");
}

#[tokio::test]
async fn s2_the_idle_timers_stop_on_hold_and_run_again_after_it() {
    let (_vendors, antiphon) = desk(SCRIPT).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.until(|record| !said(record).is_empty()).await;
    offers(&mut call, "sendonly").await;
    call.say(&words()).await;
    is_left_in_peace(&call).await;
    offers(&mut call, "sendrecv").await;
    let record = call.hung_up().await;
    assert!(record["end_cause"] == "idle" && said(&record)[1] == PROMPT, "{record:#}");
}

#[tokio::test]
async fn t14_a_caller_who_goes_to_find_the_card_is_waited_for() {
    let (vendors, antiphon) = desk(SCRIPT).await;
    vendors.update(|script| script.stt.hears = vec!["Hold on, let me find the card.".into(), "4 1 7 2.".into()]);
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.until(|record| !said(record).is_empty()).await;
    call.say(&words()).await;
    call.until(|record| record["turns"].to_string().contains("find the card")).await;
    is_left_in_peace(&call).await;
    call.say(&words()).await;
    call.until(|record| said(record).iter().any(|said| said.starts_with("Thank you."))).await;
}
