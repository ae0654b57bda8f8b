//! `antiphon import`: stores records and messages that another store's API gave.

use std::io::BufRead;
use std::path::PathBuf;

use antiphon_runtime::{CallRecord, MessageRecord};

use crate::failure::Failure;
use crate::store::{Imported, Location, Store};
use crate::table::print;

/// Lines that are written in one transaction.
const BATCH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The server's folder of data. It may be in use.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    #[command(flatten)]
    database: Location,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let store = args.database.open(&args.data)?;
    let counts = store_lines(&store, std::io::stdin().lock());
    store.close();
    let (read, added) = counts?;
    Ok(print(&format!("Added {added} of {read}. Any others were there already, or had been deleted.\n"))?)
}

/// Returns how many were read, and how many of those added.
fn store_lines(store: &Store, input: impl BufRead) -> Result<(usize, usize), Failure> {
    store.use_extensions()?;
    let (mut batch, mut read, mut added) = (Vec::new(), 0, 0);
    for (index, line) in input.lines().enumerate() {
        let wrong = |cause| Failure::Usage(format!("line {}: {cause}; mend it, and import the whole again", index + 1));
        batch.extend(line.map_err(|cause| cause.to_string()).and_then(|line| parse(&line)).map_err(wrong)?);
        if batch.len() == BATCH {
            (read, added) = (read + BATCH, added + store.import(&std::mem::take(&mut batch))?);
        }
    }
    Ok((read + batch.len(), added + store.import(&batch)?))
}

fn parse(line: &str) -> Result<Option<Imported>, String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(None);
    }
    let call = match serde_json::from_str::<CallRecord>(line) {
        Ok(call) => call,
        Err(cause) => {
            let message = serde_json::from_str::<MessageRecord>(line);
            let message = message.map_err(|other| format!("it is no call ({cause}) and no message ({other})"))?;
            return Ok(Some(Imported::Message(message.into())));
        }
    };
    // The id names the call's files.
    if !uuid::Uuid::try_parse(&call.id).is_ok_and(|id| id.to_string() == call.id) {
        return Err(format!("a call's id is a UUID in lower case, and this is {:?}", call.id));
    }
    if call.ended_at.is_none() {
        return Err(format!("call {} has not ended", call.id));
    }
    Ok(Some(Imported::Call(call.into())))
}
