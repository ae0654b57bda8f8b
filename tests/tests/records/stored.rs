//! A call's record, and the search for it.

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::mocks::{Script, Vendors};
use serde_json::{Value, json};

use crate::{MOVE, NUMBER, chat, hosted, id};

#[tokio::test]
async fn a_number_leads_to_the_call_and_each_turn_says_what_was_understood_and_done() {
    let vendors = Vendors::start(Script::default()).await;
    let office = hosted(&vendors, "");
    chat(&office, &["--from", "202-555-0177", "--var", "office=Elm Street"], MOVE).await;
    chat(&office, &["--from", NUMBER], "/press 1\n617 555 0142\n").await;
    chat(&office, &["--from", NUMBER, "--out"], "Yes\n").await;
    let server = office.serve().await;

    let found = server.api.calls("number=%2B1%20(617)%20555-0142").await;
    let [out, left, moved] = &found[..] else { panic!("{found:#?}") };
    assert_eq!(server.api.calls("number=2025550177").await, std::slice::from_ref(moved));
    assert_eq!(json!([out["direction"], out["answered_by"], out["outcome"]]), json!(["out", "person", "confirmed"]));
    assert_eq!(json!([left["outcome"], left["gave_up_at"]]), json!([null, "move.visit"]));
    assert_eq!(json!([moved["outcome"], moved["gave_up_at"]]), json!(["moved", null]));
    assert_eq!(moved["variables"], json!({"office": "Elm Street"}));
    assert_eq!(json!([moved["values"]["move.visit"]["id"], moved["values"]["move.day"]]), json!([72, "2031-06-03"]));
    assert!(moved["agent_hash"].as_str().is_some_and(|hash| hash.len() == 64));

    let [_, asking, number, _, last] = &moved["turns"].as_array().unwrap()[..] else { panic!("{moved:#}") };
    assert_eq!(json!([asking["flow"], asking["step"]]), json!(["move", "move.phone"]));
    assert_eq!(number["tools"][0]["rows"][1]["kind"], "filling");
    assert_eq!(json!([last["asked"], last["understood"]["answers"]]), json!(["move.day", {"move.day": "2031-06-03"}]));
    assert_eq!(last["tools"][0]["arguments"], json!({"visit": 71, "day": "2031-06-03"}));
    assert_eq!(last["llm_requests"], json!([]));

    let since = left["started_at"].as_str().unwrap();
    assert_eq!(server.api.calls(&format!("since={since}&direction=in")).await, std::slice::from_ref(left));
    assert_eq!(server.api.calls(&format!("until={since}")).await, std::slice::from_ref(moved));
    let one = |name: &str| json!({"name": name, "calls": 1});
    assert_eq!(
        server.api.get("/api/outcomes").await,
        json!({"calls": 3, "outcomes": [one("confirmed"), one("moved")], "without_outcome": [one("caller_hung_up")],
               "gave_up_at": [one("move.visit")], "calls_out": [one("agent_hung_up")]})
    );
}

#[tokio::test]
async fn on_request_a_turn_keeps_what_the_llm_was_sent_and_no_span_or_log_has_any_detail() {
    let (vendors, collector) = (Vendors::start(Script::default()).await, Collector::start().await);
    let office = hosted(&vendors, "prompt = 'You work for Dr. Okonkwo.'\nrecord_llm_requests = true");
    chat(&office, &[], "Why are zebras striped?\n").await;
    let sent = vendors.seen().llm_requests.last().unwrap().body.clone();
    let server = office.envs(collector.environment(Protocol::Http)).env("RUST_LOG", "antiphon=trace").serve().await;
    let asked = &server.api.calls("").await[0]["turns"][1];
    assert_eq!(asked["llm_requests"][0]["messages"], sent["messages"]);
    assert!(asked["scores"][0]["topic"].as_str().is_some_and(|topic| topic.starts_with("flows.")), "{asked:#}");

    let mut call = server.dial("dentist").await;
    call.reply().await;
    for keys in ["1", "6175550142#"] {
        call.press(keys).await;
        call.reply().await;
    }
    let record = call.hang_up().await;
    assert_eq!(record["turns"][2]["tools"][0]["rows"][0]["first_name"], "Marisol");
    let exit = server.stop().await;
    let told = format!("{:?}{}{}", collector.spans(), exit.stdout, exit.stderr);
    assert!(told.contains("execute_tool upcoming"));
    for detail in ["Marisol", "6175550142", "molar", "Okonkwo"] {
        assert!(!told.contains(detail), "{detail}: {told}");
    }
}

#[tokio::test]
async fn redaction_reaches_every_field_whether_the_number_was_said_or_keyed() {
    let vendors = Vendors::start(Script::default()).await;
    let office = hosted(&vendors, "gateway.redact_transcripts = true\nrecord_llm_requests = true");
    let flags = ["--var", "office=Marisol Quintero's dentist"];
    chat(&office, &flags, &format!("Hello, this is Marisol Quintero. Why are zebras striped?\n{MOVE}")).await;
    chat(&office, &[], "/press 1\n/press 6175550142#\nThe filling\n").await;
    let server = office.serve().await;
    let calls = server.api.calls("").await;
    let said = server.api.get(&format!("/api/calls/{}", id(&calls[1]))).await;
    assert_eq!(json!([said["redacted"], said["turns"][1]["llm_requests"]]), json!([true, ["[WITHHELD]"]]));
    assert_eq!(said["turns"][5]["tools"][0]["arguments"], json!({"visit": 71, "day": "2031-06-03"}));
    server.stop().await;
    let on_disk = String::from_utf8_lossy(&std::fs::read(office.data().join("calls.sqlite")).unwrap()).to_lowercase();
    assert!(on_disk.contains("filling"));
    for secret in ["marisol", "quintero", "5550142", "555 0142", "2410555"] {
        assert!(!on_disk.contains(secret), "{secret}: {:#}", Value::from(calls));
    }
}
