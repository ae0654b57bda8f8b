//! `[mcp.NAME]`.

use std::collections::BTreeMap;

use antiphon_tools::{Hidden, McpServer};

use super::services::fixed_url;
use super::{entries, http};
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

pub(super) fn servers(top: &Section<'_>) -> Result<BTreeMap<String, McpServer>> {
    entries(top, "mcp")?.into_iter().map(|(name, field)| Ok((name.into(), server(&field)?))).collect()
}

fn server(field: &Field<'_>) -> Result<McpServer> {
    let section = field.section()?.only(&["command", "env", "url", "headers"])?;
    match (section.get("command"), section.get("url")) {
        (Some(command), None) => {
            let section = section.only(&["command", "env"])?;
            let words = command.items(1_000)?.iter().map(Field::scalar).collect::<Result<Vec<_>>>()?;
            let Some((program, arguments)) = words.split_first().filter(|_| command.value.is_array()) else {
                return Err(command.error("must list the program and its arguments, such as [\"node\", \"server.js\"]"));
            };
            Ok(McpServer::Command {
                program: if program.contains('/') { field.source.resolve(program) } else { program.into() },
                arguments: Hidden(arguments.into()),
                environment: pairs(entries(&section, "env")?)?,
                folder: field.source.resolve("."),
            })
        }
        (None, Some(url)) => {
            let (section, address) = (section.only(&["url", "headers"])?, fixed_url(&url)?);
            Ok(McpServer::Http { url: Hidden(address), headers: pairs(http::headers(&section)?)? })
        }
        _ => Err(field.error("needs exactly one of `command` or `url`")),
    }
}

fn pairs(entries: Vec<(&str, Field<'_>)>) -> Result<Hidden<Vec<(String, String)>>> {
    entries.into_iter().map(|(name, field)| Ok((name.into(), field.scalar()?))).collect::<Result<_>>().map(Hidden)
}
