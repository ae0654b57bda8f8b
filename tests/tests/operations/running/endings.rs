//! O6: however a call ends, it is told once, in the store, the log, the metrics and the webhooks.

use std::collections::BTreeMap;

use antiphon_tests::harness::phone::{eventually, status};
use antiphon_tests::harness::{Antiphon, Call, Server};
use antiphon_tests::mocks::Fault;
use futures_util::future::join_all;
use serde_json::json;

use super::{command, id_of, json_lines, metric, post, takes_bye, tireless, while_status};
use crate::absentee::Absentee;
use crate::desk::{agent, gauge_reaches, ms, text, vendors};
use crate::receiver::Receiver;

const CAUSES: [&str; 12] = [
    "caller_hung_up",
    "agent_hung_up",
    "transferred",
    "idle",
    "too_long",
    "provider_failed",
    "media_timeout",
    "transport_failed",
    "internal_error",
    "busy",
    "refused",
    "no_answer",
];

/// Makes a call that will end for this cause, and gives its id once it has.
async fn end_a_call(server: &Server, cause: &str) -> String {
    let query = match cause {
        "busy" => call_out(server, "486 Busy Here").await,
        "refused" => call_out(server, "603 Decline").await,
        "no_answer" => call_out(server, "480 Temporarily Unavailable").await,
        "transport_failed" => agree_on_no_audio(server).await,
        _ => {
            let mut call = server.dial(if ["idle", "too_long"].contains(&cause) { cause } else { "agent" }).await;
            bring_about(server, &mut call, cause).await;
            format!("sip_call_id={}", call.phone.call_id)
        }
    };
    text(&server.api.until(&query, |record| !record["ended_at"].is_null()).await["id"]).to_owned()
}

async fn bring_about(server: &Server, call: &mut Call, cause: &str) {
    match cause {
        "caller_hung_up" => return call.bye().await,
        "media_timeout" => return call.send_through(|_| vec![]),
        "agent_hung_up" => command(server, call, "hangup", json!({})).await,
        "internal_error" => command(server, call, "keys", json!({"keys": "D"})).await,
        "transferred" => {
            command(server, call, "transfer", json!({"target": "desk"})).await;
            call.transfer("200 OK").await;
        }
        "provider_failed" => {
            for _ in 0..3 {
                call.press("1#").await;
                call.reply().await;
            }
        }
        _ => {}
    }
    takes_bye(call).await;
}

async fn call_out(server: &Server, response: &'static str) -> String {
    let callee = Absentee::responding(response).await;
    let order = json!({"agent": "agent", "to": callee.uri});
    let (_, call) = while_status(429, async || post(server, "/api/calls", order.clone()).await).await;
    callee.until("ACK", 1).await;
    format!("q={}", text(&call["id"]))
}

/// The INVITE leaves the offer to the server, and the ACK brings no answer.
async fn agree_on_no_audio(server: &Server) -> String {
    loop {
        let mut phone = server.phone("agent").await;
        phone.request("INVITE", "").await;
        if status(&phone.response().await) == Some(200) {
            phone.ack("").await;
            return format!("sip_call_id={}", phone.call_id);
        }
        // On a loaded machine the server rightly sheds new calls for a while.
        phone.request("ACK", "").await;
        tokio::time::sleep(ms(500)).await;
    }
}

#[tokio::test]
async fn o6_a_call_that_ends_in_any_way_has_one_end_record_with_its_cause() {
    let (vendors, hooks) = (vendors().await, Receiver::answering(Some(200)).await);
    let file = |name, keys: &str| agent(name, &vendors, &format!("{keys}\n{}", hooks.table()));
    let keys = "calls_out.allow = ['sip:*@127.0.0.1:*']\ntransfers.desk = { to = 'tel:200', method = 'refer' }";
    let antiphon = Antiphon::agent(&file("agent", keys))
        .and_agent("idle.toml", &file("idle", "[idle]\nafter = '1s'"))
        .and_agent("long.toml", &file("too_long", "max_call_length = '2s'"));
    let antiphon = tireless(antiphon).args(["--panic-on-cue", "--log-format", "json"]);
    let server = antiphon.serve().await;
    vendors.update(|script| script.llm.faults = Fault::Refuse(500).always());

    let ids = join_all(CAUSES.map(|cause| end_a_call(&server, cause))).await;
    let mut expected: BTreeMap<_, _> = ids.into_iter().zip(CAUSES).collect();
    gauge_reaches(&server, "calls_active", "", 0.0).await;
    for cause in CAUSES {
        assert_eq!(metric(&server, "calls_ended_total", &[&format!("cause=\"{cause}\"")]).await, 1.0, "{cause}");
    }
    let told = hooks.until(CAUSES.len(), "call.ended", Some(200)).await;
    let told: Vec<_> = told.iter().map(|attempt| attempt.json()["data"].take()).collect();
    assert_once_each(&told, "id", &expected);

    let mut stopped = server.dial("agent").await;
    expected.insert(id_of(&stopped).await, "server_stopped");
    server.signal("INT").await;
    takes_bye(&mut stopped).await;
    let mut lines = json_lines(&server.exit().await.stdout);
    lines.retain(|line| line["event"] == "call_ended");
    assert_once_each(&lines, "call_id", &expected);

    let server = antiphon.serve().await;
    let lost = server.dial("agent").await;
    let id = id_of(&lost).await;
    // Records are written in order, so once a later call's end has been told, this one is on the disk.
    let later = end_a_call(&server, "caller_hung_up").await;
    eventually(|| hooks.attempts().iter().any(|it| it.body.contains(&later) && it.json()["type"] == "call.ended"))
        .await;
    expected.extend([(id, "server_lost"), (later, "caller_hung_up")]);
    server.signal("KILL").await;
    server.exit().await;
    let server = antiphon.serve().await;
    server.api.until("end_cause=server_lost", |_| true).await;
    assert_once_each(&server.api.calls("").await, "id", &expected);
}

fn assert_once_each(ends: &[serde_json::Value], id: &str, expected: &BTreeMap<String, &str>) {
    let mut found: Vec<_> = ends.iter().map(|end| (text(&end[id]), text(&end["end_cause"]))).collect();
    found.sort_unstable();
    assert_eq!(found, expected.iter().map(|(id, cause)| (&**id, *cause)).collect::<Vec<_>>());
}
