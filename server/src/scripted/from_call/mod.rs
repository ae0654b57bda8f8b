//! `antiphon test --from-call`: a stored call, as a script.

mod script;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use antiphon_agent::AgentFile;
use antiphon_runtime::CallRecord;

use crate::failure::Failure;
use crate::store::{Location, Query};

#[derive(clap::Args)]
#[group(id = "stored")]
pub struct Args {
    /// Print the stored call with this id as a script, and run nothing.
    #[arg(long, value_name = "ID", conflicts_with_all = ["scripts", "repeat", "only", "speech", "live"])]
    pub from_call: Option<String>,
    /// The id of the turn that went wrong. The script ends there, and fails for as long as the agent does the same.
    #[arg(long, value_name = "TURN", requires = "from_call")]
    wrong: Option<u32>,
    /// Save the script in this new file.
    #[arg(long, short, value_name = "FILE", requires = "from_call")]
    output: Option<PathBuf>,
    /// The server's folder, which holds that call.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    #[command(flatten)]
    database: Location,
}

pub fn run(id: &str, args: &Args, agent: Option<&Path>) -> Result<(), Failure> {
    let mut call = find(id, args)?;
    if let Some(wrong) = args.wrong {
        end_at(&mut call, wrong)?;
    }
    let agent = agent.map(Path::to_owned).or(call.agent_file.as_ref().map(PathBuf::from));
    // It may need keys that this shell lacks, and the script can be written without it.
    let file = agent.as_deref().and_then(|path| {
        AgentFile::load(path).inspect_err(|error| eprintln!("note: the agent's file was not read: {error}")).ok()
    });
    let named = agent.map(|agent| as_named_from(args.output.as_deref(), &agent));
    let Some(script) = script::write(&call, named.as_deref(), file.as_ref(), args.wrong) else {
        return Err(format!("nothing was said in call {id}, so there is nothing to replay").into());
    };
    cautions(&call, file.as_ref()).for_each(|caution| eprintln!("note: {caution}"));
    let Some(path) = &args.output else {
        let _ = std::io::stdout().write_all(script.as_bytes());
        return Ok(());
    };
    // Like the store, it holds a caller's details.
    let file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path);
    let written = file.and_then(|mut file| file.write_all(script.as_bytes()));
    Ok(written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?)
}

fn find(id: &str, Args { data, database, .. }: &Args) -> Result<CallRecord, Failure> {
    let mut found = None;
    let query = Query { id: Some(id.trim().to_lowercase()), ..Query::default() };
    database.read_all(data, &query, |call| found = Some(call))?;
    let missing = || format!("{} holds no call {id:?}; the dashboard shows each call's id", data.display());
    found.ok_or_else(|| Failure::Usage(missing()))
}

fn end_at(call: &mut CallRecord, wrong: u32) -> Result<(), Failure> {
    let ids: Vec<_> = script::replayed(call).map(|turn| turn.id).collect();
    if !ids.contains(&wrong) {
        return Err(Failure::Usage(format!("--wrong must be one of this call's turns: {ids:?}")));
    }
    call.turns.retain(|turn| turn.id <= wrong);
    Ok(())
}

/// Relative when the script is saved in or under the agent's folder, so that the two can move together.
fn as_named_from(script: Option<&Path>, agent: &Path) -> PathBuf {
    let agent = std::path::absolute(agent).unwrap_or_else(|_| agent.to_owned());
    let relative = || {
        let folder = std::path::absolute(script?).ok()?.parent()?.canonicalize().ok()?;
        let below = folder.strip_prefix(agent.parent()?.canonicalize().ok()?).ok()?;
        Some(below.iter().map(|_| "..").collect::<PathBuf>().join(agent.file_name()?))
    };
    relative().unwrap_or(agent)
}

/// Why the script may not do what the call did.
fn cautions(call: &CallRecord, file: Option<&AgentFile>) -> impl Iterator<Item = &'static str> {
    let has_changed = file.zip(call.agent_hash.as_ref()).is_some_and(|(file, hash)| file.hash != *hash);
    let is_cut = call.turns.iter().flat_map(|turn| &turn.tools).any(|tool| tool.cut);
    let cautions = [
        (has_changed, "the agent's file has changed since this call"),
        (call.agent_hash.is_none(), "this call was stored without its tools' results, so they are not stubbed"),
        (call.redacted, "this call was stored redacted; put made-up names and numbers in place of the placeholders"),
        (is_cut, "a tool's arguments or rows were too large to keep whole, so its stub has only the first"),
        (call.ended_at.is_none(), "this call has not ended"),
    ];
    cautions.into_iter().filter_map(|(applies, caution)| applies.then_some(caution))
}
