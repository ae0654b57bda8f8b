//! `antiphon keys`: a tenant's own provider keys.

use std::io::{BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use antiphon_agent::TenantKeys;
use antiphon_providers::Secret;

use crate::failure::Failure;

/// More than any key, so that one which is too long is refused and not cut.
const LONGEST_LINE: u64 = 16_384;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read a key from standard input, and store it under ANTIPHON_MASTER_KEY.
    Set(Key),
    /// Print the names of the tenant's keys.
    List {
        /// An agent's file, which names the tenant and the file of keys.
        #[arg(value_name = "AGENT.toml")]
        agent: PathBuf,
    },
    /// Remove a key.
    Remove(Key),
}

#[derive(clap::Args)]
struct Key {
    /// An agent's file, which names the tenant and the file of keys.
    #[arg(value_name = "AGENT.toml")]
    agent: PathBuf,
    /// The variable that it stands in for, such as OPENAI_API_KEY.
    name: String,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let open = |agent: &Path| TenantKeys::of_agent(agent, &|name| std::env::var(name).ok());
    let changed = |verb, keys: &TenantKeys, name| {
        vec![format!(
            "{verb} {name} for the tenant `{}`. A running server sees this once it is restarted.",
            keys.tenant()
        )]
    };
    let lines = match args.action {
        Action::Set(Key { agent, name }) => {
            let keys = open(&agent)?;
            keys.set(&name, &read_key()?).map(|()| changed("Set", &keys, name))
        }
        Action::List { agent } => open(&agent)?.names(),
        Action::Remove(Key { agent, name }) => {
            let keys = open(&agent)?;
            keys.remove(&name).map(|()| changed("Removed", &keys, name))
        }
    };
    lines.map_err(Failure::Usage)?.iter().for_each(|line| _ = writeln!(std::io::stdout(), "{line}"));
    Ok(())
}

/// A key is never an argument, which other users and the shell's history would see.
fn read_key() -> Result<Secret, Failure> {
    let is_typed = std::io::stdin().is_terminal();
    let echo = |setting| is_typed && Command::new("stty").arg(setting).stdin(Stdio::inherit()).status().is_ok();
    if is_typed {
        eprint!("Paste the key{}: ", if echo("-echo") { " (it is not shown)" } else { "" });
    }
    let mut line = String::new();
    let read = std::io::stdin().lock().take(LONGEST_LINE).read_line(&mut line);
    if echo("echo") {
        eprintln!();
    }
    read.map_err(|cause| Failure::Usage(format!("cannot read the key from standard input: {cause}")))?;
    Ok(Secret::new(line.trim_start_matches('\u{feff}').trim()))
}
