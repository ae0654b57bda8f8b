//! `antiphon test`: scripted calls.

mod call;
mod database;
mod from_call;
mod inbox;
mod judge;
mod report;
mod speech;
mod stubs;
mod toml_text;

use std::path::{Path, PathBuf};

use antiphon_agent::scripted::Calls;
use antiphon_runtime::Models;

use self::report::Report;
use crate::failure::Failure;
use crate::telemetry::Telemetry;

const SUFFIX: &str = ".test.toml";

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, or folders to search for files named *.test.toml.
    #[arg(value_name = "SCRIPT", default_value = ".")]
    scripts: Vec<PathBuf>,
    /// Run only the calls whose names hold this text.
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Speak the caller's words, and give the agent what its STT hears.
    #[arg(long)]
    speech: bool,
    /// Speak them in this Piper voice, whatever the script names.
    #[arg(long, value_name = "VOICE")]
    voice: Option<String>,
    /// Let tools write outside the scratch database: to HTTP services, MCP servers and PostgreSQL.
    #[arg(long)]
    live: bool,
    /// Print the calls that pass, too.
    #[arg(long, short)]
    verbose: bool,
    /// Call this agent, whichever the scripts name.
    #[arg(long, value_name = "AGENT.toml")]
    agent: Option<PathBuf>,
    /// Make each call this many times, and report how often it passes, and how often the LLM's replies do.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1_000))]
    repeat: u16,
    /// With --repeat, the share of its runs that a call must pass.
    #[arg(long, value_name = "PERCENT", default_value_t = 100, requires = "repeat")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    min_pass: u8,
    /// Make every Nth call, from the Kth, so that N runs can share the work.
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
    /// Make each call's SQLite database afresh as DIR/scratch.db, where a mock service can share it.
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    stored: from_call::Args,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(first, step)| first.parse().ok().zip(step.parse().ok()));
    numbers.filter(|&(first, step)| (1..=step).contains(&first)).ok_or("write it like 2/4, with K from 1 to N")
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let _logs = Telemetry::logs_only();
    if let Some(id) = &args.stored.from_call {
        return from_call::run(id, &args.stored, args.agent.as_deref());
    }
    let scripts = load(&args)?;
    let (models, mut report) = (Models::new(), Report::new(args.verbose, args.min_pass.into()));
    for (path, script) in &scripts {
        let mut earlier = None;
        for call in &script.calls {
            let mut runs = Vec::new();
            for _ in 0..args.repeat {
                let played = call::play(&script.agent, &mut earlier, call, &models, &args).await;
                runs.push(played.map_err(|cause| format!("{}: {cause}", path.display()))?);
            }
            report.add(path, &call.name, &runs);
        }
    }
    report.finish()
}

/// Reads every script before any call, so that a mistake in the last shows at once.
fn load(args: &Args) -> Result<Vec<(PathBuf, Calls)>, Failure> {
    let mut paths = Vec::new();
    for given in &args.scripts {
        let before = paths.len();
        match given.is_dir() {
            true => search(given, &mut paths).map_err(|cause| format!("cannot read {}: {cause}", given.display()))?,
            false => paths.push(given.clone()),
        }
        if paths.len() == before {
            return Err(Failure::Usage(format!("{} holds no file named *{SUFFIX}", given.display())));
        }
    }
    let environment = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let only = args.only.as_deref().unwrap_or_default();
    let mut scripts = Vec::new();
    for path in paths {
        let mut script = Calls::load_for(args.agent.as_deref(), &path, &environment)?;
        script.calls.retain(|call| call.name.to_lowercase().contains(&only.to_lowercase()));
        scripts.push((path, script));
    }
    if scripts.iter().all(|(_, script)| script.calls.is_empty()) {
        return Err(Failure::Usage(format!("no call has {only:?} in its name")));
    }
    let (first, step) = args.shard;
    let mut places = (1..=step).cycle();
    scripts.iter_mut().for_each(|(_, script)| script.calls.retain(|_| places.next() == Some(first)));
    Ok(scripts)
}

/// Links to folders are not followed, so the search cannot go round in circles.
fn search(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let mut entries = std::fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') || ["node_modules", "target"].contains(&&*name) {
            continue;
        }
        if entry.file_type()?.is_dir() {
            search(&entry.path(), found)?;
        } else if name.ends_with(SUFFIX) {
            found.push(entry.path());
        }
    }
    Ok(())
}
