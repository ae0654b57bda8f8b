//! `/metrics`, and the files that rely on its names.

use std::collections::BTreeSet;
use std::time::Duration;

use antiphon_tests::collector::{Protocol, STAGES};
use antiphon_tests::harness::phone::{PCMU, sdp};
use antiphon_tests::harness::repository;
use serde_json::Value;
use tokio::net::UdpSocket;

use crate::{Traced, answers, list, question, scrape_when, text, total};

#[tokio::test]
async fn metrics_agree_with_the_calls_record_and_have_the_names_that_the_dashboard_and_alerts_use() {
    let traced = Traced::over(Protocol::Http).await;
    let server = traced.antiphon.args(["--max-calls", "1"]).serve().await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    assert_eq!(total(&server.api.text("/metrics").await, "antiphon_calls_active", &[]), 1.0);

    let stranger = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    stranger.send_to(b"INVITE nonsense\r\n\r\n", server.sip).await.unwrap();
    let mut second = server.phone("hosted").await;
    second.request("INVITE", &sdp(stranger.local_addr().unwrap().port(), PCMU)).await;
    second.expect(503).await;

    call.exchange(&question()).await;
    traced.vendors.update(|script| script.llm.first_token_delay = Duration::from_millis(900));
    call.exchange(&question()).await;
    let record = call.hang_up().await;
    let spans = traced.collector.call(text(&record["id"])).await.0.len() as f64;
    let scrape = scrape_when(&server, |scrape| {
        total(scrape, "antiphon_calls_ended_total", &[]) == 1.0
            && total(scrape, "antiphon_spans_exported_total", &[]) == spans
    })
    .await;

    for (name, label, expected) in [
        ("antiphon_calls_active", "", 0.0),
        ("antiphon_calls_started_total", r#"agent="hosted",transport="sip""#, 1.0),
        ("antiphon_calls_ended_total", r#"cause="caller_hung_up""#, 1.0),
        ("antiphon_calls_refused_total", "", 1.0),
        ("antiphon_sip_messages_malformed_total", "", 1.0),
        ("antiphon_spans_dropped_total", "", 0.0),
        ("antiphon_rtp_jitter_seconds_count", "", 1.0),
        ("antiphon_rtp_packets_lost_total", "", record["media"]["packets_lost"].as_f64().unwrap()),
        ("antiphon_replies_total", "", list(&record["turns"]).len() as f64),
    ] {
        assert_eq!(total(&scrape, name, &[label]), expected, "{name} in\n{scrape}");
    }
    assert_turns_are_counted(&scrape, &answers(&record));
    assert_names_are_served(&scrape);
    let response = server.api.request("/metrics").send().await.unwrap();
    assert!(response.headers()["content-type"].as_bytes().starts_with(b"application/openmetrics-text"));
}

fn assert_turns_are_counted(scrape: &str, turns: &[&Value]) {
    let count = |wanted: &dyn Fn(&Value) -> bool| turns.iter().filter(|turn| wanted(turn)).count() as f64;
    let assert_sum = |name: &str, label: &str, pointer: &str, scale: f64| {
        let expected: f64 = turns.iter().map(|turn| turn.pointer(pointer).and_then(Value::as_f64).unwrap()).sum();
        assert!((total(scrape, name, &[label]) * scale - expected).abs() < 0.01, "{name} {label} in\n{scrape}");
    };
    assert_sum("antiphon_turn_latency_seconds_sum", "", "/latency_ms", 1e3);
    assert_sum("antiphon_speculation_saved_seconds_sum", "", "/speculation/saved_ms", 1e3);
    assert_sum("gen_ai_client_operation_duration_seconds_sum", r#"gen_ai_provider_name="openai""#, "/stream_ms", 1e3);
    assert_sum("gen_ai_client_token_usage_sum", r#"gen_ai_token_type="output""#, "/output_tokens", 1.0);
    for verdict in ["met", "covered", "held", "missed"] {
        let counted = total(scrape, "antiphon_turns_total", &[&format!(r#"budget="{verdict}""#)]);
        assert_eq!(counted, count(&|turn| turn["budget"] == verdict));
    }
    for name in STAGES {
        let stage = format!(r#"stage="{name}""#);
        assert_sum("antiphon_stage_duration_seconds_sum", &stage, &format!("/stages/{name}/duration_ms"), 1e3);
        for (bound, milliseconds) in [(r#"le="0.00005""#, 0.05), (r#"le="0.5""#, 500.0)] {
            assert!(scrape.contains(bound), "no bucket has {bound}");
            let within = |turn: &Value| {
                let stage = &turn["stages"][name];
                stage["skipped"] == false && stage["duration_ms"].as_f64().unwrap() <= milliseconds
            };
            assert_eq!(total(scrape, "antiphon_stage_duration_seconds_bucket", &[&stage, bound]), count(&within));
        }
        let acted = count(&|turn| !turn["stages"][name]["action"].is_null());
        assert_eq!(total(scrape, "antiphon_ceiling_actions_total", &[&stage]), acted);
    }
    assert!(total(scrape, "antiphon_ceiling_actions_total", &[r#"stage="llm.ttft""#]) >= 1.0);
    assert!(total(scrape, "antiphon_turns_not_met_total", &[r#"cause="ttft""#]) >= 1.0);
}

fn names_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with("antiphon_") || word.starts_with("gen_ai_client_")).collect()
}

fn assert_names_are_served(scrape: &str) {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let series: BTreeSet<_> = scrape.lines().filter(|line| !line.starts_with('#')).flat_map(names_in).collect();
    for path in ["otel-collector/alerts.yaml", "otel-collector/grafana/antiphon.json"] {
        let file = read(path);
        let used = names_in(&file);
        assert!(
            !used.is_empty() && used.is_subset(&series),
            "{path} uses {:?}",
            used.difference(&series).collect::<Vec<_>>()
        );
    }
    let manual = read("docs/tracing.md");
    for family in scrape.lines().filter(|line| line.starts_with("# TYPE")).flat_map(names_in) {
        assert!(manual.contains(family), "docs/tracing.md does not list {family}");
    }
}
