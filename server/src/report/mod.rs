//! `antiphon report`: how each vendor did, whose fault the late turns were, and what it all cost.

mod figures;
mod terms;

use std::path::PathBuf;

use figures::Figures;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};
use serde_json::{Map, Value};
use terms::Terms;

use crate::failure::Failure;
use crate::store::{Before, Location, Query};
use crate::table::{Table, csv, print};

#[derive(clap::Args)]
pub struct Args {
    /// The server's folder of data. It may be in use.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    #[command(flatten)]
    database: Location,
    /// Only calls that began this long ago or later, such as 24h or 7d, or from this date or time on.
    #[arg(long, value_name = "WHEN", value_parser = time)]
    since: Option<Timestamp>,
    /// Only calls that began before this.
    #[arg(long, value_name = "WHEN", value_parser = time)]
    until: Option<Timestamp>,
    /// Only this agent's calls.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this tenant's calls.
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// The first-byte time that a stage's vendors must keep, such as llm=300ms [default: its ceiling]. Repeatable.
    #[arg(long, value_name = "STAGE=TIME", value_delimiter = ',', value_parser = terms::stage_sla)]
    sla: Vec<(terms::Stage, f64)>,
    /// A file of each vendor's prices and SLA. Without it no cost is shown.
    #[arg(long, value_name = "FILE.toml")]
    terms: Option<PathBuf>,
    /// How to print it.
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.since.zip(args.until).is_some_and(|(since, until)| since >= until) {
        return Err(Failure::Usage("--since must come before --until".into()));
    }
    let mut figures = Figures::new(Terms::load(args.terms.as_deref(), args.sla).map_err(Failure::Usage)?);
    let before = args.until.map(Before::Time);
    let query = Query { tenant: args.tenant, agent: args.agent, since: args.since, before, ..Query::default() };
    args.database.read_all(&args.data, &query, |call| figures.add(&call))?;
    let tables = figures.tables();
    Ok(print(&match args.format {
        Format::Table => text(&tables),
        Format::Csv => csv(&tables),
        Format::Json => {
            let rows = |table: Table| table.0.into_iter().map(Value::Object).collect();
            let tables: Map<_, _> = tables.into_iter().map(|(name, table)| (name.to_owned(), rows(table))).collect();
            format!("{:#}\n", Value::Object(tables))
        }
    })?)
}

fn text(tables: &[(&str, Table)]) -> String {
    let filled = tables.iter().filter(|(_, table)| !table.0.is_empty());
    filled.map(|(name, table)| format!("{}\n{table}", name.to_uppercase())).collect::<Vec<_>>().join("\n")
}

/// A date or a time with no offset is in this machine's zone.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let local = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned(TimeZone::system()).ok();
    let ago = || Zoned::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let time = text.parse().ok().or_else(|| local().or_else(ago).map(|time| time.timestamp()));
    time.ok_or("write a length such as 24h or 7d, a date such as 2026-01-05, or a time such as 2026-01-05T08:10:00Z")
}
