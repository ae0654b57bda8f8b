//! Makes thirty spoken calls to `examples/clinic`, and prints how many finish and how soon answers begin.
//!
//! `clinic_calls [AT_ONCE [FIRST LAST]]`. Transcripts go to standard error.

#[path = "../tests/clinic/parent.rs"]
mod parent;
#[path = "../tests/clinic/records.rs"]
mod records;

use std::process::ExitCode;

use antiphon_tests::harness::{Antiphon, repository};
use futures_util::{StreamExt, stream};
use parent::{Exchange, parents};
use records::{Records, Verdict};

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

#[tokio::main]
async fn main() -> ExitCode {
    let numbers: Vec<usize> = std::env::args().skip(1).map(|number| number.parse().expect("a number")).collect();
    let mut parents = parents();
    if let [_, first, last] = numbers[..] {
        parents.retain(|parent| (first..=last).contains(&(parent.index + 1)));
    }
    let at_once = numbers.first().copied().unwrap_or(1).max(1);
    let clinic = Antiphon::file(repository("examples/clinic/agent.toml")).env("CLINIC_TIME_ZONE", "UTC");
    let server = clinic.serve().await;
    let records = Records::open(&clinic);
    records.enrol(&parents);
    for parent in &mut parents {
        parent.rehearse().await;
    }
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
    row("Held", &held);
    if wrong == 0 && done * 10 >= calls.len() * 9 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
