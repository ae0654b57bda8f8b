//! `POST /api/calls`.

use antiphon_tests::harness::Server;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::absentee::Absentee;
use crate::desk::{desk, text};
use crate::{ended, expect, expect_refusal, post, switch};

fn dial(server: &Server, callee: &Absentee, variables: Value) -> RequestBuilder {
    post(server, "/api/calls", json!({"agent": "agent", "to": callee.uri, "variables": variables}))
}

fn dial_once(server: &Server, callee: &Absentee, key: &str) -> RequestBuilder {
    dial(server, callee, json!({"child": "Ann", "visit": 7})).header("Idempotency-Key", key)
}

fn file(callee: &Absentee, more: &str) -> String {
    format!("{}vars = {{ child = '', visit = '' }}\n{more}", callee.allowed())
}

#[tokio::test]
async fn a_call_is_placed_with_its_variables_and_its_record_says_how_it_went() {
    let callee = Absentee::responding("486 Busy Here").await;
    let (_vendors, antiphon) = desk(&file(&callee, "")).await;
    let server = antiphon.serve().await;
    let response = dial(&server, &callee, json!({"child": "Ann", "visit": 7})).send().await.unwrap();
    assert_eq!(response.status(), 201);
    let location = response.headers()["location"].to_str().unwrap().to_owned();
    let record = ended(&server, &response.json::<Value>().await.unwrap()["id"]).await;
    assert_eq!(["direction", "to", "end_cause"].map(|key| text(&record[key])), ["out", &callee.uri, "busy"]);
    assert_eq!(record["variables"], json!({"child": "Ann", "visit": "7"}));
    assert_eq!(callee.calls("INVITE"), [text(&record["sip_call_id"]).to_owned()].into());
    assert_eq!(server.api.get(&location).await, record);
}

#[tokio::test]
async fn a_request_that_is_wrong_or_not_allowed_is_told_why_and_dials_nothing() {
    let (callee, stranger) = (Absentee::responding("486 Busy Here").await, Absentee::responding("486 Busy Here").await);
    let (_vendors, antiphon) = desk(&file(&callee, "")).await;
    let server = antiphon.serve().await;
    let with = |body| post(&server, "/api/calls", body);
    let raw = |kind, body| server.api.client.post(server.api.url("/api/calls")).header("content-type", kind).body(body);
    for (request, status, cause) in [
        (dial(&server, &stranger, json!({})), 403, "may not call"),
        (with(json!({"agent": "nobody", "to": callee.uri})), 404, "no agent has this name"),
        (with(json!({"agent": "agent"})), 400, "`to` is missing"),
        (with(json!({"agent": "agent", "to": 100})), 400, "`to` must be text"),
        (with(json!({"agent": "agent", "to": format!("{}\r\nX: y", callee.uri)})), 400, "`to` must be"),
        (with(json!({"agent": "agent", "to": callee.uri, "vars": {}})), 400, "unknown field `vars`"),
        (with(json!(["agent", callee.uri])), 400, "a JSON object"),
        (dial(&server, &callee, json!({"child": ["Ann"]})), 400, "`variables.child`"),
        (dial(&server, &callee, json!({"chlid": "Ann"})), 400, "chlid"),
        (dial(&server, &callee, json!({"child": "a".repeat(70_000)})), 413, "64 KiB"),
        (dial_once(&server, &callee, &"k".repeat(256)), 400, "`Idempotency-Key`"),
        (raw("application/json", "{"), 400, "not JSON"),
        (raw("text/plain", "{}"), 415, "application/json"),
    ] {
        expect_refusal(status, cause, request).await;
    }
    assert!(server.api.calls("").await.is_empty());
    assert!(callee.calls("").is_empty() && stranger.calls("").is_empty());
}

#[tokio::test]
async fn one_key_dials_once_however_the_request_is_repeated() {
    let callee = Absentee::responding("180 Ringing").await;
    let (_vendors, antiphon) = desk(&file(&callee, "max_calls = 1")).await;
    let server = antiphon.serve().await;
    let together = (0..20).map(|_| dial_once(&server, &callee, "visit-7").send());
    let (mut ids, mut firsts) = (Vec::new(), 0);
    for response in futures_util::future::try_join_all(together).await.unwrap() {
        assert_eq!(response.status(), 201);
        firsts += usize::from(response.headers()["idempotent-replayed"] == "false");
        ids.push(response.json::<Value>().await.unwrap()["id"].take());
    }
    assert!(firsts == 1 && ids.iter().all(|id| *id == ids[0]), "{firsts} {ids:?}");
    let other = dial(&server, &callee, json!({"child": "Bo"})).header("Idempotency-Key", "visit-7");
    expect_refusal(422, "another request", other).await;
    callee.until("INVITE", 1).await;

    server.signal("KILL").await;
    server.exit().await;
    let server = antiphon.serve().await;
    let reordered = json!({"variables": {"visit": 7, "child": "Ann"}, "target": callee.uri, "agent": "agent"});
    let again = expect(201, post(&server, "/api/calls", reordered).header("Idempotency-Key", "visit-7")).await;
    assert_eq!((&again["id"], text(&again["end_cause"])), (&ids[0], "server_lost"));
    assert_ne!(expect(201, dial_once(&server, &callee, "visit-8")).await["id"], ids[0]);
    callee.until("INVITE", 2).await;
    assert_eq!((callee.calls("INVITE").len(), server.api.calls("").await.len()), (2, 2));
}

#[tokio::test]
async fn a_refusal_does_not_use_up_its_key_and_hanging_up_stops_the_ringing() {
    let callee = Absentee::responding("180 Ringing").await;
    let (_vendors, antiphon) = desk(&file(&callee, "max_calls = 1")).await;
    let server = antiphon.serve().await;
    let ringing = expect(201, dial(&server, &callee, json!({}))).await;
    expect_refusal(429, "busy", dial_once(&server, &callee, "k")).await;
    callee.until("INVITE", 1).await;

    let path = format!("/api/calls/{}", text(&ringing["id"]));
    expect_refusal(409, "not been answered", post(&server, &format!("{path}/say"), json!({"text": "Hi."}))).await;
    expect(202, server.api.client.post(server.api.url(&format!("{path}/hangup")))).await;
    callee.until("CANCEL", 1).await;
    assert_eq!(ended(&server, &ringing["id"]).await["end_cause"], "agent_hung_up");

    expect(200, switch(&server, "agent", false)).await;
    expect_refusal(409, "switched off", dial_once(&server, &callee, "k")).await;
    expect(200, switch(&server, "agent", true)).await;
    expect(201, dial_once(&server, &callee, "k")).await;
    callee.until("INVITE", 2).await;
}
