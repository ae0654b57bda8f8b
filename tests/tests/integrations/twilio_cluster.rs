//! Twilio behind a balancer, which sends a call's requests to any node.

use antiphon_tests::harness::phone::eventually;
use serde_json::json;

use crate::desk::{desk, text, words};
use crate::mock_twilio::{PUBLIC, Twilio};

const SCRIPT: &str = r#"
transfers.desk = "tel:+1-617-555-0199"
rules.operator = { keys = "0", goto = "person" }

[[flows.person.steps]]
say = "One moment."
transfer = "desk"
"#;

#[tokio::test]
async fn a_stream_and_a_transfers_news_reach_the_node_that_took_the_call_even_by_one_that_drains() {
    let (_vendors, antiphon) = desk(SCRIPT).await;
    let database = tokio::task::spawn_blocking(antiphon_postgres::new_database).await.unwrap();
    let antiphon = antiphon.args(["--twilio-url", PUBLIC, "--database", &database, "--headroom", "off"]);
    let ((mut twilio, owner), (_, other)) = tokio::join!(Twilio::before(antiphon.clone()), Twilio::before(antiphon));
    while other.api.get("/api/nodes").await["nodes"][1].is_null() {
        tokio::time::sleep(crate::desk::ms(100)).await;
    }
    let twiml = twilio.post(&format!("{PUBLIC}/twilio/voice"), Twilio::ringing("CA1")).await.unwrap();

    twilio.server = other.api.address;
    let stream = twilio.connect(&twiml, "CA1").await;
    other.signal("TERM").await;
    stream.say(&words());
    stream.until(|state| state.has_played(1)).await;
    stream.press("0");
    let dial = twilio.update_of("CA1").await;
    let news = json!({"CallSid": "CA1", "CallStatus": "in-progress", "DialCallStatus": "completed"});
    twilio.post(text(&dial[0]["action"]), news).await.unwrap();

    let record = owner.api.until("sip_call_id=CA1", |record| record["end_cause"].is_string()).await;
    assert_eq!(record["end_cause"], "transferred");
    eventually(|| stream.state.lock().closed).await;
    assert_eq!(other.exit().await.code, Some(0));
}
