//! Calls by Twilio Media Streams.

use std::sync::atomic::Ordering;

use antiphon_tests::harness::Server;
use antiphon_tests::mocks::Vendors;
use serde_json::{Value, json};

use crate::desk::{ANSWER, PITCH, QUESTION, counted, desk, text, words, words_in};
use crate::mock_twilio::{CALLER, PUBLIC, Twilio};

const SCRIPT: &str = r#"
numbers = ["+1 617 555 0100"]
vars.branch = "main"
transfers.desk = "tel:+1-617-555-0199;ext=12"
rules.operator = { keys = "0", goto = "person" }
rules.done = { keys = "9", say = "Thank you for calling us today.", hang_up = true }
rules.branch = { keys = "5", say = "This is the {{vars.branch}} branch." }

[[flows.person.steps]]
say = "One moment, I will put you through."
transfer = "desk"
on.fail.say = "Nobody is free."
"#;

async fn serve(more: &str) -> (Vendors, Twilio, Server) {
    let (vendors, antiphon) = desk(&format!("{more}\n{SCRIPT}")).await;
    let arguments = ["--twilio-url", PUBLIC, "--token", "a-token-that-twilio-lacks"];
    let (twilio, server) = Twilio::before(antiphon.args(arguments)).await;
    (vendors, twilio, server)
}

async fn ended(server: &Server, call: &str) -> Value {
    server.api.until(&format!("sip_call_id={call}"), |record| record["end_cause"].is_string()).await
}

async fn has_said(server: &Server, call: &str, words: &str) {
    let said = |turn: &Value| turn["finished"] == true && text(&turn["agent_text"]).starts_with(words);
    let last_said = |record: &Value| record["turns"].as_array().unwrap().last().is_some_and(said);
    server.api.until(&format!("sip_call_id={call}"), last_said).await;
}

#[tokio::test]
async fn a_caller_is_greeted_heard_and_answered_whatever_else_comes_down_the_stream() {
    let (_vendors, mut twilio, server) = serve("greeting = \"Hello there.\"").await;
    let stream = twilio.call("/twilio/voice?branch=north+%26+east&key=sesame", "CA1").await;
    stream.until(|state| state.has_played(1)).await;
    for wrong in ["", "[]", r#"{"event": "media", "media": {"payload": "%"}}"#, r#"{"event": "dtmf"}"#] {
        stream.send_text(wrong);
    }
    stream.send("news", json!({"of": "tomorrow"}));
    stream.say(&words());
    has_said(&server, "CA1", ANSWER).await;
    assert_eq!(words_in(&stream.played(), PITCH), 2 + 6);
    stream.press("5");
    has_said(&server, "CA1", "This is the north & east branch.").await;
    stream.stop().await;

    let record = ended(&server, "CA1").await;
    let facts = ["transport", "from", "to", "end_cause"].map(|key| &record[key]);
    assert_eq!(facts, ["twilio", CALLER, "+16175550100", "caller_hung_up"]);
    assert_eq!(record["variables"], json!({"branch": "north & east"}));
    assert_eq!([&record["turns"][1]["caller_text"], &record["turns"][2]["keys"]], [QUESTION, "5"]);
    assert!(record["turns"][1]["latency_ms"].is_number() && record["media"]["packets_dropped"] == 4, "{record:#}");
}

#[tokio::test]
async fn talking_over_the_agent_clears_what_twilio_has_not_played() {
    let (vendors, mut twilio, server) = serve("").await;
    vendors.update(|script| script.llm.replies = vec!["On and on. ".repeat(30)]);
    let stream = twilio.call("/twilio/voice/agent", "CA2").await;
    stream.say(&words());
    stream.until(|state| state.played.len() > 8_000).await;
    vendors.update(|script| script.llm.replies = vec!["Yes.".into()]);
    stream.state.lock().stalled = true;
    stream.until(|state| state.queued() > 10).await;
    stream.say(&words());
    stream.until(|state| state.clears == 1).await;
    stream.state.lock().played.clear();
    stream.state.lock().stalled = false;
    has_said(&server, "CA2", "Yes.").await;
    stream.until(|state| state.has_played(1)).await;
    assert_eq!(words_in(&stream.played(), PITCH), 1);
    drop(stream);
    let record = ended(&server, "CA2").await;
    assert_eq!([&record["turns"][0]["interrupted"], &record["end_cause"]], [&json!(true), &json!("transport_failed")]);
}

#[tokio::test]
async fn the_agent_hangs_up_only_when_its_goodbye_has_been_played() {
    let (_vendors, mut twilio, server) = serve("").await;
    let stream = twilio.call("/twilio/voice", "CA3").await;
    stream.state.lock().stalled = true;
    stream.press("9");
    stream.until(|state| state.marks_sent == 1).await;
    stream.state.lock().stalled = false;
    stream.until(|state| state.closed).await;
    assert_eq!(words_in(&stream.played(), PITCH), 6);
    assert_eq!(ended(&server, "CA3").await["end_cause"], "agent_hung_up");
}

#[tokio::test]
async fn a_transfer_that_is_refused_or_unanswered_comes_back_and_one_that_is_answered_ends_the_call() {
    let (_vendors, mut twilio, server) = serve("").await;
    let stream = twilio.call("/twilio/voice", "CA4").await;
    stream.press("0");
    let dial = twilio.update_of("CA4").await;
    assert_eq!(words_in(&stream.played(), PITCH), 7);
    assert_eq!([&dial[0]["verb"], &dial[1]["text"], &dial[1]["sendDigits"]], ["Dial", "+16175550199", "ww12"]);
    stream.stop().await;
    let missed = json!({"CallSid": "CA4", "CallStatus": "in-progress", "DialCallStatus": "no-answer"});
    let back = twilio.post(text(&dial[0]["action"]), missed).await.unwrap();
    let stream = twilio.connect(&back, "CA4").await;
    has_said(&server, "CA4", "Nobody is free.").await;
    stream.say(&words());
    has_said(&server, "CA4", ANSWER).await;
    stream.stop().await;

    twilio.status.store(400, Ordering::Relaxed);
    let stream = twilio.call("/twilio/voice", "CA5").await;
    stream.press("0");
    twilio.update_of("CA5").await;
    has_said(&server, "CA5", "Nobody is free.").await;

    twilio.status.store(200, Ordering::Relaxed);
    let stream = twilio.call("/twilio/voice", "CA6").await;
    stream.press("0");
    let dial = twilio.update_of("CA6").await;
    stream.stop().await;
    twilio
        .post(text(&dial[1]["statusCallback"]), json!({"CallSid": "CA7", "CallStatus": "in-progress"}))
        .await
        .unwrap();
    assert_eq!(ended(&server, "CA6").await["end_cause"], "transferred");
    let over = json!({"CallSid": "CA6", "CallStatus": "in-progress", "DialCallStatus": "completed"});
    assert_eq!(twilio.post(text(&dial[0]["action"]), over).await.unwrap()[0]["verb"], "Hangup");
    assert!(twilio.has_no_update());
    assert!(server.stderr().contains("400 Bad Request (its error 21220)") && !server.stderr().contains(twilio.token));
}

#[tokio::test]
async fn a_full_agent_sends_the_call_to_its_fallback_number_or_is_busy() {
    let fallback = "fallback.number = \"sip:night@pbx.test?x-a=1&x-b=2\"";
    let outcomes = [(fallback, json!(["Dial", "sip:night@pbx.test?x-a=1&x-b=2"])), ("", json!(["Reject", null]))];
    for (setting, outcome) in outcomes {
        let (_vendors, mut twilio, _server) = serve(&format!("max_calls = 1\n{setting}")).await;
        let _first = twilio.call("/twilio/voice", "CA1").await;
        let twiml = twilio.post(&format!("{PUBLIC}/twilio/voice"), Twilio::ringing("CA2")).await.unwrap();
        assert_eq!(json!([twiml[0]["verb"], twiml[1]["text"]]), outcome);
        let own = twilio.stream("wss://voice.test/edge/twilio/stream/agent", "CA3", json!({})).await.unwrap();
        own.until(|state| state.closed).await;
    }
}

#[tokio::test]
async fn nothing_is_spent_on_a_request_that_twilio_did_not_sign_and_a_streams_url_works_once() {
    let (_vendors, mut twilio, server) = serve("").await;
    let (url, form) = (format!("{PUBLIC}/twilio/voice"), Twilio::ringing("CA1"));
    let signature = twilio.sign(&url, &form).await;
    let own_address = twilio.sign(&server.api.url("/twilio/voice"), &form).await;
    for (url, form, signature) in [
        (&*url, &form, ""),
        (&url, &form, "not base64"),
        (&url, &form, &own_address),
        (&url, &Twilio::ringing("CA2"), &signature),
        (&format!("{url}?branch=other"), &form, &signature),
    ] {
        assert_eq!(twilio.post_signed(url, form, signature).await, Err(403));
    }
    assert_eq!(twilio.post(&format!("{url}/nobody"), form.clone()).await, Err(404));
    assert_eq!((server.api.calls("").await.len(), counted(&server, "calls_refused").await), (0, 6.0));

    let twiml = twilio.post("https://voice.test:443/edge/twilio/voice", form).await.unwrap();
    let url = text(&twiml[1]["url"]);
    assert!(url.starts_with("wss://voice.test/edge/twilio/"), "{url}");
    let token = std::mem::replace(&mut twilio.token, "another account's token");
    assert_eq!(twilio.stream(url, "CA1", json!({})).await.err(), Some(403));
    twilio.token = token;
    twilio.stream(url, "CA9", json!({})).await.unwrap().until(|state| state.closed).await;
    let stream = twilio.stream(&format!("{url}/"), "CA1", json!({})).await.unwrap();
    stream.press("5");
    has_said(&server, "CA1", "This is the main branch.").await;
    assert_eq!(twilio.stream(url, "CA1", json!({})).await.err(), Some(404));
}

#[tokio::test]
async fn a_users_own_twiml_connects_through_a_proxy_and_its_parameters_are_variables() {
    let (_vendors, antiphon) = desk(SCRIPT).await;
    let (mut twilio, server) = Twilio::before(antiphon).await;
    let (url, parameters) = ("wss://tunnel.test/twilio/stream/agent", json!({"branch": "south", "From": CALLER}));
    assert_eq!(twilio.stream(url, "CA1", parameters.clone()).await.err(), Some(403));
    twilio.headers = vec![("x-forwarded-proto", "https"), ("x-forwarded-host", "tunnel.test")];
    let stream = twilio.stream(url, "CA1", parameters).await.unwrap();
    stream.press("5");
    has_said(&server, "CA1", "This is the south branch.").await;
    stream.stop().await;
    assert_eq!(ended(&server, "CA1").await["from"], CALLER);
}
