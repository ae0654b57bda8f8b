//! SIGHUP.

use antiphon_tests::harness::phone::eventually;
use antiphon_tests::harness::{Antiphon, Server};
use antiphon_tests::mocks::{Fault, Vendors};
use serde_json::json;

use super::{chat, id_of, metric, tireless, turned_away};
use crate::desk::{ANSWER, agent, desk, gauge_reaches, vendors, words};
use crate::receiver::Receiver;

fn save(antiphon: &Antiphon, name: &str, text: &str) {
    std::fs::write(antiphon.folder().join(name), text).unwrap();
}

/// Sends SIGHUP, and gives the line that tells how it went.
async fn reload(server: &Server) -> Result<String, String> {
    let (stdout, stderr) = (server.stdout().len(), server.stderr().len());
    let line = |output: &str, mark| output.lines().find(|line| line.contains(mark)).map(String::from);
    let outcome = || {
        let failure = || line(&server.stderr()[stderr..], "the reload failed").map(Err);
        line(&server.stdout()[stdout..], "Reloaded").map(Ok).or_else(failure)
    };
    server.signal("HUP").await;
    eventually(|| outcome().is_some()).await;
    outcome().unwrap()
}

async fn greeting_of(server: &Server, user: &str) -> String {
    let mut call = server.dial(user).await;
    let greeting = call.reply().await["agent_text"].as_str().unwrap().to_owned();
    call.hang_up().await;
    greeting
}

#[tokio::test]
async fn new_calls_get_the_new_agent_and_the_old_is_freed_after_its_last_call() {
    let (old, new) = (vendors().await, vendors().await);
    new.update(|script| script.llm.replies = vec!["We have moved.".into()]);
    let (first_hooks, later_hooks) = (Receiver::answering(Some(200)).await, Receiver::answering(Some(200)).await);
    let antiphon = tireless(Antiphon::agent("include = 'part.toml'"));
    let keys = |number, hooks: &Receiver| format!("tenant = 'north'\nnumbers = ['{number}']\n{}", hooks.table());
    save(&antiphon, "part.toml", &agent("desk", &old, &keys(100, &first_hooks)));
    // With two tenants, a number that names no agent reaches none.
    let server = antiphon.clone().and_agent("other.toml", &agent("other", &new, "")).serve().await;
    let mut before = server.dial("100").await;

    save(&antiphon, "part.toml", &agent("desk", &new, &keys(200, &later_hooks)));
    assert!(reload(&server).await.unwrap().starts_with("Reloaded `desk`."));
    turned_away(&server, "100", 404).await;
    let mut after = server.dial("200").await;
    let question = words();
    let (kept, changed) = tokio::join!(before.exchange(&question), after.exchange(&question));
    assert_eq!([&kept["agent_text"], &changed["agent_text"]], [ANSWER, "We have moved."]);
    assert_eq!(later_hooks.accepted("call.started").await["id"], id_of(&after).await);

    let scrape = server.api.text("/metrics").await;
    assert_eq!(scrape.matches(r#"antiphon_breaker_open{agent="desk",stage="llm""#).count(), 1, "{scrape}");
    assert_eq!(metric(&server, "calls_active", &[r#"agent="desk""#]).await, 2.0);
    assert_eq!(metric(&server, "agents_retired", &[]).await, 1.0);
    let (before, after) = (before.hang_up().await, after.hang_up().await);
    assert_ne!(before["agent_hash"], after["agent_hash"]);
    gauge_reaches(&server, "agents_retired", "", 0.0).await;
    old.until(|seen| seen.open_sockets == 0).await;
    later_hooks.until(2, "call.ended", Some(200)).await;
    assert!(first_hooks.attempts().iter().all(|attempt| attempt.json()["type"] != "call.ended"));
}

#[tokio::test]
async fn a_wrong_file_changes_no_agent_and_the_log_says_where_and_why() {
    let (down, (vendors, antiphon)) = (vendors().await, desk("greeting = 'First.'").await);
    down.update(|script| script.stt.faults = Fault::Refuse(503).always());
    let (antiphon, sound) = (tireless(antiphon), agent("other", &vendors, ""));
    save(&antiphon, "part.toml", &sound);
    let server = antiphon.clone().and_agent("other.toml", "include = 'part.toml'").serve().await;

    save(&antiphon, "agent.toml", &agent("agent", &vendors, "greeting = 'Second.'"));
    let wrong = [
        (agent("other", &vendors, "greting = 'Hello.'"), "part.toml:3: unknown key `greting`"),
        ("\n\nname = 'unclosed".to_owned(), "part.toml:3: "),
        (agent("agent", &vendors, ""), "`agent` already reaches the agent in"),
        (agent("other", &vendors, "tenant = 'south'"), "takes a restart"),
        (sound.replace(Vendors::KEY, "another-key"), "agent `other`: "),
        (agent("other", &down, ""), "agent `other`: "),
    ];
    for (text, cause) in &wrong {
        save(&antiphon, "part.toml", text);
        let line = reload(&server).await.unwrap_err();
        assert!(line.contains(cause), "{line}");
    }
    std::fs::remove_file(antiphon.folder().join("part.toml")).unwrap();
    assert!(reload(&server).await.unwrap_err().contains("part.toml"));
    assert_eq!(greeting_of(&server, "agent").await, "First.");
    assert_eq!(metric(&server, "reloads_total", &[r#"result="failed""#]).await, wrong.len() as f64 + 1.0);

    save(&antiphon, "part.toml", &sound);
    assert!(reload(&server).await.unwrap().starts_with("Reloaded `agent`."));
    assert_eq!(greeting_of(&server, "agent").await, "Second.");
    assert!(reload(&server).await.unwrap().contains("No agent's file has changed"));
}

#[tokio::test]
async fn calls_from_before_count_against_the_limit_and_a_switch_stays_off() {
    let (vendors, antiphon) = desk("max_calls = 2").await;
    let server = tireless(antiphon.clone()).serve().await;
    let (mut first, mut second) = (server.dial("agent").await, server.dial("agent").await);
    save(&antiphon, "agent.toml", &agent("agent", &vendors, "max_calls = 1"));
    reload(&server).await.unwrap();
    let shown = server.api.get("/api/server").await["agents"][0].take();
    assert_eq!([&shown["calls"], &shown["max_calls"]], [2, 1]);
    first.hang_up().await;
    turned_away(&server, "agent", 503).await;
    second.hang_up().await;
    server.dial("agent").await;

    let off = server.api.client.put(server.api.url("/api/agents/agent/switch")).json(&json!({"on": false}));
    assert_eq!(off.send().await.unwrap().status(), 200);
    save(&antiphon, "agent.toml", &agent("agent", &vendors, "max_calls = 9"));
    reload(&server).await.unwrap();
    turned_away(&server, "agent", 503).await;
    assert_eq!(metric(&server, "calls_refused_total", &[r#"reason="switched_off""#]).await, 1.0);
}

#[tokio::test]
async fn a_reload_refills_no_quota_and_a_new_quota_reaches_all_of_the_tenants_agents() {
    let (vendors, antiphon) = desk("gateway.quota.tokens_per_minute = 1").await;
    let server = antiphon.clone().and_agent("other.toml", &agent("other", &vendors, "")).serve().await;
    assert_eq!(chat(&server, "agent", &["What time do you open on weekdays and weekends?"]).await.0, 200);
    save(&antiphon, "agent.toml", &agent("agent", &vendors, "gateway.quota.tokens_per_minute = 1 # the same"));
    reload(&server).await.unwrap();
    assert_eq!(chat(&server, "agent", &["Hello?"]).await.0, 429);
    save(&antiphon, "agent.toml", &agent("agent", &vendors, "gateway.quota.tokens_per_minute = 100000"));
    reload(&server).await.unwrap();
    assert_eq!(chat(&server, "other", &["Hello?"]).await.0, 200);
}

#[tokio::test]
async fn a_text_conversation_keeps_its_state_only_while_its_agent_is_the_same() {
    let (vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    chat(&server, "agent", &["Hello?"]).await;
    for (keys, is_continued) in [("", true), ("prompt = 'Be brief.'", false)] {
        save(&antiphon, "agent.toml", &agent("agent", &vendors, keys));
        reload(&server).await.unwrap();
        let (_, reply) = chat(&server, "agent", &["Hello?", ANSWER, "Thanks."]).await;
        assert_eq!(reply["antiphon"]["continued"], is_continued, "{reply}");
    }
}

#[tokio::test]
async fn a_server_that_waits_for_a_vendor_is_made_ready_by_a_file_that_names_another() {
    let (working, (down, antiphon)) = (vendors().await, desk("").await);
    down.update(|script| script.stt.faults = Fault::Refuse(503).always());
    let server = antiphon.start().await;
    eventually(|| server.stderr().contains("is not ready")).await;
    save(&antiphon, "agent.toml", &agent("agent", &working, ""));
    reload(&server).await.unwrap();
    server.ready().await;
    eventually(|| server.stdout().contains("Ready.")).await;
}

#[tokio::test]
async fn a_model_is_not_read_from_the_disk_again() {
    let (vendors, antiphon) = desk("cache.learn = true").await;
    let usual = || std::env::home_dir().unwrap().join(".cache/huggingface");
    let (cache, link) = (std::env::var_os("HF_HOME").map_or_else(usual, Into::into), antiphon.folder().join("models"));
    std::fs::create_dir_all(&cache).unwrap();
    std::os::unix::fs::symlink(cache, &link).unwrap();
    let antiphon = antiphon.env("HF_HOME", &link);
    let server = antiphon.serve().await;
    // Nothing can be read from under a plain file, or downloaded to there.
    std::fs::remove_file(&link).and_then(|()| std::fs::write(&link, "")).unwrap();
    save(&antiphon, "agent.toml", &agent("agent", &vendors, "cache.learn = true\nprompt = 'Be brief.'"));
    assert!(reload(&server).await.unwrap().starts_with("Reloaded `agent`."));
    let afresh = antiphon.env("HF_ENDPOINT", vendors.llm_url()).run("chat", "").await;
    assert!(afresh.code == Some(1) && afresh.stderr.contains("MiniLM"), "{afresh:?}");
}
