//! A panic, in each place where a call's work runs.

use antiphon_tests::harness::phone::eventually;
use serde_json::json;

use super::{command, json_lines, metric, tireless};
use crate::desk::{ANSWER, QUESTION, desk, gauge_reaches, text, words};

enum Cue {
    Said(&'static str),
    Pressed(&'static str),
}

#[tokio::test]
async fn a_panic_ends_its_own_call_and_no_other() {
    let (vendors, antiphon) = desk("record = true").await;
    let antiphon = tireless(antiphon).args(["--panic-on-cue", "--max-calls", "2", "--log-format", "json"]);
    let server = antiphon.serve().await;
    let mut bystander = server.dial("agent").await;
    let cues = [
        Cue::Said("I am Rosa, and I panic in the call."),
        Cue::Said("I am Rosa, and I panic in a task."),
        Cue::Said("I am Rosa, and I panic in a model."),
        Cue::Pressed("C"),
        Cue::Pressed("D"),
    ];
    for cue in &cues {
        let panics = metric(&server, "panics_total", &[]).await;
        // There is one line to spare, so this shows that the last call's was freed.
        let mut call = server.dial("agent").await;
        match cue {
            Cue::Said(cue) => {
                vendors.update(|script| script.stt.hears = vec![(*cue).into()]);
                call.say(&words()).await;
            }
            Cue::Pressed(keys) => command(&server, &call, "keys", json!({"keys": keys})).await,
        }
        let record = call.hung_up().await;
        assert_eq!(record["end_cause"], "internal_error", "{record:#}");
        assert!(metric(&server, "panics_total", &[]).await > panics);
        let is_logged = |words| {
            let lines = json_lines(&server.stderr());
            lines.iter().any(|line| line["call_id"] == record["id"] && text(&line["message"]).contains(words))
        };
        eventually(|| is_logged("ended after a panic") && (matches!(cue, Cue::Pressed(_)) || is_logged("a panic at ")))
            .await;
    }

    vendors.update(|script| script.stt.hears = vec![QUESTION.into()]);
    assert_eq!(bystander.exchange(&words()).await["agent_text"], ANSWER);
    assert!(bystander.is_unbroken());
    assert_eq!(bystander.hang_up().await["end_cause"], "caller_hung_up");
    gauge_reaches(&server, "calls_active", "", 0.0).await;
    assert_eq!(metric(&server, "calls_ended_total", &[r#"cause="internal_error""#]).await, cues.len() as f64);
    assert_eq!(server.api.calls("end_cause=internal_error").await.len(), cues.len());
    let exit = server.stop().await;
    assert!(exit.code == Some(0) && !exit.stderr.contains("Rosa"), "{exit:?}");
}

#[tokio::test]
async fn a_panic_finds_its_call_though_the_log_is_off() {
    let (vendors, antiphon) = desk("").await;
    vendors.update(|script| script.stt.hears = vec!["I panic in a task.".into()]);
    let server = tireless(antiphon).args(["--panic-on-cue"]).env("RUST_LOG", "off").serve().await;
    let mut call = server.dial("agent").await;
    call.say(&words()).await;
    assert_eq!(call.hung_up().await["end_cause"], "internal_error");
}
