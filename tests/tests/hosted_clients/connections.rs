//! Warm HTTP/1 connections.

use antiphon_providers::{HostedLlm, Llm, Provider};
use antiphon_tests::mocks::Fault;

use crate::llm_conformance::{ask, client, question, session};
use crate::{endpoint, job, vendors};

#[tokio::test]
async fn a_connection_is_warm_for_the_first_turn_and_straight_after_every_cancel() {
    let vendors = vendors(|script| script.llm.faults = Fault::Stall.always()).await;
    let session = session("openai", &vendors);
    let mut attempt = None;
    for count in 1..=4 {
        vendors.until(|seen| seen.llm_connections >= count.max(2)).await;
        // The mock has seen the connection; this lets its answer arrive.
        let _ = HostedLlm::openai(endpoint(vendors.stt_url().replace("ws:", "http:"))).unwrap().warm().await;
        drop(attempt.take());
        attempt = Some(session.reply(question(), job()));
        let seen = vendors.until(|seen| seen.llm_requests.len() == count && seen.llm_abandoned == count - 1).await;
        assert!(seen.llm_requests[count - 1].warm, "request {count}");
    }
}

#[tokio::test]
async fn finished_replies_leave_their_connection_open() {
    let vendors = vendors(|_| {}).await;
    let session = session("openai", &vendors);
    for _ in 0..20 {
        ask(&*session).await.end.unwrap();
    }
    let seen = vendors.seen();
    assert!(seen.llm_connections <= 4 && seen.llm_abandoned == 0, "{} connections", seen.llm_connections);
}

#[tokio::test]
async fn a_call_finds_the_connections_of_the_last() {
    let vendors = vendors(|_| {}).await;
    let llm = client("openai", &vendors, |_| {});
    for _ in 0..20 {
        ask(&*llm.session()).await.end.unwrap();
    }
    // With no pool there would be two for each call.
    assert!(vendors.seen().llm_connections < 20, "{} connections", vendors.seen().llm_connections);
}
