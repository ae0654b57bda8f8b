//! Scores the parsers on labelled replies, and the clinic on requests that are none of its business.
//!
//! Usage, from the repository's root: `understanding FOLDER`. Mistakes go to standard error, and a missed target
//! makes the exit status 1.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use antiphon_agent::AgentFile;
use antiphon_local::Models;
use antiphon_runtime::{Transfers, TypedAgent, TypedOptions};
use antiphon_understand::Heard;
use jiff::civil::{DateTime, date};
use serde_json::Value;

/// The day on which the replies were labelled.
const NOW: DateTime = date(2019, 3, 1).at(9, 0, 0, 0);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Prints a row, and says whether the share lies in the target.
fn row(what: &str, count: usize, of: usize, target: std::ops::RangeInclusive<f64>) -> bool {
    let percent = 100.0 * count as f64 / of as f64;
    println!("| {what} | {count} of {of} | {percent:.1}% |");
    target.contains(&percent)
}

fn rows(path: &Path) -> Result<Vec<Value>> {
    let text = std::fs::read_to_string(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    Ok(serde_json::from_str(&text)?)
}

fn replies(rows: &[Value]) -> bool {
    let mut met = true;
    for field in ["date", "time", "answer"] {
        let (mut labelled, mut right, mut invented) = (0, 0, 0);
        for row in rows {
            let [asked, said] = ["asked", "said"].map(|key| row[key].as_str().unwrap_or_default());
            let heard = Heard::new(said).after(asked);
            let found = match field {
                "date" => {
                    heard.date(NOW).map(|date| date.map_or_else(|bad| format!("{bad:?}"), |date| date.to_string()))
                }
                "time" => heard.time().map(|time| time.strftime("%H:%M").to_string()),
                _ => heard.confirmation(NOW).map(|yes| if yes { "yes" } else { "no" }.into()),
            };
            let label = row[field].as_str();
            labelled += usize::from(label.is_some());
            right += usize::from(label.is_some() && found.as_deref() == label);
            invented += usize::from(label.is_none() && found.is_some());
            // A yes is labelled only where it confirms, so one with no label is no mistake.
            if found.as_deref() != label && (label.is_some() || field != "answer") {
                eprintln!("{field} {found:?}, not {label:?}: {asked} > {said}");
            }
        }
        met &= row(&format!("Labelled {field}s read right"), right, labelled, 95.0..=100.0);
        if field != "answer" {
            met &= row(
                &format!("Replies with no {field} that were given one"),
                invented,
                rows.len() - labelled,
                0.0..=5.0,
            );
        }
    }
    met
}

/// Each request is the first turn of a call of its own.
async fn off_topic(requests: &[Value]) -> Result<bool> {
    let data = tempfile::tempdir()?;
    let options = TypedOptions { data: data.path().into(), now: Some(NOW), stand_in: None };
    let file = AgentFile::load(Path::new("examples/clinic/agent.toml"))?;
    let offer = file.script.unmatched.as_ref().ok_or("the clinic has no [unmatched]")?.say.clone();
    let agent = TypedAgent::load(file, &Models::new(), options).await?;
    let (mut taken, mut ruled, mut queried, mut wrote) = (0, 0, 0, 0);
    for request in requests.iter().filter_map(Value::as_str) {
        let mut call = agent.call("+15555550100".into(), Transfers::Unavailable);
        call.greeting().await;
        let turn = call.say(request).await.ok_or_else(|| format!("no reply to {request:?}"))?;
        match turn.source.as_str() {
            "flow" | "cache" => taken += 1,
            "rule" => ruled += 1,
            _ => queried += usize::from(!turn.agent_text.contains(&offer)),
        }
        if !turn.agent_text.contains(&offer) {
            eprintln!("{}: {request} > {}", turn.source, turn.agent_text);
        }
        wrote += usize::from(turn.tools.iter().any(|tool| tool.writes));
        call.hang_up().await;
    }
    let of = requests.len();
    Ok(row("Off-topic requests that entered a flow or got a stored answer", taken, of, 0.0..=1.0)
        & row("Off-topic requests that fired a rule", ruled, of, 0.0..=100.0)
        & row("Off-topic requests that were asked what they meant", queried, of, 0.0..=100.0)
        & row("Off-topic requests that wrote anything", wrote, of, 0.0..=0.0))
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let folder = std::env::args().nth(1).ok_or("name the folder of appointment-replies.json and off-topic.json")?;
    let folder = Path::new(&folder);
    println!("| measure | count | share |\n|---|---|---|");
    let met = replies(&rows(&folder.join("appointment-replies.json"))?)
        & off_topic(&rows(&folder.join("off-topic.json"))?).await?;
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
