//! The shape of a call's traces.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;
use std::time::Duration;

use antiphon_tests::collector::{Protocol, STAGES, Span, SpanRef, Spans};
use antiphon_tests::harness::{Antiphon, repository, speech};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{Traced, answers, converse, list, question, text};

#[tokio::test]
async fn calls_at_once_each_get_whole_traces_over_http() {
    calls_at_once(Protocol::Http).await;
}

#[tokio::test]
async fn calls_at_once_each_get_whole_traces_over_grpc() {
    calls_at_once(Protocol::Grpc).await;
}

async fn calls_at_once(protocol: Protocol) {
    let traced = Traced::over(protocol).await;
    let server = traced.antiphon.serve().await;
    let records = join_all((0..6).map(async |_| converse(server.dial("hosted").await, 2).await)).await;
    let exit = server.stop().await;
    assert!(!exit.stderr.contains("traces"), "{}", exit.stderr);

    let all = traced.collector.spans();
    assert_sound(&all);
    let mut accounted_for = 0;
    for record in &records {
        let spans = all.of_call(text(&record["id"]));
        accounted_for += spans.0.len();
        let call = spans.one("call");
        assert_eq!((call.parent, call.trace_id().as_str()), (None, text(&record["trace_id"])));
        assert_eq!(call.attribute("sip.call_id"), &record["sip_call_id"]);
        assert_eq!(call.attribute("call.end_cause"), "caller_hung_up");
        assert_eq!(call.attribute("rtp.packets_received"), &record["media"]["packets_received"]);
        assert_eq!(spans.one("call.setup").parent, Some(call.id));
        assert_eq!(spans.named("turn").count(), list(&record["turns"]).len());
        for turn in list(&record["turns"]) {
            assert_six_linked_stages(&spans.trace(text(&turn["trace_id"])), call);
        }
        for turn in answers(record) {
            assert_agrees_with_the_api(&spans.trace(text(&turn["trace_id"])), turn);
        }
    }
    assert_eq!(accounted_for, all.0.len(), "every span has the `call.id` of one of the calls");
    assert_eq!(all.named("rtp.receive").chain(all.named("rtp.send")).count(), 0);
    let everything = format!("{all:?}").to_lowercase();
    assert!(!everything.contains("what time") && !everything.contains("weekdays"), "what was said is in a span");
}

/// No span is an orphan, is in another call's trace, or links to a span that was not exported or is another call's.
pub fn assert_sound(spans: &Spans) {
    let owners: HashMap<SpanRef, &Value> = spans.0.iter().map(|span| (span.id, span.attribute("call.id"))).collect();
    assert_eq!(owners.len(), spans.0.len(), "a span was exported twice");
    let mut roots = HashSet::new();
    for span in &spans.0 {
        assert!(span.attribute("call.id").is_string() && span.start <= span.end, "{span:#?}");
        assert!(!span.attributes.keys().any(|key| key.starts_with("antiphon.")), "{span:#?}");
        assert_documented(span);
        assert_eq!(span.parent.is_none(), matches!(&*span.name, "call" | "turn"), "{span:#?}");
        assert!(span.parent.is_some() || roots.insert(span.id.trace), "a trace has two roots: {span:#?}");
        for other in span.parent.iter().chain(&span.links) {
            assert_eq!(owners.get(other), Some(&span.attribute("call.id")), "{other:?}, named by {span:#?}");
        }
    }
}

fn assert_documented(span: &Span) {
    static MANUAL: LazyLock<String> = LazyLock::new(|| std::fs::read_to_string(repository("docs/tracing.md")).unwrap());
    let name = span.name.split_once(' ').map_or(span.name.clone(), |(operation, _)| format!("{operation} NAME"));
    for term in span.attributes.keys().chain([&name]) {
        assert!(MANUAL.contains(&format!("`{term}`")), "docs/tracing.md does not list `{term}`");
    }
}

pub fn assert_six_linked_stages(trace: &Spans, call: &Span) {
    let (turn, stages) = (trace.one("turn"), STAGES.map(|name| trace.stage(name)));
    assert_eq!(turn.links, [call.id]);
    assert!(stages.iter().all(|stage| stage.parent == Some(turn.id)));
    for pair in stages.windows(2) {
        assert!(pair[1].links.contains(&pair[0].id), "{} does not link to {}", pair[1].name, pair[0].name);
    }
    assert!(stages[5].links.contains(&stages[0].id), "the first packet waits for the commit too");
}

fn assert_agrees_with_the_api(trace: &Spans, turn: &Value) {
    let assert_close = |measured: f64, reported: &Value| {
        assert!((measured - reported.as_f64().expect("a time")).abs() < 0.01, "{measured} is not {reported}: {turn:#}");
    };
    let root = trace.one("turn");
    assert_close(root.milliseconds(), &turn["latency_ms"]);
    assert_eq!(root.attribute("turn.budget"), &turn["budget"]);
    for name in STAGES {
        let (span, stage) = (trace.stage(name), &turn["stages"][name]);
        assert_close(span.milliseconds(), &stage["duration_ms"]);
        assert_close((span.start.as_nanos() as i128 - root.start.as_nanos() as i128) as f64 / 1e6, &stage["start_ms"]);
        assert_eq!(span.attribute("action"), &stage["action"]);
        assert_eq!(span.attribute("provider"), &stage["provider"]);
        assert_eq!(span.attribute("ceiling_ms"), &stage["ceiling_ms"]);
    }
    assert_eq!((trace.stage("vad.silence").start, trace.stage("rtp.packetize").end), (root.start, root.end));
}

#[tokio::test]
async fn with_slow_tokens_the_first_chunk_is_voiced_and_sent_while_the_llm_writes() {
    let traced = Traced::over(Protocol::Http).await;
    let reply = "We open at eight on weekdays, at nine on Saturdays, and we stay closed all day on Sundays.";
    traced.vendors.update(|script| {
        (script.llm.replies, script.llm.token_delay) = (vec![reply.into()], Duration::from_millis(150));
    });
    let server = traced.antiphon.serve().await;
    let record = converse(server.dial("hosted").await, 1).await;
    let (spans, turn) = (traced.collector.call(text(&record["id"])).await, *answers(&record).last().unwrap());
    let trace = spans.trace(text(&turn["trace_id"]));

    let stream = trace.one("llm.stream");
    assert!(trace.stage("tts.chunk").end < stream.end && trace.one("turn").end < stream.end);
    let later: Vec<_> = trace.named("tts.chunk").filter(|chunk| chunk.attribute("chunk") != 0).collect();
    assert!(!later.is_empty());
    for chunk in later {
        assert_eq!(chunk.links, [stream.id]);
        assert_eq!(trace.named("rtp.packetize").filter(|packetize| packetize.links == [chunk.id]).count(), 1);
    }

    assert_eq!((&*stream.kind, stream.attribute("gen_ai.operation.name")), ("client", &json!("chat")));
    assert_eq!(stream.attribute("gen_ai.provider.name"), "openai");
    assert_eq!(stream.attribute("gen_ai.usage.output_tokens"), reply.split(' ').count());
    assert_eq!(stream.attribute("gen_ai.response.finish_reasons"), &json!(["stop"]));
    let request = traced.vendors.seen().llm_requests.pop().expect("a request");
    assert_eq!(stream.attribute("gen_ai.request.model"), &request.body["model"]);
    let root = trace.one("turn");
    assert_eq!(request.traceparent, Some(format!("00-{}-{:016x}-01", root.trace_id(), root.id.span)));
}

#[tokio::test]
async fn a_traceparent_on_the_invite_parents_the_call_and_a_bad_one_is_ignored() {
    let traced = Traced::over(Protocol::Http).await;
    let server = traced.antiphon.serve().await;
    let upstream = SpanRef { trace: 0x4bf92f3577b34da6a3ce929d0e0e4736, span: 0x00f067aa0ba902b7 };
    let good = format!("00-{:032x}-{:016x}-01", upstream.trace, upstream.span);
    for (header, parent) in [(&*good, Some(upstream)), ("00-not-a-trace", None)] {
        let call = server.dial_from(server.phone("hosted").await, &[("traceparent", header)]).await;
        let record = converse(call, 0).await;
        let spans = traced.collector.call(text(&record["id"])).await;
        assert_eq!(spans.one("call").parent, parent);
        assert_eq!(spans.one("call").trace_id(), record["trace_id"]);
        assert_eq!((spans.one("turn").parent, &spans.one("turn").links), (None, &vec![spans.one("call").id]));
    }
}

#[tokio::test]
async fn turns_do_not_link_to_a_call_that_upstream_chose_not_to_sample() {
    let traced = Traced::over(Protocol::Http).await;
    let server = traced.antiphon.args(["--trace-frames"]).serve().await;
    let unsampled = [("traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00")];
    let record = converse(server.dial_from(server.phone("hosted").await, &unsampled).await, 1).await;
    server.stop().await;
    let spans = traced.collector.spans();
    assert_eq!((&record["trace_id"], spans.named("call").count()), (&Value::Null, 0));
    assert_eq!(spans.named("turn").count(), list(&record["turns"]).len());
    assert_sound(&spans);
}

#[tokio::test]
async fn a_caller_who_interrupts_and_then_hangs_up_in_mid_word_leaves_sound_traces() {
    let traced = Traced::over(Protocol::Http).await;
    traced.vendors.update(|script| script.llm.replies = vec!["We are open on every day of the year. ".repeat(12)]);
    let server = traced.antiphon.args(["--trace-frames"]).serve().await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    call.say(&question()).await;
    call.first_sound().await;
    call.say(&[speech::silence(Duration::from_secs(2)), question(), question()].concat()).await;
    let record = call.hang_up().await;

    let spans = traced.collector.call(text(&record["id"])).await;
    assert_sound(&spans);
    let cut = answers(&record).into_iter().find(|turn| turn["interrupted"] == true).expect("an interrupted turn");
    let trace = spans.trace(text(&cut["trace_id"]));
    assert_eq!(trace.one("playout").attribute("interrupted"), true);
    assert!(trace.named("barge_in").any(|barge_in| barge_in.attribute("barge_in.resumed") == false));
}

#[tokio::test]
async fn what_was_said_is_in_spans_when_the_agent_file_asks() {
    let Traced { vendors, collector, .. } = Traced::over(Protocol::Http).await;
    let hosted = std::fs::read_to_string(repository("examples/hosted/agent.toml")).unwrap();
    let antiphon = Antiphon::agent(&format!("trace_text = true\n{hosted}")).envs(vendors.environment());
    let server = antiphon.envs(collector.environment(Protocol::Http)).serve().await;
    let record = converse(server.dial("hosted").await, 1).await;
    let turn = *answers(&record).last().unwrap();
    let trace = collector.call(text(&record["id"])).await.trace(text(&turn["trace_id"]));
    assert!(text(trace.one("turn").attribute("turn.caller_text")).contains("What time do you open"));
    assert_eq!(trace.one("turn").attribute("turn.agent_text"), "We open at eight on weekdays.");
}
