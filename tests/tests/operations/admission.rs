//! Which calls a node takes. The policy itself is tested in simulated time, beside its code.

use antiphon_tests::collector::total;
use antiphon_tests::harness::phone::{PCMU, Phone, eventually, header, status};
use antiphon_tests::harness::{Antiphon, Server, repository, speech};
use antiphon_tests::mocks::{Interims, Script, Vendors};
use futures_util::future::join_all;

/// No packet is late under this budget, so a loaded machine sheds no call.
const PATIENT: &str = "budget = { turn = '60s', vad = '400ms' }\nidle.after = '1h'\n";

/// `examples/hosted` on the mocks, with more keys.
pub fn hosted_with(vendors: &Vendors, keys: &str) -> Antiphon {
    let example = repository("examples/hosted/agent.toml");
    Antiphon::agent(&format!("include = {example:?}\n{keys}")).envs(vendors.environment())
}

async fn vendors() -> Vendors {
    let mut script = Script::default();
    script.stt.interims = Interims::Whole;
    Vendors::start(script).await
}

/// Dials once, and gives the final response.
async fn invite(server: &Server) -> (Phone, String) {
    let mut phone = server.phone("hosted").await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let response = phone.response().await;
    if status(&response) == Some(200) {
        phone.ack("").await
    } else {
        phone.request("ACK", "").await
    }
    (phone, response)
}

fn is_put_off(response: &str) -> bool {
    status(response) == Some(503) && header(response, "Retry-After").parse::<u32>().is_ok()
}

async fn metric(server: &Server, name: &str, label: &str) -> f64 {
    total(&server.api.text("/metrics").await, &format!("antiphon_{name}"), &[label])
}

#[tokio::test]
async fn o4_only_the_excess_of_a_burst_is_refused_and_live_calls_go_on() {
    let vendors = vendors().await;
    let server = hosted_with(&vendors, PATIENT).args(["--max-calls", "5", "--cores", "4"]).serve().await;
    let mut live = [server.dial("hosted").await, server.dial("hosted").await];
    join_all(live.iter_mut().map(|call| call.reply())).await;

    let words = speech::recording("hello-world");
    let talking = join_all(live.iter_mut().map(|call| call.exchange(&words)));
    let (turns, burst) = tokio::join!(talking, join_all((0..40).map(|_| invite(&server))));
    assert_eq!(burst.iter().filter(|(_, response)| status(response) == Some(200)).count(), 3);
    assert_eq!(burst.iter().filter(|(_, response)| is_put_off(response)).count(), 37);
    assert_eq!(metric(&server, "calls_refused_total", "full").await, 37.0);
    for (call, turn) in live.iter_mut().zip(turns) {
        assert_eq!(turn["source"], "llm", "{turn:#}");
        assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
    }
}

#[tokio::test]
async fn a_node_that_is_short_of_cpu_takes_its_first_call_and_says_why_it_refuses_more() {
    let vendors = vendors().await;
    let small = hosted_with(&vendors, PATIENT).args(["--cores", "0.01"]);
    let server = small.serve().await;
    let burst = join_all((0..10).map(|_| invite(&server))).await;
    let refused = burst.iter().filter(|(_, response)| is_put_off(response)).count();
    assert!((7..=9).contains(&refused), "{refused}");
    assert_eq!(metric(&server, "admission_refused_total", "cpu").await, refused as f64);
    assert_eq!(metric(&server, "calls_refused_total", "overloaded").await, refused as f64);
    eventually(|| server.stderr().contains("cores, and may have 0.01")).await;
    drop(server);

    let server = small.args(["--headroom", "off"]).serve().await;
    let burst = join_all((0..6).map(|_| invite(&server))).await;
    assert!(burst.iter().all(|(_, response)| status(response) == Some(200)));
}

#[tokio::test]
async fn an_embedded_voice_is_counted_from_the_answer_then_measured_and_given_back() {
    let vendors = vendors().await;
    let voiced_here = hosted_with(&vendors, &format!("{PATIENT}[tts]\nprovider = 'local'\nvoice = 'espeak-en-us'"));
    let server = voiced_here.args(["--cores", "0.05"]).serve().await;
    let mut call = server.dial("hosted").await;
    assert!(is_put_off(&invite(&server).await.1));
    let mut prober = server.phone("hosted").await;
    prober.request("OPTIONS", "").await;
    assert_eq!(status(&prober.response().await), Some(503));
    assert!(metric(&server, "admission_cores_expected", "tts").await > 0.01);
    assert_eq!(metric(&server, "admission_cores_expected", "stt").await, 0.0);

    call.reply().await;
    call.exchange(&speech::recording("hello-world")).await;
    while metric(&server, "admission_cores_used", "tts").await == 0.0 {
        assert!(call.record().await["turns"].as_array().unwrap().len() < 10, "the voice's time is never counted");
        call.exchange(&speech::recording("hello-world")).await;
    }
    call.hang_up().await;
    server.dial("hosted").await;
}

#[tokio::test]
async fn wrong_flags_are_named() {
    for (flag, value) in [("--cores", "0"), ("--cores", "NaN"), ("--headroom", "sometimes")] {
        let exit = Antiphon::agent("name = 'a'").args([flag, value]).run("serve", "").await;
        assert!(exit.code == Some(2) && exit.stderr.contains(flag), "{exit:?}");
    }
}
