//! What calls and records go through when a node or the database goes away.

use std::time::Duration;

use antiphon_postgres::{PostgresServer, Relay};
use antiphon_tests::harness::Server;
use serde_json::Value;
use tokio::task::block_in_place;

use super::any_node::{Events, control};
use super::dispatcher::Dispatcher;
use super::{Pair, database, lists, talks, until};
use crate::desk::{ANSWER, QUESTION, text, words};

const OUTAGE: Duration = Duration::from_secs(30);

fn questions_in(record: &Value) -> usize {
    record["turns"].as_array().unwrap().iter().filter(|turn| turn["caller_text"] == QUESTION).count()
}

async fn has_no_live_call(server: &Server) {
    until(async || server.api.calls("live=true").await.is_empty()).await;
}

#[tokio::test]
async fn draining_a_node_loses_no_call_and_it_is_put_back_when_it_returns() {
    let pair = Pair::on(&database().await, "").await;
    let dispatcher = Dispatcher::before(&pair).await;
    let Pair { a, b, launch_b, _vendors } = pair;
    let [on_a, on_b] = dispatcher.dial_both(&a).await;
    let (mut calls, sip_b) = (vec![on_a, on_b], b.sip);

    b.signal("TERM").await;
    until(async || b.api.request("/readyz").send().await.unwrap().status() == 503).await;
    // These come before Kamailio can know, or soon after.
    for _ in 0..2 {
        let call = dispatcher.dial(&a).await;
        assert_eq!(call.record().await["node"], "a");
        calls.push(call);
    }
    dispatcher.has(sip_b, "out").await;
    until(async || lists(&a, &["a", "b"]).await[1]["state"] == "draining").await;
    for call in &mut calls {
        assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
        let record = call.hang_up().await;
        assert_eq!((text(&record["end_cause"]), questions_in(&record)), ("caller_hung_up", 1));
    }
    assert_eq!(b.exit().await.code, Some(0));
    lists(&a, &["a"]).await;
    assert!(!a.stderr().contains("stopped its heartbeat"), "it left the roll by itself");

    let _b = launch_b.serve().await;
    dispatcher.has(sip_b, "in").await;
    let [_, mut on_b] = dispatcher.dial_both(&a).await;
    talks(&mut on_b).await;
}

#[tokio::test]
async fn after_a_kill_new_calls_succeed_the_others_go_on_and_the_lost_ones_are_ended_once() {
    let pair = Pair::on(&database().await, "").await;
    let (dispatcher, Pair { a, b, .. }) = (Dispatcher::before(&pair).await, &pair);
    let [mut on_a, mut on_b] = dispatcher.dial_both(a).await;
    on_b.exchange(&words()).await;
    let id = on_b.record().await["id"].clone();
    until(async || a.api.calls("live=true").await.iter().any(|call| call["id"] == id && questions_in(call) == 1)).await;
    let mut events = Events::of(a).await;

    b.signal("KILL").await;
    dispatcher.has(b.sip, "out").await;
    let mut new = dispatcher.dial(a).await;
    tokio::join!(talks(&mut new), talks(&mut on_a));

    let lost = on_b.until(|record| record["end_cause"].is_string()).await;
    assert_eq!((text(&lost["end_cause"]), text(&lost["node"]), questions_in(&lost)), ("server_lost", "b", 1));
    lists(a, &["a"]).await;
    assert_eq!(control(a, text(&id), "hangup", "{}").await.0, 409);
    for call in [&mut new, &mut on_a] {
        assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
    }
    let last = on_a.record().await["id"].clone();
    let seen = events.until(|event| event["type"] == "ended" && event["call"]["id"] == last).await;
    assert_eq!(seen.iter().filter(|event| event["type"] == "ended" && event["call"]["id"] == id).count(), 1);
}

#[tokio::test]
async fn calls_that_come_just_as_a_node_dies_go_to_the_other() {
    let pair = Pair::on(&database().await, "").await;
    let dispatcher = Dispatcher::before(&pair).await;
    pair.b.signal("KILL").await;
    let (one, other) = tokio::join!(dispatcher.dial(&pair.a), dispatcher.dial(&pair.a));
    assert_eq!([&one.record().await["node"], &other.record().await["node"]], ["a", "a"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_postgres_stopped_for_30_s_no_call_and_no_record_is_lost() {
    let mut postgres = block_in_place(PostgresServer::start);
    let pair = Pair::on(&postgres.url(), "").await;
    let (dispatcher, Pair { a, b, .. }) = (Dispatcher::before(&pair).await, &pair);
    let mut lasting = dispatcher.dial_both(a).await;
    let far = lasting[1].record().await["id"].clone();

    block_in_place(|| postgres.stop());
    let outage = tokio::time::sleep(OUTAGE);
    let mut brief = [dispatcher.dial(a).await, dispatcher.dial(a).await];
    for call in brief.iter_mut().chain(&mut lasting) {
        talks(call).await;
    }
    for call in &mut brief {
        call.bye().await;
    }
    assert_eq!(control(a, text(&far), "context", r#"{"text": "The office is closed."}"#).await.0, 202);
    outage.await;
    assert!(block_in_place(|| postgres.launch()));

    // Long enough for either node to take the other for dead, if it were going to.
    let beats = || block_in_place(|| postgres.query("SELECT min(beats) FROM nodes")).trim().parse::<u32>();
    until(async || block_in_place(|| postgres.query("SELECT count(*) FROM calls WHERE live = 1")).trim() == "2").await;
    let back = beats().unwrap();
    until(async || beats().unwrap() > back + 10).await;
    until(async || beats().unwrap() > back + 20).await;
    for call in &mut lasting {
        talks(call).await;
        call.bye().await;
    }
    tokio::join!(has_no_live_call(a), has_no_live_call(b));

    for (call, questions) in brief.iter().map(|call| (call, 1)).chain(lasting.iter().map(|call| (call, 2))) {
        let stored = format!("SELECT record FROM calls WHERE live = 0 AND sip_call_id = '{}'", call.phone.call_id);
        until(async || !block_in_place(|| postgres.query(&stored)).is_empty()).await;
        let record: Value = serde_json::from_str(&block_in_place(|| postgres.query(&stored))).unwrap();
        assert_eq!((text(&record["end_cause"]), questions_in(&record)), ("caller_hung_up", questions), "{record:#}");
    }
    assert!(![a, b].iter().any(|node| node.stderr().contains("stopped its heartbeat")));
}

#[tokio::test]
async fn a_node_that_was_only_cut_off_keeps_its_call_and_corrects_the_record() {
    let database = database().await;
    let link = Relay::to(&database);
    let pair = Pair::start([&database, &link.url()], "", &[]).await;
    let Pair { a, b, .. } = &pair;
    let mut call = a.dial_from(b.phone("agent").await, &[]).await;
    let id = call.record().await["id"].clone();

    link.cut();
    lists(a, &["a"]).await;
    assert_eq!(call.record().await["end_cause"], "server_lost");
    talks(&mut call).await;

    link.mend();
    lists(a, &["a", "b"]).await;
    assert!(call.record().await["ended_at"].is_null());
    assert_eq!(control(a, text(&id), "hangup", "{}").await.0, 202);
    call.hung_up().await;
    let record = call.until(|record| record["end_cause"] == "agent_hung_up").await;
    assert_eq!(questions_in(&record), 1);
    assert!(!b.stderr().contains("stopped its heartbeat"), "its own absence was nobody's death");
}
