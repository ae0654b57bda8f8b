//! A PBX sends our own transfer back to us.

use antiphon_tests::harness::phone::header;
use antiphon_tests::harness::{Call, Server};

use crate::bridging::{asks_for_a_person, desk_with, is_apologised_to, transfers};
use crate::said;

const MARK: &str = "X-Antiphon-Transfer";
const MESSAGE: &str = "The desk is busy. What is your message?";
const SCRIPT: &str = r#"
greeting = "Hello."
calls_out.caller_id = "+15555550177"
start.came_back = "message"
flows.message.steps = [{ ask = "The desk is busy. What is your message?", expect = "text" }]
"#;

async fn first_words(server: &Server, number: &str, headers: &[(&str, &str)]) -> (Call, String) {
    let mut phone = server.phone("agent").await;
    phone.number = number.into();
    let call = server.dial_from(phone, headers).await;
    let words = said(&call.until(|record| !said(record).is_empty()).await)[0].into();
    (call, words)
}

#[tokio::test]
async fn a_referred_caller_who_is_sent_back_is_known_by_number_and_is_not_sent_round_again() {
    let (_vendors, server, _callee) = desk_with("", SCRIPT).await;
    let mut call = asks_for_a_person(&server).await;
    call.transfer("200 OK").await;
    call.hung_up().await;
    assert_eq!(first_words(&server, "+15550101", &[]).await.1, "Hello.");
    let (mut again, words) = first_words(&server, "15550100", &[]).await;
    assert_eq!(words, MESSAGE);
    again.press("0").await;
    again.until(|record| said(record).len() == 2).await;
    let record = again.hang_up().await;
    assert!(record["came_back"] == true && transfers(&record).is_empty(), "{record:#}");
    assert_eq!(first_words(&server, "+15550100", &[]).await.1, "Hello.");
}

#[tokio::test]
async fn a_bridge_that_rings_us_is_given_up_with_or_without_our_header() {
    for keeps_headers in [true, false] {
        let (_vendors, server, callee) = desk_with("method = \"bridge\"", SCRIPT).await;
        let call = asks_for_a_person(&server).await;
        callee.responds("180 Ringing").await;
        let invite = callee.gets("INVITE").await;
        let (_looped, words) = match keeps_headers {
            true => first_words(&server, "pbx", &[(MARK, header(&invite, MARK))]).await,
            false => first_words(&server, "5555550177", &[]).await,
        };
        assert_eq!(words, MESSAGE);
        callee.gets("CANCEL").await;
        assert_eq!(transfers(&is_apologised_to(&call).await), [["bridge", "came_back"]]);
    }
}

#[tokio::test]
async fn another_agents_transfer_is_a_call_like_any_other_and_its_mark_is_passed_on() {
    let (_vendors, server, callee) = desk_with("method = \"bridge\"", SCRIPT).await;
    let (mut call, words) = first_words(&server, "+15550100", &[(MARK, "default/reception/1")]).await;
    assert_eq!(words, "Hello.");
    call.press("0").await;
    assert!(header(&callee.gets("INVITE").await, MARK).starts_with("default/reception/1, default/agent/"));
}
