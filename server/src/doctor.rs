//! `antiphon doctor`: tries an agent's providers from this machine, and prints a budget that they can meet.

use std::path::PathBuf;
use std::time::Duration;

use antiphon_agent::AgentFile;
use antiphon_runtime::{Agent, Budget, Finding, Models};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::table::{Table, print, rounded};

/// Every turn pays each stage's round trip once.
const MOST_ROUND_TRIPS: Duration = Duration::from_millis(15);

#[derive(clap::Args)]
pub struct Args {
    /// The agent's file.
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// How many small requests to make of each provider. Vendors charge for them.
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=100))]
    requests: u8,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let file = AgentFile::load(&args.agent)?;
    let scratch = tempfile::tempdir().map_err(|cause| format!("cannot make a temporary folder: {cause}"))?;
    eprintln!("Trying each provider of `{}` {} times.", file.name, args.requests);
    let models = Models::new();
    let agent = Agent::load(file, &models, scratch.path()).await?;
    let examination = agent.examine(&models, args.requests.into()).await?;
    let findings = &examination.findings;

    let mut report = Table::of(findings.iter().map(row)).to_string();
    let failures: Vec<_> = findings.iter().filter_map(|it| Some((it.stage, it.first_bytes.as_ref().err()?))).collect();
    report.extend(failures.iter().map(|(stage, error)| format!("failed: {stage}: {error}\n")));
    // The small LLM answers in place of the large, not as well as it.
    let round_trips: Duration =
        findings.iter().filter(|it| it.in_use && it.stage != "small").filter_map(|it| it.round_trip).sum();
    if round_trips > MOST_ROUND_TRIPS {
        report += &format!(
            "warning: the round trips sum to {} ms, which is over {} ms; run nearer to the providers, or list `regions`\n",
            milliseconds(round_trips),
            MOST_ROUND_TRIPS.as_millis()
        );
    }
    report.extend(examination.budget.map(|budget| advice(&budget, &agent.file().budget)));
    print(&report)?;
    match failures.len() {
        0 => Ok(()),
        count => Err(format!("{count} of {} providers failed", findings.len()).into()),
    }
}

fn milliseconds(duration: Duration) -> f64 {
    rounded(duration.as_secs_f64() * 1e3, 1)
}

fn row(finding: &Finding) -> Value {
    let times = finding.first_bytes.as_deref().unwrap_or_default();
    json!({
        "stage": finding.stage,
        "provider": finding.provider,
        "model": finding.model,
        "host": finding.host,
        "round_trip_ms": finding.round_trip.map(milliseconds),
        "first_byte_ms": times.get(times.len() / 2).copied().map(milliseconds),
        "slowest_ms": times.last().copied().map(milliseconds),
        "state": if finding.in_use { "in use" } else if times.is_empty() { "failed" } else { "standby" },
    })
}

/// All of it is valid TOML, to be pasted into the agent's file.
fn advice(budget: &Budget, now: &Budget) -> String {
    let Budget { turn, pause, vad, stt, dispatch, ttft, tts, rtp } = *budget;
    let keys = ["turn", "pause", "vad", "stt", "dispatch", "ttft", "tts", "rtp"];
    let lines = keys.into_iter().zip([turn, pause, vad, stt, dispatch, ttft, tts, rtp]);
    let lines: String = lines.map(|(key, time)| format!("{key} = \"{}ms\"\n", time.as_millis())).collect();
    let verdict = if turn <= now.turn { "is within" } else { "is more than" };
    format!(
        "\n# What this set-up can meet from here. It {verdict} the {:?} that the file allows.\n[budget]\n{lines}",
        now.turn
    )
}
