//! Breakers, probes, regions and outliers, on a running server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use antiphon_tests::collector::{Collector, Protocol, total};
use antiphon_tests::harness::{Antiphon, Call, Detour, Server};
use antiphon_tests::mocks::{Fault, Faults, Vendors};
use futures_util::future::join_all;
use serde_json::Value;

use crate::bad_input::fails;
use crate::desk::{QUESTION, agent, desk, gauge_reaches, ms, number, provider, text, vendors, words};

/// An LLM and a standby for its failures, each of which answers with its name.
struct Pair {
    primary: Vendors,
    _standby: Vendors,
    server: Server,
}

impl Pair {
    /// `llm` holds more keys of the primary's table.
    async fn serve(top: &str, llm: &str) -> Self {
        let (primary, standby) = (answering("Primary.").await, answering("Standby.").await);
        let table = format!("{}{llm}\n", provider("llm", &primary));
        let file = agent("agent", &standby, top).replace(&provider("llm", &standby), &table);
        let server = Antiphon::agent(&(file + &provider("llm.standby", &standby) + "when = \"failed\"")).serve().await;
        Self { primary, _standby: standby, server }
    }

    async fn breaker_is(&self, open: bool) {
        gauge_reaches(&self.server, "breaker_open", "stage=\"llm\"", u8::from(open).into()).await;
    }

    /// Makes the primary fail three turns, which the caller does not notice.
    async fn trip(&self) -> Call {
        self.primary.update(|script| script.llm.faults = Fault::Refuse(500).always());
        let mut call = self.server.dial("agent").await;
        for _ in 0..3 {
            assert_eq!(ask(&mut call).await["agent_text"], "Standby.");
        }
        self.breaker_is(true).await;
        call
    }

    /// A probe's request has no history, and no keys in it.
    fn callers_requests(&self) -> usize {
        let requests = self.primary.seen().llm_requests;
        requests.iter().filter(|request| request.messages().iter().any(|(_, text)| text.contains("keypad"))).count()
    }
}

async fn answering(reply: &str) -> Vendors {
    let vendors = vendors().await;
    vendors.update(|script| script.llm.replies = vec![reply.into()]);
    vendors
}

async fn ask(call: &mut Call) -> Value {
    call.press("#").await;
    call.reply().await
}

#[tokio::test]
async fn an_open_breaker_spares_every_call_the_primary_until_real_requests_to_it_succeed() {
    let pair = Pair::serve("", "health.interval = \"200ms\"").await;
    let mut first = pair.trip().await;
    let before = pair.callers_requests();
    assert_eq!(ask(&mut pair.server.dial("agent").await).await["agent_text"], "Standby.");
    assert_eq!(pair.callers_requests(), before);

    pair.primary.update(|script| script.llm.faults = Faults::default());
    pair.breaker_is(false).await;
    assert_eq!(ask(&mut first).await["agent_text"], "Primary.");
    let (metrics, log) = (pair.server.api.text("/metrics").await, pair.server.stderr());
    assert_eq!(total(&metrics, "antiphon_breaker_trips_total", &["reason=\"failures\""]), 1.0);
    assert_eq!(total(&metrics, "antiphon_provider_errors_total", &["stage=\"llm\""]), 3.0);
    assert!(
        log.contains("requests keep failing") && log.contains("closed again") && !log.contains(Vendors::KEY),
        "{log}"
    );
}

#[tokio::test]
async fn a_primary_that_has_become_slow_for_every_call_is_passed_over() {
    let (primary, standby) = (answering("Primary.").await, answering("Standby.").await);
    // No request is late enough to be raced.
    let file = agent("agent", &primary, "[budget]\nturn = \"60s\"") + &provider("llm.standby", &standby);
    let server = Antiphon::agent(&file).serve().await;
    let mut calls = join_all((0..5).map(|_| server.dial("agent"))).await;
    let slow = 5_000;
    for (delay, answer) in [(0, "Primary."), (0, "Primary."), (0, "Primary."), (slow, "Primary."), (slow, "Standby.")] {
        primary.update(|script| script.llm.first_token_delay = ms(delay));
        for turn in join_all(calls.iter_mut().map(ask)).await {
            assert_eq!(turn["agent_text"], answer);
        }
    }
    assert_eq!(total(&server.api.text("/metrics").await, "antiphon_breaker_trips_total", &["reason=\"slow\""]), 1.0);
}

#[tokio::test]
async fn a_pinned_agent_goes_on_asking_its_primary_first() {
    let pair = Pair::serve("pinned = true", "health.interval = \"1h\"").await;
    let mut call = pair.trip().await;
    pair.primary.update(|script| script.llm.faults = Faults::default());
    assert_eq!(ask(&mut call).await["agent_text"], "Primary.");
}

#[tokio::test]
async fn probes_find_a_dead_provider_before_any_caller_does() {
    let pair = Pair::serve("", "health = { interval = \"100ms\", failures = 2 }").await;
    pair.primary.kill();
    pair.breaker_is(true).await;
    let mut call = pair.server.dial("agent").await;
    assert_eq!(ask(&mut call).await["agent_text"], "Standby.");
    assert!(call.hang_up().await["providers"].as_array().unwrap().iter().all(|provider| provider["errors"] == 0));
    pair.primary.revive();
    pair.breaker_is(false).await;
}

#[tokio::test]
async fn recognisers_and_voices_are_probed_back_into_use_too() {
    let (primary, standby) = (vendors().await, vendors().await);
    standby.update(|script| script.stt.hears = vec!["Standing by.".into()]);
    let file =
        agent("agent", &primary, "").replace("timeout = \"2m\"", "timeout = \"2m\"\nhealth.interval = \"100ms\"");
    let standbys =
        ["stt", "llm", "tts"].map(|stage| provider(&format!("{stage}.standby"), &standby) + "when = \"failed\"\n");
    let server = Antiphon::agent(&(file + &standbys.concat())).serve().await;
    let mut call = server.dial("agent").await;
    primary.kill();
    gauge_reaches(&server, "breaker_open", "", 3.0).await;
    assert_eq!(call.exchange(&words()).await["caller_text"], "Standing by.");
    primary.revive();
    gauge_reaches(&server, "breaker_open", "", 0.0).await;
    let turn = server.dial("agent").await.exchange(&words()).await;
    assert_eq!(turn["caller_text"], QUESTION);
    assert_ne!(turn["stages"]["tts.chunk"]["action"], "failed_over");
}

#[tokio::test]
async fn a_queue_deeper_than_ten_opens_the_breaker() {
    let waiting = Arc::new(AtomicU32::new(6));
    let shown = waiting.clone();
    let page = move || async move {
        let gauge = |model, depth| format!("vllm:num_requests_waiting{{model_name=\"{model} }}\"}} {depth}.0\n");
        gauge("a", 5) + &gauge("b", shown.load(Ordering::Relaxed)) + "vllm:num_requests_waiting_by_reason 99\n"
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let health =
        format!("health = {{ interval = \"100ms\", url = \"http://{}/metrics\" }}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/metrics", axum::routing::get(page))).into_future());
    let pair = Pair::serve("", &health).await;
    pair.breaker_is(true).await;
    waiting.store(5, Ordering::Relaxed);
    pair.breaker_is(false).await;
    assert!(pair.server.stderr().contains("11 requests are waiting"), "{}", pair.server.stderr());
}

#[tokio::test]
async fn the_nearest_region_is_used_and_the_others_stand_by() {
    let (far, near, dead) = (answering("Far.").await, answering("Near.").await, vendors().await);
    let detour = Detour::to(&far.llm_url(), ms(1_000)).await;
    dead.kill();
    let regions = format!("regions = {:?}", [dead.llm_url(), detour.url.clone(), near.llm_url()]);
    let file = agent("agent", &far, "[budget]\nturn = \"60s\"\nvad = \"400ms\"");
    let server = Antiphon::agent(&file.replace(&format!("url = \"{}\"", far.llm_url()), &regions)).serve().await;
    let mut call = server.dial("agent").await;
    assert_eq!(ask(&mut call).await["agent_text"], "Near.");
    near.kill();
    assert_eq!(ask(&mut call).await["agent_text"], "Far.");
}

#[tokio::test]
async fn an_outlier_is_flagged_on_its_span_and_counted() {
    let (collector, (vendors, antiphon)) = (Collector::start().await, desk("").await);
    vendors.update(|script| script.llm.replies = vec!["Yes.".into()]);
    let server = antiphon.envs(collector.environment(Protocol::Http)).serve().await;
    let mut call = server.dial("agent").await;
    for _ in 0..10 {
        assert!(ask(&mut call).await["stages"]["llm.ttft"]["z_score"].is_null());
    }
    vendors.update(|script| script.llm.first_token_delay = ms(5_000));
    let turn = ask(&mut call).await;
    let ttft = &turn["stages"]["llm.ttft"];
    assert!(ttft["outlier"] == true && number(&ttft["z_score"]) > 3.0, "{turn:#}");
    let trace = collector.call(text(&call.hang_up().await["id"])).await.trace(text(&turn["trace_id"]));
    assert_eq!(
        ["outlier", "z_score"].map(|key| trace.stage("llm.ttft").attribute(key)),
        [&ttft["outlier"], &ttft["z_score"]]
    );
    let metrics = server.api.text("/metrics").await;
    assert_eq!(total(&metrics, "antiphon_stage_outliers_total", &["stage=\"llm.ttft\""]), 1.0);
}

#[tokio::test]
async fn mistakes_in_these_settings_are_named() {
    let hosted = "[llm]\nprovider = \"openai\"\nurl = \"http://127.0.0.1:1/v1\"\n";
    for (wrong, named) in [
        (format!("{hosted}regions = [\"eu.example\"]"), "`llm.regions` has no scheme"),
        (format!("{hosted}health.interval = 10"), "`llm.health.interval` needs a unit"),
        (format!("{hosted}health.failures = 0"), "must be from 1 to 1000"),
        (format!("{hosted}health.max_queue = 5"), "needs `health.url`"),
        (format!("{hosted}health.url = \"metrics\""), "`llm.health.url` must be an address"),
        ("llm.health.interval = \"1s\"".into(), "means nothing to the `local` provider"),
        ("fallback.transfer = \"desk\"".into(), "[transfers]"),
        ("transfers.desk = \"sip:a@b.test\"\nfallback.transfer = \"dsk\"".into(), "did you mean `desk`?"),
    ] {
        fails(&Antiphon::agent(&format!("name = \"agent\"\n{wrong}")), "check", 2, &["agent.toml:", named]).await;
    }
}
