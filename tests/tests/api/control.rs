//! Saying, adding context, transferring and hanging up, by API.

use antiphon_tests::harness::{Call, Server};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::absentee::Absentee;
use crate::desk::{PITCH, desk, ms, text, words, words_in};
use crate::{expect, expect_refusal, post};

/// A call whose greeting has been heard, and how to send it a command.
async fn greeted(server: &Server) -> (Call, impl Fn(&str, Value) -> RequestBuilder) {
    let mut call = server.dial("agent").await;
    call.reply().await;
    let id = call.record().await["id"].take();
    (call, move |command: &str, body| post(server, &format!("/api/calls/{}/{command}", text(&id)), body))
}

#[tokio::test]
async fn the_caller_hears_what_is_sent_and_the_llm_knows_that_it_was_said() {
    let (vendors, antiphon) = desk("greeting = 'Hello.'").await;
    let server = antiphon.serve().await;
    let (mut call, command) = greeted(&server).await;
    expect(202, command("say", json!({"text": "The doctor is coming."}))).await;
    assert_eq!(call.reply().await["agent_text"], "The doctor is coming.");
    assert_eq!(words_in(&call.all_heard(), PITCH), 5);
    call.exchange(&words()).await;
    assert!(vendors.seen().llm_requests.last().unwrap().body.to_string().contains("The doctor is coming."));
}

#[tokio::test]
async fn words_can_cut_in_on_the_agent() {
    let (vendors, antiphon) = desk("greeting = 'Hello.'").await;
    vendors.update(|script| script.llm.replies = vec!["We are open all day long. ".repeat(15)]);
    let server = antiphon.serve().await;
    let (mut call, command) = greeted(&server).await;
    call.say(&words()).await;
    call.hears(ms(400)).await;
    expect(202, command("say", json!({"text": "One moment.", "interrupt": true}))).await;
    let record = call.until(|call| call["turns"][2]["finished"] == true).await;
    assert!(
        record["turns"][1]["interrupted"] == true && record["turns"][2]["agent_text"] == "One moment.",
        "{record:#}"
    );
}

#[tokio::test]
async fn context_reaches_the_llm_on_that_call_and_on_no_other() {
    const FACT: &str = "The order shipped on Tuesday. {{caller}} ${HOME}";
    let (vendors, antiphon) = desk("greeting = 'Hello.'\nprompt = 'Be brief.'").await;
    let server = antiphon.serve().await;
    let ((mut told, command), (mut other, _)) = (greeted(&server).await, greeted(&server).await);
    expect(202, command("context", json!({"text": FACT}))).await;
    for (call, knows) in [(&mut told, true), (&mut other, false)] {
        call.exchange(&words()).await;
        let request = vendors.seen().llm_requests.pop().unwrap();
        assert_eq!(request.messages().iter().any(|&(role, said)| role == "system" && said.contains(FACT)), knows);
    }
}

#[tokio::test]
async fn a_call_is_transferred_to_a_target_of_its_agents_and_to_no_other() {
    let (staff, stranger) = (Absentee::responding("486 Busy Here").await, Absentee::responding("486 Busy Here").await);
    let (_vendors, antiphon) = desk(&format!("greeting = 'Hello.'\ntransfers.desk = '{}'", staff.uri)).await;
    let server = antiphon.serve().await;
    let (mut call, command) = greeted(&server).await;
    for target in [&stranger.uri, "nobody"] {
        expect_refusal(403, "[transfers]", command("transfer", json!({"target": target}))).await;
    }
    expect(202, command("transfer", json!({"target": "desk"}))).await;
    assert_eq!(call.transfer("200 OK").await, staff.uri);
    assert_eq!(call.hung_up().await["end_cause"], "transferred");
    assert!(stranger.calls("").is_empty());
}

#[tokio::test]
async fn a_call_is_hung_up_at_once_or_after_last_words_and_then_takes_no_command() {
    let (_vendors, antiphon) = desk("greeting = 'Hello.'").await;
    let server = antiphon.serve().await;
    for (body, heard) in [(json!({}), 1), (json!({"say": "Goodbye for now."}), 4)] {
        let (mut call, command) = greeted(&server).await;
        expect_refusal(400, "no words", command("say", json!({"text": " "}))).await;
        expect_refusal(400, "keys may be", command("keys", json!({"keys": "one"}))).await;
        expect(202, command("hangup", body)).await;
        assert_eq!(call.hung_up().await["end_cause"], "agent_hung_up");
        assert_eq!(words_in(&call.all_heard(), PITCH), heard);
        expect_refusal(409, "has ended", command("say", json!({"text": "Wait."}))).await;
        expect_refusal(409, "has ended", command("hangup", json!({}))).await;
    }
    expect_refusal(404, "no call has this id", post(&server, "/api/calls/none/hangup", json!({}))).await;
}
