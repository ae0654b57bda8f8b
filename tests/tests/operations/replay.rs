//! Real calls keep a replay file, and `antiphon replay` reads it.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use antiphon_tests::harness::phone::eventually;
use antiphon_tests::harness::{Antiphon, Exit};
use antiphon_tests::mocks::Interims;
use serde_json::Value;

use crate::desk::{ANSWER, QUESTION, agent, desk, ms, provider, text, vendors, words};

const FROZEN: &str = include_str!("../../../pipeline/core/tests/calls/format-1.replay");

async fn replay(antiphon: &Antiphon, arguments: &[&str]) -> Exit {
    antiphon.without_agents().args(arguments).args(["--data".into(), antiphon.data()]).run("replay", "").await
}

async fn replayed(antiphon: &Antiphon, arguments: &[&str]) -> Value {
    let exit = replay(antiphon, &[arguments, &["--json"]].concat()).await;
    assert_eq!(exit.code, Some(0), "{exit:#?}");
    let found: Value = serde_json::from_str(&exit.stdout).unwrap();
    assert_eq!(found["exact"], true);
    found
}

fn file_of(antiphon: &Antiphon, record: &Value) -> PathBuf {
    antiphon.data().join("recordings").join(format!("{}.replay", text(&record["id"])))
}

fn has_said(record: &Value, wanted: &str) -> bool {
    record["turns"].as_array().unwrap().iter().any(|turn| turn["finished"] == true && turn["agent_text"] == wanted)
}

#[tokio::test]
async fn a_call_with_a_late_provider_a_barge_in_a_tool_and_keys_replays_exactly() {
    let (primary, standby) = (vendors().await, vendors().await);
    let tool = format!("tools.models = {{ url = \"{}/models\", timeout = \"60s\" }}", primary.llm_url());
    let script = format!("replay = true\n{tool}\nrules.bye = {{ keys = \"9\", say = \"Nine it is.\" }}");
    primary.update(|script| {
        script.stt.hears.push("Wait, what about Sunday?".into());
        script.llm.first_token_delay = ms(100_000);
    });
    standby.update(|script| script.llm.replies = vec!["We are open from eight until six. ".repeat(40)]);
    let antiphon = Antiphon::agent(&(agent("agent", &primary, &script) + &provider("llm.standby", &standby)));
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.say(&words()).await;
    call.hears(ms(600)).await;
    standby.update(|script| script.llm.cued = vec![("Sunday", "@models {}")]);
    standby.update(|script| script.llm.replies = vec![ANSWER.into()]);
    call.say(&words()).await;
    call.until(|record| has_said(record, ANSWER)).await;
    call.press("9").await;
    call.until(|record| has_said(record, "Nine it is.")).await;
    let record = call.hang_up().await;

    let turns = record["turns"].as_array().unwrap();
    assert!(turns[0]["interrupted"] == true && turns[0]["stages"]["llm.ttft"]["action"] == "standby_won", "{record:#}");
    assert!(turns.iter().any(|turn| turn["tools"][0]["name"] == "models"), "{record:#}");
    let path = file_of(&antiphon, &record);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let found = replayed(&antiphon, &[text(&record["id"])]).await;
    assert!(found["ending"] == "call_ended" && found["turns"] == turns.len(), "{found:#}");
    let by_file = replay(&antiphon, &[path.to_str().unwrap()]).await;
    assert!(by_file.stdout.contains(&format!("Reproduced exactly: all {} decisions", found["decisions"])));

    let slower = replayed(&antiphon, &[text(&record["id"]), "--turn", "60s"]).await;
    let first = &slower["what_if"]["turns"][0];
    assert!(first["turn"] == turns[0]["id"] && first["caller_text"] == QUESTION, "{slower:#}");
}

#[tokio::test]
async fn a_killed_server_leaves_a_file_that_replays_up_to_the_cut() {
    let (vendors, antiphon) = desk("replay = true").await;
    vendors.update(|script| script.stt.interims = Interims::Off);
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    let record = call.record().await;
    let kept = || String::from_utf8_lossy(&std::fs::read(file_of(&antiphon, &record)).unwrap()).into_owned();
    eventually(|| kept().split_once(r#"{"finished":"#).is_some_and(|(_, rest)| rest.contains('\n'))).await;
    server.signal("KILL").await;
    server.exit().await;
    let found = replayed(&antiphon, &[text(&record["id"])]).await;
    assert!(found["ending"] == "cut" && found["turns"].as_u64() >= Some(1), "{found:#}");
    let as_on_the_console = &text(&record["id"])[30..];
    assert!(replay(&antiphon, &[as_on_the_console]).await.stdout.contains("it is cut short"));
}

#[tokio::test]
async fn nothing_is_kept_once_a_flow_stops_the_recording_or_unless_the_agent_asks() {
    let script = r#"replay = true
        rules.pay = { keys = "1", goto = "pay" }
        flows.pay.steps = [{ stop_recording = true }, { say = "The recording is off." }]"#;
    let (vendors, antiphon) = desk(script).await;
    let antiphon = antiphon.and_agent("plain", &agent("plain", &vendors, ""));
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.press("1").await;
    call.until(|record| record["turns"][0]["finished"] == true).await;
    call.say(&words()).await;
    call.until(|record| has_said(record, ANSWER)).await;
    let record = call.hang_up().await;
    let kept = std::fs::read_to_string(file_of(&antiphon, &record)).unwrap();
    assert!(kept.contains(r#"{"key":"1"}"#) && !kept.contains(QUESTION));
    assert_eq!(replayed(&antiphon, &[text(&record["id"])]).await["ending"], "recording_stopped");

    let record = server.dial("plain").await.hang_up().await;
    let exit = replay(&antiphon, &[text(&record["id"])]).await;
    assert!(exit.code == Some(1) && exit.stderr.contains("`replay = true`"), "{exit:#?}");
}

#[tokio::test]
async fn an_agent_that_redacts_its_transcripts_cannot_keep_replay_files() {
    let exit = Antiphon::agent("name = 'a'\nreplay = true\ngateway.redact_transcripts = true").run("check", "").await;
    assert!(exit.code == Some(2) && exit.stderr.contains(":2:") && exit.stderr.contains("unredacted"), "{exit:#?}");
}

fn with_files(files: &[(&str, &str)]) -> Antiphon {
    let antiphon = Antiphon::agent("name = 'a'");
    for (name, text) in [("call", FROZEN)].iter().chain(files) {
        std::fs::write(antiphon.folder().join(name), text).unwrap();
    }
    antiphon
}

#[tokio::test]
async fn another_budget_comes_from_flags_or_from_an_agent_file_whose_keys_are_not_set() {
    let file =
        "name = 'a'\nllm = { provider = 'openai', key = '${NO_SUCH_KEY}' }\nbudget = { turn = '2s', rtp = '5ms' }";
    let antiphon = with_files(&[("other.toml", file)]);
    let by_file = replayed(&antiphon, &["call", "--agent", "other.toml"]).await;
    assert_eq!(by_file, replayed(&antiphon, &["call", "--turn", "2s", "--rtp", "5ms"]).await);
    assert_eq!(by_file["what_if"]["budget_ms"]["vad"], 1559.1);
    let exit = replay(&antiphon, &["call", "--vad", "300ms"]).await;
    assert!(exit.stdout.contains("\"Book it, please.\"\n  commit 84 ms sooner: at 252 ms, not 336\n"), "{exit:#?}");
}

#[tokio::test]
async fn a_decision_that_differs_is_shown_and_fails_the_command() {
    let antiphon = with_files(&[("edited", &FROZEN.replacen(r#"{"commit":2}"#, r#"{"commit":7}"#, 1))]);
    let exit = replay(&antiphon, &["edited", "--ignore-checksums"]).await;
    assert!(exit.stdout.contains("recorded  {\"commit\":7}\n  replayed  {\"commit\":2}"), "{exit:#?}");
    assert!(exit.code == Some(1) && exit.stderr.contains("does not reproduce"), "{exit:#?}");
    let exit = replay(&antiphon, &["edited", "--ignore-checksums", "--json", "--vad", "300ms"]).await;
    let found: Value = serde_json::from_str(&exit.stdout).unwrap();
    assert!(exit.code == Some(1) && found["exact"] == false && found["what_if"].is_null(), "{found:#}");
    assert_eq!(found["divergence"]["at_ms"], 1236.0);
}

#[tokio::test]
async fn wrong_files_and_budgets_are_refused_with_their_cause() {
    let (newer, damaged) = (FROZEN.replacen(":1,", ":2,", 1), FROZEN.replacen("Book", "Look", 1));
    let antiphon = with_files(&[("newer", &newer), ("damaged", &damaged), ("cut", &FROZEN[..90]), ("empty", "")]);
    std::fs::write(antiphon.folder().join("wrong.toml"), "[budget]\nttf = '1s'").unwrap();
    let wrong: [(&[&str], _, _); 13] = [
        (&["newer"], 1, "format 2"),
        (&["damaged"], 1, "is damaged"),
        (&["cut"], 1, "cut short"),
        (&["empty"], 1, "nothing to replay"),
        (&["wrong.toml"], 1, "not a replay file"),
        (&["missing.replay"], 1, "No such file"),
        (&["."], 1, "directory"),
        (&["call", "--vad", "900ms"], 2, "raise --turn"),
        (&["call", "--vad", "20ms"], 2, "at least the pause"),
        (&["call", "--pause", "500ms"], 2, "shorter than the turn"),
        (&["call", "--turn", "300"], 2, "with its unit"),
        (&["call", "--stt", "0ms"], 2, "from 1ms to 60s"),
        (&["call", "--agent", "wrong.toml"], 2, "budget.ttft"),
    ];
    for (arguments, code, cause) in wrong {
        let exit = replay(&antiphon, arguments).await;
        assert!(exit.code == Some(code) && exit.stderr.contains(cause), "{arguments:?}: {exit:#?}");
    }
}
