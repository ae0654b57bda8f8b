//! What an INVITE says picks the agent and sets its variables.

use antiphon_tests::harness::Antiphon;
use antiphon_tests::harness::phone::{PCMU, header};
use serde_json::json;

use crate::desk::{agent, desk, vendors};

#[tokio::test]
async fn a_number_picks_its_agent_however_it_is_written_and_wherever_it_stands() {
    let vendors = vendors().await;
    let file = |name, number| agent(name, &vendors, &format!("tenant = \"{name}\"\nnumbers = [\"{number}\"]"));
    let antiphon =
        Antiphon::agent(&file("dc", "+1 202 555 0100")).and_agent("uk.toml", &file("london", "020 7946 0123"));
    let server = antiphon.serve().await;
    for (uri, to, wanted) in [
        ("sip:2025550100@a", "sip:london@a", Some("dc")),
        ("sip:0012025550100;npdi@a;user=phone", "sip:x@a", Some("dc")),
        ("tel:+44-20-7946-0123", "sip:x@a", Some("london")),
        ("sip:s@a", "sip:442079460123@a", Some("london")),
        ("sip:a", "tel:12025550100", Some("dc")),
        ("sip:+442025550100@a", "sip:5550100@a", None),
    ] {
        let mut phone = server.phone("agent").await;
        let ours = format!("sip:agent@{}", server.sip);
        let invite = phone.compose("INVITE", &phone.sdp(PCMU)).replacen(&ours, uri, 1).replacen(&ours, to, 1);
        phone.send(invite).await;
        phone.expect(if wanted.is_some() { 200 } else { 404 }).await;
        let calls = server.api.calls(&format!("sip_call_id={}", phone.call_id)).await;
        assert_eq!(calls.first().and_then(|call| call["agent"].as_str()), wanted, "{uri} {to}");
    }
}

#[tokio::test]
async fn twilios_number_picks_its_agent_as_a_trunks_does() {
    let (vendors, antiphon) = desk("").await;
    let antiphon = antiphon.and_agent("uk.toml", &agent("london", &vendors, "numbers = ['020 7946 0123']"));
    let server = antiphon.args(["--twilio-token", "sesame", "--twilio-url", "https://voice.test"]).serve().await;
    let request = server.api.client.post(server.api.url("/twilio/voice")).body("CallSid=CA1&To=%2B442079460123");
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    let signed = request.header("x-twilio-signature", "fUzR+l2KOkutNVP2suN+9WwMlHQ=");
    assert_eq!(signed.send().await.unwrap().status(), 200);
    assert_eq!(server.api.until("sip_call_id=CA1", |_| true).await["agent"], "london");
}

#[tokio::test]
async fn only_the_chosen_headers_become_variables_and_they_stay_text() {
    let (_vendors, antiphon) = desk(
        r#"greeting = "Hello {{vars.name}}, of {{vars.branch}}."
        vars = { name = "there", branch = "the main office", secret = "kept" }
        sip.headers = { name = "X-Name", branch = "X-Branch" }"#,
    )
    .await;
    let server = antiphon.serve().await;
    let headers = [("x-name", "Sam {{vars.secret}}"), ("secret", "changed")];
    let call = server.dial_from(server.phone("agent").await, &headers).await;
    let record = call.until(|record| record["turns"][0]["finished"] == true).await;
    let greeting = record["turns"][0]["agent_text"].as_str().unwrap();
    assert!(
        greeting.starts_with("Hello Sam") && greeting.ends_with("of the main office.") && !greeting.contains("kept")
    );
    assert_eq!(record["variables"], json!({"name": "Sam {{vars.secret}}"}));
}

#[tokio::test]
async fn a_header_needs_a_variable_and_a_name() {
    for (lines, cause) in [
        ("sip.headers.name = \"X-Name\"", "write name = \"\" under [vars]"),
        ("vars.name = \"\"\nsip.headers.name = \"X Name:\"", "must be the name of a header"),
        ("vars.name = \"\"\nsip.headers.name = \"authorization\"", "holds credentials"),
    ] {
        let exit = Antiphon::agent(&format!("name = \"a\"\n{lines}\n")).run("check", "").await;
        assert!(exit.code == Some(2) && exit.stderr.contains(cause), "{}", exit.stderr);
    }
}

#[tokio::test]
async fn a_call_that_finds_its_agent_full_is_redirected_to_the_fallback_number() {
    let (_vendors, antiphon) = desk("max_calls = 1\nfallback.number = \"sip:night@pbx.test\"").await;
    let server = antiphon.serve().await;
    let (_first, mut phone) = (server.dial("agent").await, server.phone("agent").await);
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    assert_eq!(header(&phone.expect(302).await, "Contact"), "<sip:night@pbx.test>");
}
