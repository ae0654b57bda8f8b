//! `antiphon models pull`: fetches embedded models ahead of their first use.

use std::io::Write;
use std::path::PathBuf;

use antiphon_runtime::{Agent, Models};

use crate::check;
use crate::failure::Failure;
use crate::telemetry::Telemetry;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download models and see that they load, so that this machine, or a copy of its cache, works offline.
    Pull {
        /// Fetch what these agents need, standbys included [default: the models of an agent that names none]
        #[arg(value_name = "AGENT.toml")]
        agents: Vec<PathBuf>,
    },
}

pub async fn run(Command::Pull { agents }: Command) -> Result<(), Failure> {
    let files = check::load_together(&agents)?;
    let _logs = Telemetry::logs_only();
    let models = Models::without_stand_ins();
    if files.is_empty() {
        models.stt(None, None).await?;
        models.llm(None).await?;
        models.tts(None).await?;
        models.embedder(None).await?;
    }
    let scratch = tempfile::tempdir().map_err(|cause| format!("cannot make a temporary folder: {cause}"))?;
    for file in files {
        let name = file.name.clone();
        let pulled = async { Agent::load(file, &models, scratch.path()).await?.fetch_the_rest(&models).await };
        pulled.await.map_err(|error| format!("agent `{name}`: {error}"))?;
    }
    let cache = std::env::var("HF_HOME").unwrap_or_else(|_| "~/.cache/huggingface".into());
    let _ = writeln!(
        std::io::stdout(),
        "The models are in {cache}. For a machine that is offline, copy that folder with its links, and name it in HF_HOME."
    );
    Ok(())
}
