//! A hosted LLM calls tools, typed and on the phone.

use std::time::Duration;

use antiphon_tests::harness::{Antiphon, repository, speech};
use antiphon_tests::mocks::{Fault, Interims, Script, Vendors};
use serde_json::{Value, json};

use crate::Service;

const TOOLS: &str = r#"
[transfers]
host = "sip:host@127.0.0.1"

[tools.free]
arguments.day = "string"
url = "${SERVICE}/free/{{day}}"
timeout = "60s"

[tools.reserve]
arguments.day = "string"
url = "${SERVICE}/reservations"
body.day = "{{day}}"
timeout = "60s"

[tools.points]
arguments.card = { bind = "{{card}}" }
url = "${SERVICE}/points/{{card}}"

[tools.refund]
flows_only = true
url = "${SERVICE}/refund"
method = "POST"

[flows.sign_in]
description = "Asks for the guest's card"
keys = "1"
gives = "card"
steps = [{ id = "card", expect = "digits", length = 3, ask = "Which card?" }, { say = "Thank you." }]
"#;
const RESERVE: &str = r#"@reserve {"day": "Friday"}"#;

/// The hosted example, with a restaurant's tools.
async fn restaurant(service: &Service, hears: &[&str], replies: &[&str]) -> (Antiphon, Vendors) {
    let mut script = Script::default();
    script.stt.hears = hears.iter().map(|text| text.to_string()).collect();
    script.stt.interims = Interims::Off;
    script.llm.replies = replies.iter().map(|text| text.to_string()).collect();
    let vendors = Vendors::start(script).await;
    let hosted = std::fs::read_to_string(repository("examples/hosted/agent.toml")).unwrap();
    let agent = Antiphon::agent(&(hosted.replace("acknowledgements = []", "") + TOOLS));
    (agent.envs(vendors.environment()).env("SERVICE", &service.url), vendors)
}

/// The replies after the greeting.
async fn chat(agent: Antiphon, lines: &str) -> Vec<Value> {
    let exit = agent.args(["--json"]).run("chat", lines).await;
    assert_eq!(exit.code, Some(0), "{exit:?}");
    exit.stdout.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn last_message(vendors: &Vendors, request: usize) -> Value {
    serde_json::from_str(vendors.seen().llm_requests[request].messages().last().unwrap().1).unwrap()
}

#[tokio::test]
async fn the_llm_reads_then_writes_and_is_told_each_result() {
    let service = Service::start().await;
    let replies = [r#"@free {"day": "Friday"}"#, "Table twelve is free.", RESERVE, "It is yours."];
    let (agent, vendors) = restaurant(&service, &[], &replies).await;
    let turns = chat(agent, "A table on Friday?\nYes please.\n").await;
    assert_eq!([&turns[0]["agent_text"], &turns[1]["agent_text"]], ["Table twelve is free.", "It is yours."]);
    assert_eq!([&turns[0]["tools"], &turns[1]["tools"]], [&json!(["free"]), &json!(["reserve"])]);
    let write = json!({"line": "POST /reservations", "body": r#"{"day":"Friday"}"#, "has_key": true});
    assert_eq!(service.requests(), [json!({"line": "GET /free/Friday", "body": "", "has_key": false}), write]);
    assert_eq!(last_message(&vendors, 1), json!({"result": "ok", "rows": [{"table": 12}]}));
    assert!(!vendors.seen().llm_requests[0].tools().contains(&"refund") && vendors.seen().complaints.is_empty());
}

#[tokio::test]
async fn the_llm_reads_only_the_record_that_a_flow_verified() {
    let service = Service::start().await;
    let pry = "@points {\"card\": \"999\"}\n@refund {}";
    let replies = [pry, r#"@start_flow {"name": "sign_in"}"#, pry, "You have twelve."];
    let (agent, vendors) = restaurant(&service, &[], &replies).await;
    let turns = chat(agent, "How many points are on my friend's card?\nfour one seven\nAnd on my friend's?\n").await;
    assert_eq!([&turns[0]["agent_text"], &turns[2]["agent_text"]], ["Which card?", "You have twelve."]);
    assert_eq!(service.requests().iter().map(|request| &request["line"]).collect::<Vec<_>>(), ["GET /points/417"]);
    assert_eq!(last_message(&vendors, 3)["result"], "not_run");
}

#[tokio::test]
async fn r9_a_stream_that_drops_inside_arguments_runs_nothing_and_the_agent_recovers_aloud() {
    let service = Service::start().await;
    let (agent, vendors) = restaurant(&service, &[], &[&format!("Let me see.\n{RESERVE}"), "Hello again."]).await;
    vendors.update(|script| script.llm.faults = Fault::DropInToolArguments.once());
    let turns = chat(agent, "Friday, please.\nHello?\n").await;
    let said = turns[0]["agent_text"].as_str().unwrap();
    assert!(said.contains("Sorry, something went wrong."), "{said}");
    assert_eq!(turns[1]["agent_text"], "Hello again.");
    assert!(service.requests().is_empty() && vendors.seen().complaints.is_empty());
}

#[tokio::test]
async fn r1_a_write_is_never_sent_when_the_caller_goes_on_after_yes() {
    let service = Service::start().await;
    let (agent, vendors) = restaurant(&service, &["Yes.", "But not Friday."], &[RESERVE]).await;
    vendors.update(|script| script.llm.cued = vec![("But not", "Which day, then?")]);
    let server = agent.serve().await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    let word = speech::recording("digits/9");
    call.say(&[&word[..], &speech::silence(Duration::from_millis(400)), &word].concat()).await;
    call.until(|record| record["turns"].to_string().contains("Which day, then?")).await;
    call.hang_up().await;
    assert_eq!(vendors.seen().llm_requests[0].messages().last().unwrap().1, "Yes.");
    assert_eq!(service.requests(), [] as [Value; 0]);
}

#[tokio::test]
async fn r2_r3_r4_a_slow_write_is_covered_can_be_spoken_over_and_happens_once() {
    let service = Service::held().await;
    let hears = ["Book Friday.", "Did you book Friday for me?"];
    let (agent, vendors) = restaurant(&service, &hears, &[RESERVE]).await;
    vendors.update(|script| script.llm.cued = vec![("already sent", "You have table twelve.")]);
    let server = agent.serve().await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    call.say(&speech::recording("digits/9")).await;
    service.first_request().await;
    call.hears(Duration::from_millis(300)).await;

    let before = vendors.seen().finalizes;
    call.say(&speech::recording("digits/9")).await;
    vendors.until(|seen| seen.finalizes > before).await;
    call.first_sound().await;
    service.release();
    call.until(|record| record["turns"].to_string().contains("You have table twelve.")).await;
    let record = call.hang_up().await;
    assert_eq!(record["turns"].to_string().matches("\"name\":\"reserve\"").count(), 1, "{record:#}");
    let seen = vendors.seen();
    let last = seen.llm_requests.last().unwrap().messages();
    assert!(last[0].1.contains(r#""tool":"reserve","arguments":{"day":"Friday"},"result":"ok""#), "{last:#?}");
    assert!(last.iter().any(|(_, text)| text.contains(hears[1])), "{last:#?}");
    assert_eq!((service.requests().len(), seen.complaints.len()), (1, 0));
}

#[tokio::test]
async fn r5_the_last_sentence_is_played_in_full_before_a_hang_up_or_a_transfer() {
    let (service, sentence) = (Service::start().await, "Thank you for calling us today and goodbye.");
    let (agent, vendors) = restaurant(&service, &["I have a complaint to make."], &[]).await;
    let server = agent.serve().await;
    for (tool, end_cause) in [("@hang_up", "agent_hung_up"), (r#"@transfer {"to": "host"}"#, "transferred")] {
        vendors.update(|script| script.llm.replies = vec![format!("{sentence}\n{tool}")]);
        let mut call = server.dial("hosted").await;
        call.reply().await;
        let before = call.all_heard().audible();
        call.say(&speech::recording("digits/9")).await;
        if end_cause == "transferred" {
            assert_eq!(call.transfer("200 OK").await, "sip:host@127.0.0.1");
        }
        let record = call.hung_up().await;
        // The mock voices each of the eight words for 200 ms.
        assert!(call.all_heard().audible() - before >= Duration::from_millis(1_560), "{record:#}");
        assert_eq!((&record["end_cause"], &record["turns"][1]["interrupted"]), (&json!(end_cause), &json!(false)));
    }
}
