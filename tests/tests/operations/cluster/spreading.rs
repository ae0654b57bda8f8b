//! Where Kamailio sends a call.

use antiphon_tests::harness::Server;
use antiphon_tests::harness::phone::{PCMU, Phone, header, socket, status};

use super::dispatcher::Dispatcher;
use super::{Pair, database, talks, until};
use crate::desk::{desk, text};

async fn probe_gets(server: &Server, wanted: u16) {
    let mut phone = Phone::udp(server.sip).await;
    until(async || {
        phone.request("OPTIONS", "").await;
        status(&phone.response().await) == Some(wanted)
    })
    .await;
}

#[tokio::test]
async fn a_node_fails_its_probes_until_it_is_warm() {
    let (vendors, antiphon) = desk("greeting = \"Hello.\"").await;
    vendors.kill();
    let server = antiphon.args(["--headroom", "off"]).start().await;
    probe_gets(&server, 503).await;
    vendors.revive();
    probe_gets(&server, 200).await;
}

#[tokio::test]
async fn a_full_node_is_taken_out_and_put_back_and_the_last_answer_reaches_the_caller() {
    let database = database().await;
    let pair = Pair::start([&database; 2], "", &["--max-calls", "1"]).await;
    let dispatcher = Dispatcher::before(&pair).await;
    let [_on_a, mut on_b] = dispatcher.dial_both(&pair.a).await;
    dispatcher.has(pair.a.sip, "out").await;
    dispatcher.has(pair.b.sip, "out").await;
    let refusal = dispatcher.refusal().await;
    assert_eq!((status(&refusal), header(&refusal, "Retry-After")), (Some(503), "5"), "{refusal}");

    on_b.hang_up().await;
    dispatcher.has(pair.b.sip, "in").await;
    assert_eq!(dispatcher.dial(&pair.a).await.record().await["node"], "b");
}

/// An agent's own limit does not show in the probes, so each node's refusal is met by a call.
async fn fails_over_from(refusal: u16, fallback: &str) {
    let pair = Pair::on(&database().await, &format!("max_calls = 1\n{fallback}")).await;
    let _on_a = pair.a.dial("agent").await;
    let dispatcher = Dispatcher::before(&pair).await;
    let has_failed_over = format!("fails over to sip:{}", pair.b.sip);
    until(async || {
        let mut phone = dispatcher.phone().await;
        phone.request("INVITE", &phone.sdp(PCMU)).await;
        if status(&phone.response().await) != Some(200) {
            return false;
        }
        phone.ack("").await;
        let is_rescued = dispatcher.log().contains(&format!("call {} {has_failed_over}", phone.call_id));
        if !is_rescued {
            phone.request("BYE", "").await;
            phone.expect(200).await;
        }
        is_rescued
    })
    .await;
    let last = dispatcher.refusal().await;
    assert_eq!(status(&last), Some(refusal), "{last}");
}

#[tokio::test]
async fn a_call_that_one_node_refuses_goes_to_the_next() {
    fails_over_from(503, "").await;
}

#[tokio::test]
async fn a_call_goes_to_the_fallback_number_only_when_no_node_has_room() {
    fails_over_from(302, "fallback.number = \"tel:+12025550199\"").await;
}

#[tokio::test]
async fn a_stranger_never_reaches_a_node() {
    let node = socket().await;
    let dispatcher = Dispatcher::start(&[node.local_addr().unwrap()], "127.0.0.2/32").await;
    assert_eq!(status(&dispatcher.refusal().await), Some(403));
}

#[tokio::test]
async fn a_node_hangs_up_through_the_dispatcher() {
    let pair = Pair::on(&database().await, "").await;
    let dispatcher = Dispatcher::before(&pair).await;
    let [_on_a, mut on_b] = dispatcher.dial_both(&pair.a).await;
    talks(&mut on_b).await;
    pair.b.signal("INT").await;
    assert_eq!(text(&on_b.hung_up().await["end_cause"]), "server_stopped");
}
