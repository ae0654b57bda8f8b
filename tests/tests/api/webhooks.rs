//! Webhooks: their signatures, their retries, and what outlives the process. The caller is fictional.

use antiphon_tests::harness::Antiphon;
use antiphon_tests::harness::phone::eventually;
use serde_json::Value;

use crate::MESSAGE_FLOW;
use crate::description::assert_fits;
use crate::desk::{ANSWER, QUESTION, agent, counted, desk, gauge_reaches, text, vendors, words};
use crate::receiver::{Attempt, OTHER_SECRET, Receiver, SECRET, verified};

const EVENTS: [&str; 4] = ["call.started", "call.turn", "message.taken", "call.ended"];

#[tokio::test]
async fn a_call_sends_its_start_its_turns_its_message_and_its_whole_record_each_signed_and_once() {
    let receiver = Receiver::answering(Some(200)).await;
    let (_vendors, antiphon) = desk(&format!("{MESSAGE_FLOW}{}", receiver.table())).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    let started = receiver.accepted("call.started").await;
    let turn = call.exchange(&words()).await;
    let told = receiver.accepted("call.turn").await;
    assert_eq!((&told["call_id"], &told["turn"], text(&turn["caller_text"])), (&started["id"], &turn, QUESTION));
    call.press("7").await;
    call.reply().await;
    assert_eq!(receiver.accepted("message.taken").await, server.api.get("/api/messages").await["messages"][0]);
    let record = call.hang_up().await;
    assert_eq!(receiver.accepted("call.ended").await, record);

    let description = server.api.get("/api/openapi.json").await;
    server.stop().await;
    let attempts = receiver.attempts();
    attempts.iter().for_each(|attempt| assert_fits(&description, "WebhookBody", &attempt.json()));
    let of_type = |event| attempts.iter().filter(|attempt| attempt.json()["type"] == event).count();
    assert_eq!(EVENTS.map(of_type), [1, 2, 1, 1]);
    assert_eq!(attempts.iter().map(Attempt::id).collect::<std::collections::BTreeSet<_>>().len(), 5);
    assert_eq!((verified(&attempts, SECRET).await, verified(&attempts, OTHER_SECRET).await), (5, 0));
}

#[tokio::test]
async fn a_receiver_gets_only_its_own_agents_listed_events_signed_with_both_its_secrets() {
    let (vendors, receiver) = (vendors().await, Receiver::answering(Some(200)).await);
    let table = receiver.table().replace(&format!("'{SECRET}'"), &format!("['{SECRET}', '{OTHER_SECRET}']"));
    let antiphon = Antiphon::agent(&agent("north", &vendors, &format!("{table}events = ['call.ended']")));
    let server = antiphon.and_agent("south.toml", &agent("south", &vendors, "")).serve().await;
    for name in ["south", "north"] {
        server.dial(name).await.hang_up().await;
    }
    assert_eq!(receiver.accepted("call.ended").await["agent"], "north");
    server.stop().await;
    let attempts = receiver.attempts();
    assert_eq!((attempts.len(), verified(&attempts, SECRET).await, verified(&attempts, OTHER_SECRET).await), (1, 1, 1));
}

#[tokio::test]
async fn an_event_is_tried_again_with_the_same_id_and_body_until_it_is_taken() {
    let receiver = Receiver::answering(Some(500)).await;
    let (_vendors, antiphon) = desk(&receiver.table()).await;
    let server = antiphon.serve().await;
    server.dial("agent").await.hang_up().await;
    let failed = [receiver.until(2, "call.started", Some(500)).await, receiver.until(2, "call.ended", Some(500)).await];
    receiver.answer_with(200);
    for failed in failed {
        let taken = receiver.until(1, text(&failed[0].json()["type"]), Some(200)).await.remove(0);
        assert!(failed.iter().all(|attempt| attempt.id() == taken.id() && attempt.body == taken.body));
        assert_ne!(failed[0].headers["webhook-timestamp"], taken.headers["webhook-timestamp"]);
    }
    gauge_reaches(&server, "webhooks_total", r#"result="delivered""#, 2.0).await;
    let attempts = receiver.attempts();
    assert_eq!(verified(&attempts, SECRET).await, attempts.len());
    let log = server.stop().await.stderr;
    assert!(log.contains("is failing: it answered 500") && !log.contains("t0ken"), "{log}");
}

#[tokio::test]
async fn an_event_that_is_answered_with_410_is_dropped() {
    let receiver = Receiver::answering(Some(410)).await;
    let (_vendors, antiphon) = desk(&receiver.table()).await;
    let server = antiphon.serve().await;
    server.dial("agent").await.hang_up().await;
    gauge_reaches(&server, "webhooks_total", r#"result="dropped""#, 2.0).await;
    assert_eq!((counted(&server, "webhooks").await, receiver.attempts().len()), (2.0, 2));
}

#[tokio::test]
async fn a_receiver_that_hangs_holds_up_neither_the_call_nor_another_receiver() {
    let (hanging, sound) = (Receiver::answering(None).await, Receiver::answering(Some(200)).await);
    let (_vendors, antiphon) = desk(&(hanging.table() + &sound.table())).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
    assert_eq!(call.hang_up().await, sound.accepted("call.ended").await);
    hanging.until(1, "call.ended", None).await;
    assert_eq!(server.stop().await.code, Some(0));
}

#[tokio::test]
async fn after_a_kill_the_message_and_the_end_of_every_call_still_arrive() {
    let receiver = Receiver::answering(Some(503)).await;
    let (_vendors, antiphon) = desk(&format!("{MESSAGE_FLOW}{}", receiver.table())).await;
    let server = antiphon.serve().await;
    let (mut cut_off, over) = (server.dial("agent").await, server.dial("agent").await.hang_up().await);
    let refused = receiver.until(1, "call.ended", Some(503)).await.remove(0);
    cut_off.press("7").await;
    cut_off.first_sound().await;
    let lost = cut_off.record().await;
    server.signal("KILL").await;
    server.exit().await;

    receiver.answer_with(200);
    let _server = antiphon.serve().await;
    let message = receiver.accepted("message.taken").await;
    assert_eq!((&message["call_id"], text(&message["text"])), (&lost["id"], "Please ring me."));
    let ends = receiver.until(2, "call.ended", Some(200)).await;
    let end_of = |call: &Value| ends.iter().find(|end| end.json()["data"]["id"] == call["id"]).unwrap();
    assert_eq!((end_of(&over).id(), &end_of(&over).body), (refused.id(), &refused.body));
    assert_eq!(end_of(&lost).json()["data"]["end_cause"], "server_lost");
}

#[tokio::test]
async fn a_call_that_the_server_ends_as_it_stops_is_reported() {
    let receiver = Receiver::answering(Some(200)).await;
    let (_vendors, antiphon) = desk(&receiver.table()).await;
    let server = antiphon.serve().await;
    let _call = server.dial("agent").await;
    server.stop().await;
    // On a loaded machine it may be left to the next run.
    let _server = antiphon.serve().await;
    assert_eq!(receiver.accepted("call.ended").await["end_cause"], "server_stopped");
}

#[tokio::test]
async fn turns_and_records_are_redacted_if_stored_records_are() {
    let receiver = Receiver::answering(Some(200)).await;
    let (vendors, antiphon) = desk(&format!("gateway.redact_transcripts = true\n{}", receiver.table())).await;
    vendors.update(|script| script.stt.hears = vec!["This is Marisol Quintero.".into()]);
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    assert_eq!(receiver.accepted("call.turn").await["turn"]["caller_text"], "This is [NAME_1] [NAME_2].");
    assert_eq!(call.hang_up().await, receiver.accepted("call.ended").await);
    eventually(|| receiver.attempts().len() == 3).await;
    assert!(receiver.attempts().iter().all(|attempt| !attempt.body.contains("Marisol")));
}
