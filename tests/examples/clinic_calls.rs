//! Makes thirty spoken calls to `examples/clinic`, and prints how many finish and how soon answers begin.
//!
//! `clinic_calls [AT_ONCE [FIRST LAST]]`. Transcripts go to standard error. With 0 at once it only voices the callers,
//! whose lines are kept in `target/clinic-callers`.

#[path = "../tests/clinic/parent.rs"]
mod parent;
#[path = "../tests/clinic/records.rs"]
mod records;
#[path = "../tests/clinic/voices.rs"]
mod voices;

use std::path::PathBuf;
use std::process::ExitCode;

use antiphon_tests::harness::{Antiphon, repository};
use futures_util::{StreamExt, stream};
use parent::{Exchange, parents};
use records::{Records, Verdict};

const SLOWEST_SHOWN: usize = 12;
const STAGES: [&str; 6] = ["vad.silence", "stt.finalize", "llm.dispatch", "llm.ttft", "tts.chunk", "rtp.packetize"];

/// When the answer began on the wire. Asking again is no answer, so it never began.
fn answer_ms(exchange: &Exchange) -> f64 {
    let ms = |key: &str| exchange.turn[key].as_f64();
    match ms("answer_ms").zip(ms("latency_ms")).filter(|_| exchange.turn["source"] != "fallback") {
        // After an acknowledgement, only the server knows where the answer begins.
        Some((answer, first_sound)) => exchange.first_sound.as_secs_f64() * 1e3 + answer - first_sound,
        None => f64::INFINITY,
    }
}

fn row(name: &str, exchanges: &[&Exchange]) {
    let mut times: Vec<_> = exchanges.iter().map(|exchange| answer_ms(exchange)).collect();
    times.sort_by(f64::total_cmp);
    let at = |share: usize| match times.get(times.len() * share / 100) {
        Some(ms) if ms.is_finite() => format!("{ms:.0} ms"),
        Some(_) => "asked again".into(),
        None => String::new(),
    };
    let (asked_again, in_time) = (times.iter().filter(|ms| ms.is_infinite()), times.iter().filter(|ms| **ms < 500.0));
    println!("| {name} | {} | {} | {} | {} | {} |", times.len(), asked_again.count(), in_time.count(), at(50), at(95));
}

/// Each stage is given as its start and its end, from the caller's last speech sample.
fn slowest(answered: &mut [&Exchange]) {
    answered.sort_by(|a, b| answer_ms(b).total_cmp(&answer_ms(a)));
    println!("\n| Slowest answers | Heard | Step | {} |\n|{}", STAGES.join(" | "), "---|".repeat(STAGES.len() + 3));
    for exchange in answered.iter().take(SLOWEST_SHOWN) {
        let turn = &exchange.turn;
        let stages = STAGES.map(|name| {
            let [start, length] = ["start_ms", "duration_ms"].map(|key| turn["stages"][name][key].as_f64());
            start.zip(length).map(|(start, length)| format!("{start:.0} to {:.0}", start + length)).unwrap_or_default()
        });
        let step = turn["step"].as_str().unwrap_or_default();
        println!("| {:.0} ms | {} | {step} | {} |", answer_ms(exchange), turn["caller_text"], stages.join(" | "));
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let numbers: Vec<usize> = std::env::args().skip(1).map(|number| number.parse().expect("a number")).collect();
    let mut parents = parents();
    if let [_, first, last] = numbers[..] {
        parents.retain(|parent| (first..=last).contains(&(parent.index + 1)));
    }
    let at_once = numbers.first().copied().unwrap_or(1);
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| repository("target"), PathBuf::from);
    for parent in &mut parents {
        parent.voiced.folder = Some(target.join("clinic-callers"));
        parent.rehearse().await;
        parent.rehearse_second_tries().await;
    }
    if at_once == 0 {
        return ExitCode::SUCCESS;
    }
    let clinic = Antiphon::file(repository("examples/clinic/agent.toml")).env("CLINIC_TIME_ZONE", "UTC");
    let server = clinic.serve().await;
    let records = Records::open(&clinic);
    records.enrol(&parents);
    let calls = stream::iter(parents).map(async |mut parent| {
        let before = records.visits(&parent);
        let exchanges = parent.call(&server).await;
        let verdict = records.judge(&parent, &before);
        eprintln!("{}. {} by {}: {verdict:?}", parent.index + 1, parent.task, parent.voice);
        exchanges.iter().for_each(|exchange| eprintln!("{exchange}"));
        (verdict, exchanges)
    });
    let calls: Vec<_> = calls.buffer_unordered(at_once).collect().await;

    let count = |verdict| calls.iter().filter(|(given, _)| *given == verdict).count();
    let (done, wrong) = (count(Verdict::Done), count(Verdict::WrongRow));
    println!("{done} of {} calls finished their task, {at_once} at a time. {wrong} wrote a wrong row.\n", calls.len());
    let spoken = calls.iter().flat_map(|(_, exchanges)| exchanges).filter(|exchange| exchange.turn["keys"] == "");
    let (held, others): (Vec<_>, Vec<_>) = spoken.partition(|exchange| exchange.turn["budget"] == "held");
    println!("| Spoken turns | Count | Asked again | Under 500 ms | p50 | p95 |\n|---|---|---|---|---|---|");
    row("Not held", &others);
    let mut answered: Vec<_> = others.iter().copied().filter(|exchange| answer_ms(exchange).is_finite()).collect();
    row("Not held, and answered", &answered);
    row("Held", &held);
    slowest(&mut answered);
    if wrong == 0 && done * 10 >= calls.len() * 9 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
