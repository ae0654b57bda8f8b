//! `antiphon check`, and the same checks for `serve`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use antiphon_agent::AgentFile;

use crate::failure::Failure;
use crate::switchboard::dial_key;

#[derive(clap::Args)]
pub struct Args {
    /// The files, which are also checked for a name or number that two of them share.
    #[arg(required = true, value_name = "AGENT.toml")]
    agents: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    for (path, file) in args.agents.iter().zip(load_together(&args.agents)?) {
        let _ = writeln!(std::io::stdout(), "{}: agent `{}` is valid", path.display(), file.name);
    }
    Ok(())
}

/// Reads the agents of one server, where whatever is dialled must pick at most one.
pub fn load_together(paths: &[PathBuf]) -> Result<Vec<AgentFile>, Failure> {
    let files = paths.iter().map(|path| AgentFile::load(path)).collect::<Result<Vec<_>, _>>()?;
    let mut owners = HashMap::new();
    for (index, file) in files.iter().enumerate() {
        for dialled in std::iter::once(&file.name).chain(&file.numbers) {
            if let Some(owner) = owners.insert(dial_key(dialled), index).filter(|&owner| owner != index) {
                let (first, second) = (paths[owner].display(), paths[index].display());
                return Err(Failure::Usage(format!("{second}: `{dialled}` already reaches the agent in {first}")));
            }
        }
    }
    Ok(files)
}
