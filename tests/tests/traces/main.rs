//! Spans and metrics, as the real binary gives them to a collector, to Jaeger and to Prometheus.

mod export;
mod frames;
mod jaeger;
mod metrics;
mod tools;
mod turns;

use std::time::{Duration, Instant};

use antiphon_tests::collector::{Collector, Protocol, total};
use antiphon_tests::harness::{Antiphon, Call, Server, speech};
use antiphon_tests::mocks::{Script, Vendors};
use serde_json::Value;

/// `examples/hosted` on mock vendors, exporting to a collector.
struct Traced {
    vendors: Vendors,
    collector: Collector,
    antiphon: Antiphon,
}

impl Traced {
    async fn over(protocol: Protocol) -> Self {
        let (vendors, collector) = (brisk_vendors().await, Collector::start().await);
        let antiphon = Antiphon::hosted(&vendors).envs(collector.environment(protocol));
        Self { vendors, collector, antiphon }
    }
}

/// Vendors whose replies are soon over.
async fn brisk_vendors() -> Vendors {
    let mut script = Script::default();
    // A stall in the caller's audio must not make a second sentence.
    script.stt.gap = Duration::from_millis(700);
    script.tts.word_length = Duration::from_millis(80);
    Vendors::start(script).await
}

fn question() -> Vec<i16> {
    speech::recording("hello-world")
}

/// Hears the greeting, asks so many questions, hangs up, and gives the call's record.
async fn converse(mut call: Call, questions: usize) -> Value {
    call.reply().await;
    for _ in 0..questions {
        call.exchange(&question()).await;
    }
    call.hang_up().await
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// The turns in which the LLM answered the caller.
fn answers(record: &Value) -> Vec<&Value> {
    let answers: Vec<_> = list(&record["turns"]).iter().filter(|turn| turn["source"] == "llm").collect();
    assert!(!answers.is_empty(), "{record:#}");
    answers
}

/// `/metrics`, once it meets `condition`.
async fn scrape_when(server: &Server, condition: impl Fn(&str) -> bool) -> String {
    let began = Instant::now();
    loop {
        let scrape = server.api.text("/metrics").await;
        if condition(&scrape) {
            return scrape;
        }
        assert!(began.elapsed().as_secs() < 60, "the metrics never showed what was expected:\n{scrape}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
