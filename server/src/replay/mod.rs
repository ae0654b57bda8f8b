//! `antiphon replay`: runs a call's turn engine again on what it saw, as it was or under another budget.

mod budget;
mod findings;

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use antiphon_replay::{Checksums, Log, MOST_BYTES};
use findings::Findings;

use crate::failure::Failure;
use crate::table::print;

/// A file may have grown a little by an editor's line breaks.
const LARGEST_FILE: usize = MOST_BYTES + MOST_BYTES / 16;

#[derive(clap::Args)]
pub struct Args {
    /// A call's id or the end of it, or a replay file. Calls keep one if their agent file has `replay = true`.
    #[arg(value_name = "ID|FILE")]
    call: PathBuf,
    /// The folder of data of the node that took the call. It may be in use.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    /// Read a file that has been edited on purpose.
    #[arg(long)]
    ignore_checksums: bool,
    #[command(flatten)]
    budget: budget::Args,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let path = locate(args)?;
    let checksums = if args.ignore_checksums { Checksums::Ignore } else { Checksums::Verify };
    let log = read(&path, checksums).map_err(|cause| format!("cannot replay {}: {cause}", path.display()))?;
    let budget = args.budget.in_place_of(log.header.start.settings.budget)?;
    let findings = Findings::of(&log, budget);
    print(&if args.json { format!("{:#}\n", findings.json()) } else { findings.to_string() })?;
    findings.failure().map_or(Ok(()), |cause| Err(cause.into()))
}

fn locate(args: &Args) -> Result<PathBuf, String> {
    let is_id = |id: &&str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let Some(id) = args.call.to_str().filter(is_id).filter(|_| !args.call.is_file()) else {
        return Ok(args.call.clone());
    };
    let (folder, name) = (args.data.join("recordings"), format!("{}.replay", id.to_ascii_lowercase()));
    if folder.join(&name).is_file() {
        return Ok(folder.join(name));
    }
    // The server's console shows only the end of an id.
    let files = match folder.read_dir() {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            return Err(format!("cannot read {}: {cause}", folder.display()));
        }
        files => files.into_iter().flatten().flatten(),
    };
    let mut found = files.filter(|file| file.file_name().to_string_lossy().ends_with(&name));
    match (found.next(), found.next()) {
        (Some(file), None) => Ok(file.path()),
        (Some(_), Some(_)) => Err(format!("the ids of several calls end in {id}; give more of it")),
        (None, _) => Err(format!(
            "call {id} has no replay file in {}; a call keeps one on the node that took it, if its agent file has \
             `replay = true`; name that node's folder with --data",
            args.data.display()
        )),
    }
}

fn read(path: &Path, checksums: Checksums) -> Result<Log, Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_FILE {
        return Err(format!("it is not a replay file, since none has over {} MiB", MOST_BYTES >> 20).into());
    }
    Ok(Log::read(&bytes, checksums)?)
}
