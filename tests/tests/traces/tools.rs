//! Tools, flows and stored answers.

use std::time::Duration;

use antiphon_tests::collector::{Protocol, Spans};
use antiphon_tests::harness::{Antiphon, repository};
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::turns::{assert_six_linked_stages, assert_sound};
use crate::{Traced, question, scrape_when, text, total};

const SCRIPT: &str = r#"
# At the `dispatch` ceiling the LLM would be asked in place of the stored answers.
[budget]
turn = "10s"
vad = "400ms"
dispatch = "2s"
ttft = "1s"

[tools.stock]
description = "Counts a part"
arguments.part = { pattern = "^[a-z]+$" }
url = "${SHOP}/{{part}}"
timeout = "30s"

[flows.bells]
keys = "1"
steps = [
  { id = "bells", call = "stock", with.part = "bells" },
  { say = "We have bells. There are {{bells.count}} on the shelf.", outcome = "counted" },
]

[answers.hours]
examples = ["What time do you open?"]
say = "We open at nine."
"#;
const SHOP_TAKES: Duration = Duration::from_millis(800);

/// A slow stock system that fails on `horns`: its address, and the `traceparent` of each request.
async fn shop() -> (String, mpsc::UnboundedReceiver<String>) {
    let (listener, (note, noted)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), mpsc::unbounded_channel());
    let count = async move |Path(part): Path<String>, headers: HeaderMap| {
        note.send(headers["traceparent"].to_str().unwrap().to_owned()).unwrap();
        tokio::time::sleep(SHOP_TAKES).await;
        (if part == "horns" { StatusCode::BAD_GATEWAY } else { StatusCode::OK }, Json(json!({"count": 12})))
    };
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/{part}", routing::get(count))).into_future());
    (address, noted)
}

fn assert_tool_agrees_with_the_api(trace: &Spans, turn: &Value, result: &str) {
    let (root, span, run) = (trace.one("turn"), trace.one("execute_tool stock"), &turn["tools"][0]);
    assert_eq!((span.parent, &span.links), (Some(root.id), &vec![trace.stage("llm.dispatch").id]));
    assert_eq!([span.attribute("gen_ai.tool.name"), span.attribute("tool.result")], ["stock", result]);
    assert_eq!(span.error.as_deref(), (result != "ok").then_some(result));
    let start_ms = (span.start.as_nanos() as i128 - root.start.as_nanos() as i128) as f64 / 1e6;
    for (measured, key) in [(start_ms, "start_ms"), (span.milliseconds(), "duration_ms")] {
        assert!((measured - run[key].as_f64().unwrap()).abs() < 0.01, "{key} is {measured}: {turn:#}");
    }
    assert!(span.end - span.start >= SHOP_TAKES);
}

#[tokio::test]
async fn tools_have_spans_and_counts_and_only_a_reply_from_the_llm_has_its_stream() {
    let (Traced { vendors, collector, .. }, (shop, mut traceparents)) =
        (Traced::over(Protocol::Http).await, shop().await);
    let hosted = std::fs::read_to_string(repository("examples/hosted/agent.toml")).unwrap();
    let antiphon = Antiphon::agent(&(hosted + SCRIPT)).envs(vendors.environment()).env("SHOP", shop);
    let server = antiphon.envs(collector.environment(Protocol::Http)).serve().await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    call.press("1").await;
    let flow = call.reply().await;
    let stored = call.exchange(&question()).await;
    let mut replies = vec![r#"@stock {"part": "horns"}"#.to_owned(), "I cannot tell just now.".to_owned()];
    replies.rotate_right(vendors.seen().llm_requests.len() % 2);
    vendors.update(|script| script.llm.replies = replies);
    // Keys start no speculative attempt, which would take the mock's replies out of step.
    call.press("2#").await;
    let llm = call.reply().await;
    let spans = collector.call(text(&call.hang_up().await["id"])).await;
    assert_sound(&spans);
    assert!(!format!("{spans:?}").contains("horns"), "an argument is in a span");

    let [flow_trace, _, llm_trace] = [(&flow, "flow"), (&stored, "cache"), (&llm, "llm")].map(|(turn, source)| {
        let trace = spans.trace(text(&turn["trace_id"]));
        assert_eq!(trace.one("turn").attribute("turn.source"), source, "{turn:#}");
        assert_six_linked_stages(&trace, spans.one("call"));
        assert_eq!(trace.named("llm.stream").count(), usize::from(source == "llm"));
        assert_eq!(trace.stage("llm.ttft").attribute("skipped") == true, source != "llm");
        trace
    });
    assert_tool_agrees_with_the_api(&flow_trace, &flow, "ok");
    assert_tool_agrees_with_the_api(&llm_trace, &llm, "502");
    let root = flow_trace.one("turn");
    assert_eq!(root.attribute("turn.outcome"), "counted");
    assert_eq!(traceparents.recv().await.unwrap(), format!("00-{}-{:016x}-01", root.trace_id(), root.id.span));

    let scrape = scrape_when(&server, |scrape| total(scrape, "antiphon_calls_ended_total", &[]) == 1.0).await;
    for (name, label, expected) in [
        ("antiphon_cache_hits_total", "", 1.0),
        ("antiphon_tool_runs_total", r#"tool="stock",result="ok""#, 1.0),
        ("antiphon_tool_runs_total", r#"tool="stock",result="502""#, 1.0),
        ("antiphon_tool_duration_seconds_count", "", 2.0),
        ("gen_ai_client_operation_duration_seconds_count", "", 1.0),
    ] {
        assert_eq!(total(&scrape, name, &[label]), expected, "{name} in\n{scrape}");
    }
}
