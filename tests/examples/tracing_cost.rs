//! What tracing costs in CPU, with 50 calls on `examples/hosted`. `scripts/bench` runs it.
//!
//! A machine's speed drifts by more than the cost that is sought. So two servers run side by side under the same
//! load, one with tracing off, and each is charged the CPU time of its own process.

use std::time::Duration;

use antiphon_tests::collector::{Protocol, Receiver, total};
use antiphon_tests::harness::{Antiphon, Server, speech};
use antiphon_tests::mocks::{Script, Vendors};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

const CALLS: u32 = 50;
/// Each caller asks a question this often, which is about as fast as a conversation can go.
const TURN: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
enum Tracing {
    Off,
    Default,
    Frames,
}

/// What a server has used and done.
#[derive(Clone, Copy, Default)]
struct Usage {
    cpu_seconds: f64,
    turns: f64,
    spans: f64,
    dropped: f64,
}

impl Usage {
    async fn of(server: &Server) -> Self {
        let scrape = server.api.text("/metrics").await;
        assert_eq!(total(&scrape, "antiphon_calls_active", &[]), f64::from(CALLS), "a call was lost");
        Self {
            cpu_seconds: cpu_seconds(server.pid()),
            turns: total(&scrape, "antiphon_turns_total", &[]),
            spans: total(&scrape, "antiphon_spans_exported_total", &[]),
            dropped: total(&scrape, "antiphon_spans_dropped_total", &[]),
        }
    }

    fn add_change(&mut self, before: Self, after: Self) {
        self.cpu_seconds += after.cpu_seconds - before.cpu_seconds;
        self.turns += after.turns - before.turns;
        self.spans += after.spans - before.spans;
        self.dropped += after.dropped - before.dropped;
    }
}

#[tokio::main]
async fn main() {
    let rounds: usize = std::env::args().nth(1).map_or(3, |rounds| rounds.parse().expect("a number of rounds"));
    let seconds = MEASURED.as_secs_f64() * rounds as f64;
    println!(
        "| tracing | CPU, % of a core | beside it, off | cost | turns, and beside it | spans a second | dropped |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (name, tracing) in [("off", Tracing::Off), ("default", Tracing::Default), ("`--trace-frames`", Tracing::Frames)]
    {
        let (mut on, mut off) = (Usage::default(), Usage::default());
        for round in 0..rounds {
            // Taking turns to be first evens out whatever that is worth.
            let mut pair = [(tracing, &mut on), (Tracing::Off, &mut off)];
            pair.rotate_left(round % 2);
            side_by_side(pair).await;
        }
        println!(
            "| {name} | {:.1} | {:.1} | {:+.1}% | {}, {} | {:.0} | {} |",
            on.cpu_seconds / seconds * 100.0,
            off.cpu_seconds / seconds * 100.0,
            (on.cpu_seconds / off.cpu_seconds - 1.0) * 100.0,
            on.turns,
            off.turns,
            on.spans / seconds,
            on.dropped.abs(),
        );
    }
}

async fn side_by_side(pair: [(Tracing, &mut Usage); 2]) {
    let (vendors, collector) = (Vendors::start(script()).await, Receiver::on_free_ports(drop).await);
    let exporting = collector.environment(Protocol::Http).into_iter().filter(|(name, _)| !name.starts_with("OTEL_BSP"));
    let servers = join_all(pair.iter().map(async |(tracing, _)| {
        let antiphon = match tracing {
            Tracing::Off => Antiphon::hosted(&vendors),
            Tracing::Default => Antiphon::hosted(&vendors).envs(exporting.clone()),
            Tracing::Frames => Antiphon::hosted(&vendors).envs(exporting.clone()).args(["--trace-frames"]),
        };
        antiphon.serve().await
    }))
    .await;
    let callers = servers.iter().flat_map(|server| (0..CALLS).map(move |nth| talk(server, TURN * nth / CALLS)));
    let measure = async {
        sleep(2 * TURN).await;
        let before = join_all(servers.iter().map(Usage::of)).await;
        sleep(MEASURED).await;
        (before, join_all(servers.iter().map(Usage::of)).await)
    };
    let (before, after) = tokio::select! {
        _ = join_all(callers) => unreachable!("callers never stop"),
        measured = measure => measured,
    };
    for (index, (_, usage)) in pair.into_iter().enumerate() {
        usage.add_change(before[index], after[index]);
    }
}

/// A fast vendor's delays, and a reply of two phrases.
fn script() -> Script {
    let (mut script, delay) = (Script::default(), Duration::from_millis(100));
    (script.stt.final_delay, script.llm.first_token_delay, script.tts.first_audio_delay) = (delay, delay, delay);
    script.llm.token_delay = Duration::from_millis(5);
    script.llm.replies = vec!["We open at eight on weekdays, and at nine on Saturdays.".into()];
    script
}

/// It never reads the API, which would add work that is no part of a call.
async fn talk(server: &Server, wait: Duration) {
    let question = speech::recording("hello-world");
    // Real calls' packets are not in step.
    sleep(wait + Duration::from_millis(fastrand::u64(..20))).await;
    let mut call = server.dial("hosted").await;
    let mut next = Instant::now() + Duration::from_millis(1500);
    loop {
        sleep_until(next).await;
        next += TURN;
        call.say(&question).await;
    }
}

#[cfg(target_os = "linux")]
fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).expect("the server is running");
    // proc(5): `utime` and `stime` are the 12th and 13th fields after the name, in hundredths of a second.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().expect("a number") / 100.0).sum()
}

#[cfg(not(target_os = "linux"))]
fn cpu_seconds(pid: u32) -> f64 {
    let ps = std::process::Command::new("ps").args(["-o", "time=", "-p", &pid.to_string()]).output().expect("ps runs");
    let time = String::from_utf8_lossy(&ps.stdout);
    time.trim().split(':').fold(0.0, |sum, part| sum * 60.0 + part.parse::<f64>().expect("a time"))
}
