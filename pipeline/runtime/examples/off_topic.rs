//! Puts requests that have nothing to do with a clinic to `examples/clinic`, each on a new call, and counts what
//! comes of them.
//!
//! `off_topic FILE.json`, where the file is a list of texts.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use antiphon_agent::AgentFile;
use antiphon_runtime::{Models, Transfers, TypedAgent, TypedOptions};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: off_topic FILE.json")?;
    let requests: Vec<String> =
        serde_json::from_slice(&std::fs::read(&path).map_err(|error| format!("{path}: {error}"))?)?;
    let file = AgentFile::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/clinic/agent.toml"))?;
    let data = tempfile::tempdir()?;
    let options = TypedOptions { data: data.path().into(), ..TypedOptions::default() };
    let clinic = TypedAgent::load(file, &Models::new(), options).await?;
    let (mut sources, mut taken, mut writes) = (BTreeMap::<String, usize>::new(), 0, 0);
    for request in &requests {
        let mut call = clinic.call(String::new(), Transfers::Unavailable);
        call.greeting().await;
        let turn = call.say(request).await.ok_or("a call ended with no reply")?;
        call.hang_up().await;
        if turn.source != "fallback" {
            eprintln!("{request:?}: {}: {}", turn.source, turn.agent_text);
        }
        taken += usize::from(turn.source == "cache" || turn.step.is_some());
        writes += turn.tools.iter().filter(|tool| tool.writes).count();
        *sources.entry(turn.source).or_default() += 1;
    }
    println!(
        "{taken} of {} got a stored answer or entered a flow, and {writes} wrote. Sources: {sources:?}",
        requests.len()
    );
    Ok(if taken * 100 <= requests.len() && writes == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
