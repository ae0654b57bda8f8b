//! `antiphon check`, and the same checks for `serve`.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use antiphon_agent::{AgentFile, SttProvider};
use tracing::Level;

use crate::failure::Failure;
use crate::switchboard::dial_key;
use crate::telemetry::complain;

#[derive(clap::Args)]
pub struct Args {
    /// The files, which are also checked for a name or number that two of them share.
    #[arg(required = true, value_name = "AGENT.toml")]
    agents: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let mut gaps = 0;
    for (path, file) in args.agents.iter().zip(load(&args.agents)?) {
        gaps += file.gaps.len();
        file.gaps.iter().for_each(|gap| _ = writeln!(std::io::stderr(), "{gap}"));
        if let Some(warning) = deafness(&file) {
            complain(Level::WARN, &format!("{}: {warning}", path.display()));
        }
        if file.gaps.is_empty() {
            let _ = writeln!(std::io::stdout(), "{}: agent `{}` is valid", path.display(), file.name);
        }
    }
    match gaps {
        0 => Ok(()),
        1 => Err(Failure::Usage("1 translation is missing".into())),
        _ => Err(Failure::Usage(format!("{gaps} translations are missing"))),
    }
}

/// Reads the agents of one server. One that lacks translations still runs, and says those texts as they are written.
pub fn load_together(paths: &[PathBuf]) -> Result<Vec<AgentFile>, Failure> {
    let files = load(paths)?;
    for file in &files {
        let gaps = format!("translations are missing ({}); `antiphon check` lists them", file.gaps.len());
        for warning in (!file.gaps.is_empty()).then_some(gaps).into_iter().chain(deafness(file)) {
            complain(Level::WARN, &format!("{}: {warning}", file.path.display()));
        }
    }
    Ok(files)
}

/// Urgent rules match in every language, but only in words that the recogniser writes down.
fn deafness(file: &AgentFile) -> Option<String> {
    let endpoint = &file.stt.primary.endpoint;
    let hears_any = match file.stt.primary.provider {
        SttProvider::Local | SttProvider::OpenAiRealtime => true,
        SttProvider::OpenAi => endpoint.language.is_none(),
        _ => endpoint.model.as_ref().is_some_and(|model| model.contains("multi")),
    };
    let other = file.translations.first().filter(|_| file.script.rules.iter().any(|rule| rule.urgent))?;
    (!hears_any && endpoint.language.as_deref() != Some("multi")).then(|| {
        let (first, other) = (file.language().name(), other.language().name());
        format!("its recogniser hears only {first} until a call is switched, so it can miss an emergency in {other}; set language = \"multi\" under [stt]")
    })
}

/// Whatever is dialled must pick at most one agent.
fn load(paths: &[PathBuf]) -> Result<Vec<AgentFile>, Failure> {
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
