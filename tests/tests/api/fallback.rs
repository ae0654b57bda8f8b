//! Each agent's own limit, switch and cache, and where the calls go that it cannot take.

use antiphon_tests::harness::phone::{PCMU, header, soon};
use antiphon_tests::harness::{Antiphon, Server};
use antiphon_tests::mocks::Fault;
use serde_json::{Value, json};

use crate::absentee::Absentee;
use crate::desk::{ANSWER, agent, counted, desk, gauge_reaches, vendors, words};
use crate::{expect, expect_refusal, post, switch};

/// Dials, and gives the Contact of a response that must have this status.
async fn turned_away(server: &Server, agent: &str, status: u16) -> String {
    let mut phone = server.phone(agent).await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let response = phone.expect(status).await;
    phone.request("ACK", "").await;
    header(&response, "Contact").trim_matches(['<', '>']).to_owned()
}

#[tokio::test]
async fn an_agent_that_is_full_sends_calls_to_its_fallback_while_another_takes_its_own() {
    let (vendors, staff) = (vendors().await, Absentee::responding("486 Busy Here").await);
    let north = agent("north", &vendors, &format!("max_calls = 1\nfallback.number = '{}'", staff.uri));
    let antiphon = Antiphon::agent(&north).and_agent("south.toml", &agent("south", &vendors, ""));
    let server = antiphon.args(["--max-calls", "2"]).serve().await;
    let mut first = server.dial("north").await;
    assert_eq!(turned_away(&server, "north", 302).await, staff.uri);
    let _second = server.dial("south").await;
    turned_away(&server, "south", 503).await;
    let agents = server.api.get("/api/server").await["agents"].take();
    assert_eq!([0, 1].map(|at| json!([agents[at]["calls"], agents[at]["max_calls"]])), [json!([1, 1]), json!([1, 2])]);

    first.hang_up().await;
    let mut third = server.dial("south").await;
    // Now it is the server that is full.
    assert_eq!(turned_away(&server, "north", 302).await, staff.uri);
    third.hang_up().await;
    server.dial("north").await;
    assert_eq!(counted(&server, "calls_diverted").await, 2.0);
}

#[tokio::test]
async fn an_agent_that_is_not_ready_sends_calls_to_its_fallback() {
    let staff = Absentee::responding("486 Busy Here").await;
    let (vendors, antiphon) = desk(&format!("fallback.number = '{}'", staff.uri)).await;
    vendors.update(|script| script.stt.faults = Fault::Refuse(503).always());
    let server = antiphon.start().await;
    assert_eq!(turned_away(&server, "agent", 302).await, staff.uri);
    vendors.update(|script| script.stt.faults = Default::default());
    server.ready().await;
    server.dial("agent").await;
}

#[tokio::test]
async fn an_agent_that_is_switched_off_finishes_its_calls_and_stays_off_after_a_kill() {
    let (_vendors, antiphon) = desk("fallback.number = '+1 555 555 0100'").await;
    let server = antiphon.serve().await;
    let mut live = server.dial("agent").await;
    assert_eq!(expect(200, switch(&server, "agent", false)).await["on"], false);
    expect_refusal(404, "no agent", switch(&server, "nobody", false)).await;
    assert!(turned_away(&server, "agent", 302).await.contains("+15555550100"));
    gauge_reaches(&server, "calls_refused_total", r#"reason="switched_off""#, 1.0).await;
    assert_eq!(live.exchange(&words()).await["agent_text"], ANSWER);
    server.signal("KILL").await;
    server.exit().await;

    let server = antiphon.serve().await;
    turned_away(&server, "agent", 302).await;
    assert_eq!(expect(200, switch(&server, "agent", true)).await["on"], true);
    server.dial("agent").await.hang_up().await;
    assert!(server.stop().await.stdout.contains("`agent` is switched off by API"));
    assert_eq!(antiphon.serve().await.api.get("/api/server").await["agents"][0]["on"], true);
}

#[tokio::test]
async fn what_one_agent_has_learned_is_never_said_by_another() {
    let vendors = vendors().await;
    let file = |name| agent(name, &vendors, "cache.learn = true");
    let server = Antiphon::agent(&file("north")).and_agent("south.toml", &file("south")).serve().await;
    let ask = async |agent: &str| -> [Value; 2] {
        let request = json!({"model": agent, "messages": [{"role": "user", "content": "Is there a car park?"}]});
        let mut reply = expect(200, post(&server, "/v1/chat/completions", request)).await;
        [reply["antiphon"]["source"].take(), reply["choices"][0]["message"]["content"].take()]
    };
    let answers = [("north", "It is behind the building."), ("south", "There is none.")];
    for (agent, answer) in answers {
        vendors.update(|script| script.llm.replies = vec![answer.into()]);
        assert_eq!(ask(agent).await, ["llm", answer]);
    }
    for (agent, answer) in answers {
        // A look-up that is late is skipped, and then the LLM answers.
        vendors.update(|script| script.llm.replies = vec![answer.into()]);
        soon(async { while ask(agent).await != ["cache", answer] {} }).await;
    }
    let agents = server.api.get("/api/server").await["agents"].take();
    assert_eq!([0, 1].map(|at| &agents[at]["cache"]["entries"]), [1, 1]);
}
