//! Servers on PostgreSQL, with and without it. The callers are fictional.

use std::time::{Duration, Instant};

use antiphon_postgres::{PASSWORD, PostgresServer, Relay, new_database, query};
use antiphon_tests::harness::phone::{PCMU, status};
use antiphon_tests::harness::{Antiphon, Server};
use antiphon_tests::mocks::Vendors;
use serde_json::{Value, json};

use crate::absentee::Absentee;
use crate::desk::{QUESTION, agent, counted, gauge_reaches, text, vendors, words};
use crate::receiver::Receiver;

/// Pressing 7 leaves a message.
const MESSAGE_FLOW: &str = r#"
flows.message.keys = "7"
flows.message.steps = [{ message = { text = "Please ring me.", call_back = "5550100" } }, { say = "I have taken that." }]
"#;

/// A machine with a data folder of its own.
fn machine(vendors: &Vendors, more: &str, database: &str) -> Antiphon {
    Antiphon::agent(&agent("agent", vendors, more)).env("ANTIPHON_DATABASE", database)
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(90), "it never happened");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// The end cause of each call in the spool, oldest first.
fn spooled_calls(antiphon: &Antiphon) -> Vec<Value> {
    let inside = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = inside(antiphon.data().join("spool/format-1")).flat_map(inside).collect();
    files.retain(|file| file.to_string_lossy().contains("/2-call-"));
    files.sort();
    let read = |file| serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap();
    files.into_iter().map(|file| read(file)["call"]["call"]["end_cause"].take()).collect()
}

/// The ids of the calls whose end was told, once nothing more is owed.
async fn ends_told(receiver: &Receiver, database: &str) -> Vec<Value> {
    until(async || query(database, "SELECT count(*) FROM outbox") == "0").await;
    let ends =
        receiver.attempts().into_iter().map(|attempt| attempt.json()).filter(|body| body["type"] == "call.ended");
    let mut ids: Vec<_> = ends.map(|mut body| body["data"]["id"].take()).collect();
    ids.sort_by_key(Value::to_string);
    ids
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_and_messages_outlast_a_stopped_database_and_a_kill_meanwhile() {
    let (mut postgres, vendors, receiver) =
        (PostgresServer::start(), vendors().await, Receiver::answering(Some(200)).await);
    let antiphon = machine(&vendors, &format!("{MESSAGE_FLOW}{}", receiver.table()), &postgres.url());
    let server = antiphon.serve().await;
    let mut across = server.dial("agent").await;
    let across_id = across.record().await["id"].take();

    postgres.stop();
    gauge_reaches(&server, "database_up", "", 0.0).await;
    // The listing needs the database, so these calls are followed by their webhooks.
    across.say(&words()).await;
    receiver.until(1, "call.turn", Some(200)).await;
    across.press("7").await;
    let told = receiver.until(2, "call.turn", Some(200)).await;
    assert!(text(&told[1].json()["data"]["turn"]["agent_text"]).starts_with("I have taken that."));
    across.bye().await;
    let path = format!("/api/calls/{}", text(&across_id));
    until(async || !server.api.get(&path).await["ended_at"].is_null()).await;
    let truth = server.api.get(&path).await;
    let _cut_off = server.dial("agent").await;
    until(async || spooled_calls(&antiphon) == [json!("caller_hung_up"), Value::Null]).await;
    let refusal = server.api.request("/api/messages").send().await.unwrap();
    assert_eq!(refusal.status(), 503);
    let refusal = refusal.text().await.unwrap();
    server.signal("KILL").await;
    let killed = server.exit().await;

    let server = antiphon.serve().await;
    server.dial("agent").await.bye().await;
    assert!(postgres.launch());
    receiver.until(3, "call.ended", Some(200)).await;
    let calls = server.api.calls("").await;
    let causes: Vec<_> = calls.iter().map(|call| text(&call["end_cause"])).collect();
    assert_eq!(causes, ["caller_hung_up", "server_lost", "caller_hung_up"]);
    assert_eq!((server.api.get(&path).await, text(&truth["turns"][0]["caller_text"])), (truth.clone(), QUESTION));
    assert_eq!(receiver.accepted("message.taken").await, server.api.get("/api/messages").await["messages"][0]);
    assert_eq!(ends_told(&receiver, &postgres.url()).await.len(), 3);
    gauge_reaches(&server, "spool_records", "", 0.0).await;
    assert_eq!(counted(&server, "records_dropped").await, 0.0);

    let stopped = server.stop().await;
    assert!(stopped.stderr.contains("works again") && !antiphon.data().join("calls.sqlite").exists());
    for said in [refusal, killed.stdout, killed.stderr, stopped.stdout, stopped.stderr] {
        assert!(!said.contains(PASSWORD), "{said}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_is_cut_off_and_taken_for_dead_brings_the_true_record_and_the_end_is_told_once() {
    let (database, vendors, receiver) = (new_database(), vendors().await, Receiver::answering(Some(200)).await);
    let relay = Relay::to(&database);
    let [absent, other] = [relay.url(), database.clone()].map(|url| machine(&vendors, &receiver.table(), &url));
    let (absent, other) = tokio::join!(absent.serve(), other.serve());
    let mut call = absent.dial("agent").await;
    let id = other.api.until("", |_| true).await["id"].take();

    relay.hang();
    assert_eq!(receiver.accepted("call.ended").await["end_cause"], "server_lost");
    call.say(&words()).await;
    receiver.accepted("call.turn").await;
    call.bye().await;
    relay.mend();
    let record = other.api.until("", |call| call["end_cause"] == "caller_hung_up").await;
    assert_eq!(record["turns"][0]["caller_text"], QUESTION);
    gauge_reaches(&absent, "spool_records", "", 0.0).await;
    assert_eq!(ends_told(&receiver, &database).await, [id]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_has_never_reached_its_database_lets_nobody_in_and_drains_only_once_it_has() {
    let (database, vendors) = (new_database(), vendors().await);
    let relay = Relay::to(&database);
    relay.cut();
    let antiphon = machine(&vendors, "", &relay.url());
    let server = antiphon.serve().await;
    assert_eq!(server.api.request("/api/server").send().await.unwrap().status(), 503);

    let mut phone = server.phone("agent").await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    assert_eq!(status(&phone.response().await), Some(200));
    phone.ack("").await;
    server.signal("TERM").await;
    phone.request("BYE", "").await;
    until(async || server.stderr().contains("the drain waits for the database")).await;
    relay.mend();
    assert_eq!(server.exit().await.code, Some(0));
    assert_eq!(query(&database, "SELECT end_cause FROM calls"), "caller_hung_up");
}

#[tokio::test(flavor = "multi_thread")]
async fn two_nodes_with_one_name_say_so() {
    let (database, vendors) = (new_database(), vendors().await);
    let [first, second] = [(); 2].map(|()| machine(&vendors, "", &database).args(["--node", "twin"]));
    let (first, second) = tokio::join!(first.serve(), second.serve());
    until(async || [&first, &second].iter().all(|node| node.stderr().contains("this one's name `twin`"))).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn across_nodes_a_key_dials_once_and_a_switch_holds() {
    let (database, vendors, callee) = (new_database(), vendors().await, Absentee::responding("180 Ringing").await);
    let [first, second] = [(); 2].map(|()| machine(&vendors, &callee.allowed(), &database));
    let (first, second) = tokio::join!(first.serve(), second.serve());
    let dial = async |server: &Server, key: &str| {
        let request = server.api.client.post(server.api.url("/api/calls")).header("Idempotency-Key", key);
        let response = request.json(&json!({"agent": "agent", "to": callee.uri})).send().await.unwrap();
        (response.status().as_u16(), response.json::<Value>().await.unwrap()["id"].take())
    };
    let answers =
        futures_util::future::join_all([&first, &second].repeat(6).into_iter().map(|node| dial(node, "k"))).await;
    assert!(answers.iter().all(|answer| answer.0 == 201 && *answer == answers[0]), "{answers:?}");
    callee.until("INVITE", 1).await;

    let switch = first.api.client.put(first.api.url("/api/agents/agent/switch")).json(&json!({"on": false}));
    assert_eq!(switch.send().await.unwrap().status(), 200);
    until(async || second.api.get("/api/server").await["agents"][0]["on"] == false).await;
    assert_eq!(dial(&second, "another").await.0, 409);
    assert_eq!((callee.calls("INVITE").len(), query(&database, "SELECT count(*) FROM calls")), (1, "1".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_use_the_database_and_never_show_its_password() {
    let (database, vendors) = (new_database(), vendors().await);
    let antiphon = machine(&vendors, "", &database);
    assert_eq!(antiphon.run("chat", &format!("{QUESTION}\n")).await.code, Some(0));
    let (id, bare) = (query(&database, "SELECT id FROM calls"), antiphon.without_agents());
    let script = bare.clone().args(["--from-call", &id]).run("test", "").await;
    assert!(script.stdout.contains(QUESTION), "{script:?}");
    let report = bare.clone().args(["--format", "json"]).run("report", "").await;
    assert!(report.code == Some(0) && report.stdout.contains("openai"), "{report:?}");

    let wrong = ["--database".to_owned(), database.replace(PASSWORD, "hunter22")];
    let unread = ["--database".to_owned(), database.replace("postgres:", "mysql:")];
    for (exit, code, cause) in [
        (antiphon.clone().args(&wrong).run("serve", "").await, 1, "password authentication failed"),
        (bare.clone().args(&wrong).run("report", "").await, 1, "password authentication failed"),
        (antiphon.clone().args(&unread).run("serve", "").await, 2, "must begin with postgres://"),
        (bare.args(["--help"]).run("serve", "").await, 0, "ANTIPHON_DATABASE"),
    ] {
        let said = [exit.stdout, exit.stderr].concat();
        assert!(exit.code == Some(code) && said.contains(cause) && !said.contains(PASSWORD), "{said}");
    }
}
