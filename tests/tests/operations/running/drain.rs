//! SIGTERM.

use std::sync::Arc;

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::harness::phone::{eventually, header, socket};
use antiphon_tests::harness::{Callee, Server};
use antiphon_tests::mocks::Fault;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::UdpSocket;

use super::{begin_drain, command, id_of, metric, post, stored_causes, takes_bye, tireless, turned_away};
use crate::absentee::{Absentee, response};
use crate::desk::{ANSWER, agent, desk, words};
use crate::receiver::Receiver;

async fn refuses_everything_new(server: &Server, staff: &Absentee) {
    assert_eq!(server.api.request("/readyz").send().await.unwrap().status(), 503);
    assert_eq!(server.api.text("/healthz").await, "ok\n");
    let mut proxy = server.phone("agent").await;
    proxy.request("OPTIONS", "").await;
    proxy.expect(503).await;
    assert_eq!(header(&turned_away(server, "agent", 503).await, "Retry-After"), "5");
    assert!(header(&turned_away(server, "covered", 302).await, "Contact").contains(&staff.uri));
    let (status, problem) = post(server, "/api/calls", json!({"agent": "agent", "to": staff.uri})).await;
    assert_eq!((status, problem["error"].as_str()), (503, Some("the server is stopping")));
    assert_eq!(metric(server, "calls_refused_total", &[r#"reason="draining""#]).await, 3.0);
}

#[tokio::test]
async fn o5_new_calls_are_refused_live_ones_finish_and_all_is_flushed() {
    let (staff, hooks) = (Absentee::responding("486 Busy Here").await, Receiver::answering(Some(200)).await);
    let keys = format!("{}transfers.desk = '{}'\n{}", staff.allowed(), staff.uri, hooks.table());
    let ((vendors, antiphon), collector) = (desk(&keys).await, Collector::start().await);
    let covered = agent("covered", &vendors, &format!("fallback.number = '{}'", staff.uri));
    let antiphon = tireless(antiphon).and_agent("covered.toml", &covered).envs(collector.environment(Protocol::Http));
    let server = antiphon.clone().env("OTEL_BSP_SCHEDULE_DELAY", "600000").serve().await;
    assert!(server.api.text("/metrics").await.contains("\nantiphon_live_calls 0\n"));
    let (mut moved, mut talking) = (server.dial("agent").await, server.dial("agent").await);
    let ids = [id_of(&moved).await, id_of(&talking).await];

    begin_drain(&server).await;
    refuses_everything_new(&server, &staff).await;
    assert_eq!([metric(&server, "draining", &[]).await, metric(&server, "live_calls", &[]).await], [1.0, 2.0]);
    command(&server, &moved, "transfer", json!({"target": "desk"})).await;
    assert_eq!(moved.transfer("200 OK").await, staff.uri);
    moved.hung_up().await;
    assert_eq!(talking.exchange(&words()).await["agent_text"], ANSWER);
    talking.bye().await;

    let exit = server.exit().await;
    assert!(exit.code == Some(0) && exit.stdout.ends_with("Drained.\n"), "{exit:?}");
    let (spans, told) = (collector.spans(), hooks.attempts());
    for id in ids {
        assert_eq!(spans.of_call(&id).named("call").count(), 1);
        let ends = told.iter().filter(|told| told.json()["type"] == "call.ended" && told.json()["data"]["id"] == id);
        assert_eq!(ends.count(), 1);
    }
    assert_eq!(stored_causes(&antiphon).await, ["transferred", "caller_hung_up"]);
}

#[tokio::test]
async fn the_timeout_a_second_signal_or_ctrl_c_hangs_up_what_is_left() {
    let antiphon = desk("").await;
    for (timeout, second) in [("1", None), ("0", None), ("3600", Some("TERM")), ("3600", Some("INT"))] {
        let server = tireless(antiphon.1.clone()).env("ANTIPHON_DRAIN_TIMEOUT", timeout).serve().await;
        let mut call = server.dial("agent").await;
        begin_drain(&server).await;
        if let Some(signal) = second {
            server.signal(signal).await;
        }
        takes_bye(&mut call).await;
        let exit = server.exit().await;
        assert_eq!((exit.code, exit.stderr.contains("--drain-timeout is over")), (Some(0), second.is_none()));
    }
    assert_eq!(stored_causes(&antiphon.1).await, ["server_stopped"; 4]);
}

#[tokio::test]
async fn a_server_that_is_still_waiting_for_its_vendor_has_nothing_to_drain() {
    let (vendors, antiphon) = desk("").await;
    vendors.update(|script| script.stt.faults = Fault::Refuse(503).always());
    let server = antiphon.start().await;
    server.signal("TERM").await;
    assert_eq!(server.exit().await.code, Some(0));
}

/// A registrar that accepts everybody, and whose phones are all busy.
async fn carrier(socket: UdpSocket, requests: Arc<Mutex<Vec<String>>>) {
    let mut bytes = vec![0; 65_535];
    while let Ok((length, from)) = socket.recv_from(&mut bytes).await {
        let request = String::from_utf8_lossy(&bytes[..length]).into_owned();
        if !request.starts_with("ACK") {
            let status = if request.starts_with("INVITE") { "486 Busy Here" } else { "200 OK" };
            let _ = socket.send_to(response(&request, status).as_bytes(), from).await;
        }
        requests.lock().push(request);
    }
}

#[tokio::test]
async fn a_trunk_is_left_at_once_and_a_live_call_is_still_bridged() {
    let (socket, requests, mut person) = (socket().await, Arc::<Mutex<Vec<String>>>::default(), Callee::open().await);
    let trunk = format!("sip:clinic@{},keep-alive=1", socket.local_addr().unwrap());
    tokio::spawn(carrier(socket, requests.clone()));
    let bridge = |name, to: &str| format!("transfers.{name} = {{ to = '{to}', method = 'bridge' }}\n");
    let (_vendors, antiphon) = desk(&(bridge("busy", "tel:200") + &bridge("free", &person.uri()))).await;
    let antiphon = tireless(antiphon).args(["--trunk", &trunk, "--sip-allow", "127.0.0.1"]);
    let server = antiphon.clone().env("ANTIPHON_TRUNK_PASSWORD", "").serve().await;
    eventually(|| server.stdout().contains("is registered")).await;
    let mut call = server.dial("agent").await;

    begin_drain(&server).await;
    let is_farewell = |request: &&String| request.starts_with("REGISTER") && header(request, "Expires") == "0";
    let came_after_farewell =
        |method| requests.lock().iter().skip_while(|it| !is_farewell(it)).any(|it| it.starts_with(method));
    eventually(|| came_after_farewell("OPTIONS") && server.stdout().contains("is unregistered")).await;
    command(&server, &call, "transfer", json!({"target": "busy"})).await;
    eventually(|| came_after_farewell("INVITE")).await;
    call.until(|record| record["transfers"][0]["result"] == "busy").await;

    command(&server, &call, "transfer", json!({"target": "free"})).await;
    person.answers().await;
    call.until(|record| record["transfers"][1]["result"] == "answered").await;
    person.hangs_up().await;
    takes_bye(&mut call).await;
    assert!(server.exit().await.stdout.contains("call ends: transferred"));
}
