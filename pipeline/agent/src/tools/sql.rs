//! `[database]`, and a tool's `sql`.

use std::io::Read;

use antiphon_tools::{Database, Hidden, Rehearsal, Script, Statement};

use super::Names;
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;
use crate::source::decode;

const MAX_SCRIPT_BYTES: u64 = 16 << 20;
const MAX_STATEMENTS: usize = 100;

/// The database, and a copy in memory to try statements on where the file has a schema.
pub(super) struct Target {
    pub database: Database,
    rehearsal: Option<Rehearsal>,
}

impl Target {
    pub fn read(top: &Section<'_>) -> Result<Option<Self>> {
        let Some(field) = top.get("database") else { return Ok(None) };
        let section = field.section()?.only(&["schema", "seed", "file", "url"])?;
        if let Some(field) = section.get("url")
            && let Some(url) = field.optional_text()?
        {
            if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
                return Err(field.error("must start with postgres://; for SQLite, use `schema` or `file`"));
            }
            return match section.fields().find(|(key, _)| *key != "url") {
                Some((_, field)) => Err(field.error("is for SQLite only; set a PostgreSQL database up with psql")),
                None => Ok(Some(Self { database: Database::Postgres(Hidden(url)), rehearsal: None })),
            };
        }
        let file = |field: &Field<'_>| Ok(field.optional_text()?.map(|path| field.source.resolve(&path)));
        let file = section.read("file", file)?.flatten();
        let (schema, seed) = (section.get("schema"), section.get("seed"));
        if schema.is_none() && (seed.is_some() || file.is_none()) {
            return Err(field.error("needs a `schema` to make an SQLite file from, an existing `file`, or a `url`"));
        }
        let scripts = schema.iter().chain(&seed).map(script).collect::<Result<Vec<_>>>()?;
        let rehearsal = schema.map(|_| Rehearsal::new(&scripts)).transpose();
        let rehearsal = rehearsal.map_err(|cause| field.error(format_args!("cannot be made: {cause}")))?;
        Ok(Some(Self { database: Database::Sqlite { file, scripts }, rehearsal }))
    }
}

fn script(field: &Field<'_>) -> Result<Script> {
    let path = field.source.resolve(&field.filled_text()?);
    let unread =
        |cause: &dyn std::fmt::Display| field.error(format_args!("cannot be read: {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read = std::fs::File::open(&path).and_then(|file| file.take(MAX_SCRIPT_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| unread(&cause))? as u64 > MAX_SCRIPT_BYTES {
        return Err(unread(&"it is over 16 MiB; make the database with sqlite3, and name it in `database.file`"));
    }
    let text = decode(&bytes).map_err(|(line, cause)| unread(&format!("line {line}: {cause}; save it as UTF-8")))?;
    let sql = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    Ok(Script { path, sql })
}

/// A tool's statements, and the columns that it returns where they can be known.
pub(super) fn statements(
    field: &Field<'_>,
    target: Option<&Target>,
    names: &mut Names,
) -> Result<(Vec<Statement>, Option<Vec<String>>)> {
    let target =
        target.ok_or_else(|| field.error("has nothing to run on; add [database] with a `schema` or a `url`"))?;
    let (mut statements, mut columns) = (Vec::new(), Vec::new());
    for item in field.items(MAX_STATEMENTS)? {
        let (text, optional) = entry(&item)?;
        if text.contains("{{") {
            return Err(item.error("cannot hold `{{…}}`; write an argument as `:name`, with no quotes"));
        }
        for mut statement in Statement::parse(&text).map_err(|complaint| item.error(complaint))? {
            statement.must_change &= !optional;
            statement.names().try_for_each(|name| names.note_use(name, &item))?;
            let returned = target.rehearsal.as_ref().map(|rehearsal| rehearsal.columns(&statement)).transpose();
            let returned = returned.map_err(|cause| item.error(format_args!("does not fit the schema: {cause}")))?;
            columns = returned.filter(|returned| !returned.is_empty()).unwrap_or(columns);
            statements.push(statement);
        }
    }
    if statements.is_empty() {
        return Err(field.error("has no statement"));
    }
    check_distinct(&columns, field)?;
    Ok((statements, target.rehearsal.is_some().then_some(columns)))
}

pub(super) fn check_distinct(columns: &[String], field: &Field<'_>) -> Result<()> {
    match columns.iter().enumerate().find(|(at, name)| columns[..*at].contains(name)) {
        Some((_, twice)) => Err(field.error(format_args!("returns two columns named `{twice}`; rename one with AS"))),
        None => Ok(()),
    }
}

/// Text, or `{ sql = "…", optional = true }` for a statement that need not change a row.
fn entry(item: &Field<'_>) -> Result<(String, bool)> {
    if !item.value.is_table() {
        return Ok((item.text()?, false));
    }
    let section = item.section()?.only(&["sql", "optional"])?;
    let text = section.read("sql", Field::text)?.ok_or_else(|| item.error("has an entry with no `sql`"))?;
    Ok((text, section.read("optional", Field::switch)?.unwrap_or(false)))
}
