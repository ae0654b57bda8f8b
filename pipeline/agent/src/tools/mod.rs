//! `[tools.NAME]`, with the `[database]`, `[services.NAME]` and `[mcp.NAME]` that they run on.

mod arguments;
mod http;
mod mcp;
mod services;
mod sql;
mod steps;

use std::time::Duration;

use antiphon_tools::{Action, Path, Picking, Tool, Toolset};

use self::arguments::Names;
use crate::error::{Result, nearest, one_of};
use crate::extensions;
use crate::field::Field;
use crate::section::Section;

const KEYS: &[&str] = &["description", "arguments", "writes", "flows_only", "timeout"];
/// The key that makes a tool of each kind, then the other keys of that kind.
const KINDS: [&[&str]; 5] =
    [&["sql"], http::KEYS, &["steps"], &["mcp", "tool", "rows", "pick"], &["function", "rows", "pick"]];
/// What the LLM is offered besides the agent's own tools.
const BUILT_IN: [&str; 4] = ["hang_up", "transfer", "start_flow", "answer_question"];
/// OpenAI takes 128, the built-in ones included.
const MAX_TOOLS: usize = 120;

pub(crate) fn read(top: &Section<'_>) -> Result<Toolset> {
    let (database, services, servers) = (sql::Target::read(top)?, services::read(top)?, mcp::servers(top)?);
    let mut tools = Vec::new();
    for (name, field) in entries(top, "tools")? {
        if tools.len() == MAX_TOOLS {
            return Err(field.error(format_args!("is one too many; an agent may have {MAX_TOOLS} tools")));
        }
        if BUILT_IN.contains(&name) {
            return Err(field.error("has the name of a built-in tool; choose another"));
        }
        check_name(name, &field)?;
        let section = field.section()?.only(&[KEYS, &KINDS.concat()].concat())?;
        let mut kinds = KINDS.iter().filter_map(|keys| Some((section.get(keys[0])?, *keys)));
        let (Some((kind, keys)), None) = (kinds.next(), kinds.next()) else {
            return Err(field.error("needs exactly one of `sql`, `url`, `steps`, `mcp` or `function`"));
        };
        if let Some((_, stray)) = section.fields().find(|(key, _)| !KEYS.contains(key) && !keys.contains(key)) {
            return Err(stray.error(format_args!("does not go with `{}`; remove it", keys[0])));
        }
        let arguments = arguments::read(&section)?;
        let mut names = Names::new(&arguments);
        let (action, writes, columns) = match keys[0] {
            "sql" => {
                let (statements, columns) = sql::statements(&kind, database.as_ref(), &mut names)?;
                let writes = statements.iter().any(|statement| statement.writes());
                (Action::Sql(statements), writes, columns)
            }
            "url" | "steps" => {
                let steps = match keys[0] {
                    "url" => vec![steps::request(&section, &kind, &services, &mut names)?],
                    _ => steps::read(&kind, &services, &mut names)?,
                };
                let writes = steps.iter().any(|step| step.writes);
                let columns = steps.last().and_then(|step| step.columns.clone());
                (Action::Http(steps), writes, columns)
            }
            "function" => {
                let known = extensions::functions();
                if known.is_empty() {
                    return Err(kind.error("names Rust code, and this program has none; run the program that adds it"));
                }
                let picking = picking(&section)?;
                let columns = picking.columns();
                names.use_all();
                (Action::Function(kind.choice(&known)?.clone(), picking), true, columns)
            }
            _ => {
                let known: Vec<_> = servers.keys().map(String::as_str).collect();
                let server = one_named(&kind, &known, "[mcp.NAME] with its `command` or `url`")?;
                let tool = section.read("tool", Field::filled_text)?.unwrap_or_else(|| name.into());
                let picking = picking(&section)?;
                let columns = picking.columns();
                names.use_all();
                (Action::Mcp { server, tool, picking }, true, columns)
            }
        };
        names.check_all_used(&section)?;
        let timeout = |field: &Field<'_>| field.duration(Duration::from_millis(10)..=Duration::from_secs(60));
        tools.push(Tool {
            name: name.into(),
            description: section.read("description", Field::text)?.unwrap_or_default(),
            writes: read_writes(&section, &action, writes)?,
            flows_only: section.read("flows_only", Field::switch)?.unwrap_or(false),
            timeout: section.read("timeout", timeout)?.unwrap_or(Duration::from_secs(5)),
            arguments,
            columns,
            action,
        });
    }
    let grants = services.into_iter().filter_map(|(name, service)| Some((name.to_owned(), service.grant?))).collect();
    Ok(Toolset { tools, database: database.map(|target| target.database), servers, grants })
}

fn read_writes(section: &Section<'_>, action: &Action, usual: bool) -> Result<bool> {
    let writes = section.read("writes", |field| match (field.switch()?, action) {
        (false, Action::Sql(_)) if usual => Err(field.error("cannot be false, since the tool's SQL writes")),
        (writes, Action::Http(_)) if writes != usual => {
            Err(field.error("differs from what its steps do; set `writes` on the step instead"))
        }
        (writes, _) => Ok(writes),
    });
    Ok(writes?.unwrap_or(usual))
}

/// The keys and values of a table that may be left out.
pub(crate) fn entries<'a>(section: &Section<'a>, key: &str) -> Result<Vec<(&'a str, Field<'a>)>> {
    Ok(section.read(key, Field::section)?.iter().flat_map(Section::fields).collect())
}

/// A name that fits SQL, templates and every LLM's API.
fn check_name(name: &str, field: &Field<'_>) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        Ok(())
    } else {
        Err(field.error("needs a name of up to 64 letters, digits or `_`, such as `free_slots`"))
    }
}

fn one_named(field: &Field<'_>, servers: &[&str], table: &str) -> Result<String> {
    let name = field.filled_text()?;
    if servers.contains(&name.as_str()) {
        return Ok(name);
    }
    Err(match nearest(&name, servers) {
        Some(meant) => field.error(format_args!("names no server; did you mean `{meant}`?")),
        None if servers.is_empty() => field.error(format_args!("names no server; add {table}")),
        None => field.error(format_args!("names no server; use {}", one_of(servers))),
    })
}

fn path(field: &Field<'_>) -> Result<Path> {
    Path::parse(&field.filled_text()?).map_err(|complaint| field.error(complaint))
}

fn picking(section: &Section<'_>) -> Result<Picking> {
    let fields = entries(section, "pick")?.into_iter().map(|(name, field)| Ok((name.into(), path(&field)?)));
    Ok(Picking { rows: section.read("rows", path)?, fields: fields.collect::<Result<_>>()? })
}
