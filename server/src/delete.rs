//! `antiphon delete`: deletes a call, or all that is stored of a caller.

use std::path::PathBuf;

use crate::failure::Failure;
use crate::store::{Caller, Deleted, Location, NotDeleted, Subject};
use crate::table::print;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Args {
    /// The call with this id.
    #[arg(long, value_name = "ID", group = "subject")]
    call: Option<String>,
    /// Every call from or to this whole number.
    #[arg(long, value_name = "NUMBER", group = "subject")]
    caller: Option<Caller>,
    /// Only this tenant's.
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// Say what would be deleted, and delete nothing.
    #[arg(long)]
    dry_run: bool,
    /// The server's folder of data. It may be in use.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    #[command(flatten)]
    database: Location,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let id = args.call.unwrap_or_default().trim().to_lowercase();
    let subject = args.caller.map_or(Subject::Call(id.clone()), Subject::Caller);
    // Opening would make a store where there is none, and "nothing to delete" would then be believed.
    args.database.read_all(&args.data, &crate::store::Query { id: Some(id), ..Default::default() }, drop)?;
    let store = args.database.open(&args.data)?;
    let deleted = store.delete(&subject, args.tenant.as_deref(), args.dry_run);
    store.close();
    let deleted = deleted.map_err(|refusal| match refusal {
        NotDeleted::Unknown | NotDeleted::Ambiguous(_) => Failure::Usage(refusal.to_string()),
        NotDeleted::Live(_) | NotDeleted::Failed(_) => Failure::Other(refusal.to_string()),
    })?;
    Ok(print(&account(&deleted, args.dry_run))?)
}

fn account(Deleted { calls, messages, kept }: &Deleted, dry_run: bool) -> String {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let list = |ids: &[String]| ids.iter().map(|id| format!("  {id}\n")).collect::<String>();
    let verb = if dry_run { "Would delete" } else { "Deleted" };
    let mut text =
        format!("{verb} {} and {}.\n{}", counted(calls.len(), "call"), counted(*messages, "message"), list(calls));
    if !kept.is_empty() {
        text += "Kept, since the number was only given in the call, or the caller's only ends alike:\n";
        text += &list(kept);
    }
    text
}
