//! A turn, as real Jaeger shows it.

use std::path::PathBuf;
use std::time::Duration;

use antiphon_tests::collector::{Protocol, Receiver, STAGES};
use antiphon_tests::harness::{Antiphon, repository};
use antiphon_tests::jaeger::Jaeger;
use serde_json::{Value, json};

use crate::{answers, brisk_vendors, list, question, scrape_when, text, total};

async fn start_jaeger() -> Jaeger {
    let installed = repository("target/tools/jaeger/bin/jaeger-all-in-one");
    let program = if installed.is_file() { installed } else { PathBuf::from("jaeger-all-in-one") };
    let started = Jaeger::start(&program, 0).await;
    started.unwrap_or_else(|error| panic!("{error}; `scripts/jaeger --install` installs it"))
}

/// The first to start, since later chunks have the names of stages.
fn span<'a>(trace: &'a Value, name: &str) -> &'a Value {
    let named = list(&trace["spans"]).iter().filter(|span| span["operationName"] == name);
    named.min_by_key(|span| span["startTime"].as_u64()).unwrap_or_else(|| panic!("no {name} in {trace:#}"))
}

fn refers(from: &Value, kind: &str, to: &Value) -> bool {
    list(&from["references"]).contains(&json!({"refType": kind, "traceID": to["traceID"], "spanID": to["spanID"]}))
}

#[tokio::test]
async fn jaeger_finds_a_slow_turn_by_call_and_duration_with_its_stages_and_links_and_no_warnings() {
    let (jaeger, vendors) = (start_jaeger().await, brisk_vendors().await);
    let bridge = Receiver::on_free_ports(jaeger.bridge()).await;
    let server = Antiphon::hosted(&vendors).envs(bridge.environment(Protocol::Http)).serve().await;
    crate::converse(server.dial("hosted").await, 0).await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    call.exchange(&question()).await;
    vendors.update(|script| script.llm.first_token_delay = Duration::from_millis(1500));
    call.exchange(&question()).await;
    let record = call.hang_up().await;
    scrape_when(&server, |scrape| total(scrape, "antiphon_calls_ended_total", &[]) == 2.0).await;

    let tags = json!({"call.id": record["id"]}).to_string();
    let of_call = [("service", "antiphon"), ("tags", &*tags)];
    let whole = |trace: &Value| {
        list(&trace["spans"]).iter().any(|span| matches!(text(&span["operationName"]), "call" | "playout"))
    };
    let expected = list(&record["turns"]).len() + 1;
    let traces = jaeger.search(&of_call, |traces| traces.len() == expected && traces.iter().all(whole)).await;
    let call_trace = traces.iter().find(|trace| trace["traceID"] == record["trace_id"]).expect("the call's trace");
    for trace in &traces {
        assert!(
            trace["warnings"].is_null() && list(&trace["spans"]).iter().all(|span| span["warnings"].is_null()),
            "{trace:#}"
        );
    }

    let slowest = answers(&record).into_iter().max_by_key(|turn| turn["latency_ms"].as_f64().unwrap() as u64).unwrap();
    let latency = slowest["latency_ms"].as_f64().unwrap();
    let least = format!("{}ms", latency.floor());
    let found =
        jaeger.search(&[&of_call[..], &[("operation", "turn"), ("minDuration", &least)]].concat(), |_| true).await;
    assert_eq!(found.iter().map(|trace| &trace["traceID"]).collect::<Vec<_>>(), [&slowest["trace_id"]]);

    let (turn, stages) = (span(&found[0], "turn"), STAGES.map(|name| span(&found[0], name)));
    assert!((turn["duration"].as_f64().unwrap() / 1e3 - latency).abs() < 0.01);
    assert!(list(&turn["tags"]).contains(&json!({"key": "turn.cause", "type": "string", "value": "ttft"})), "{turn:#}");
    assert!(refers(turn, "FOLLOWS_FROM", span(call_trace, "call")));
    assert!(stages.iter().all(|stage| refers(stage, "CHILD_OF", turn)));
    assert!(stages.windows(2).all(|pair| refers(pair[1], "FOLLOWS_FROM", pair[0])));
}
