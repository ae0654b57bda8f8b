//! An HTTP tool: one request, or `steps`.

use antiphon_tools::{Branch, Statement, Step, Table, Work};

use super::services::Services;
use super::{Names, check_name, http};
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

const KEYS: &[&str] = &["id", "if", "on_empty", "select", "writes"];
const MAX_STEPS: usize = 16;

/// The request that a tool or a step describes.
pub(super) fn request(section: &Section<'_>, url: &Field<'_>, services: &Services, names: &mut Names) -> Result<Step> {
    let request = http::request(section, url, services, names)?;
    let writes = section.read("writes", Field::switch)?.unwrap_or(!["GET", "HEAD"].contains(&&*request.method));
    if let Some(pages) = section.get("pages").filter(|_| writes) {
        return Err(pages.error("is only for reads; add `writes = false` if this request changes nothing"));
    }
    let columns = request.picking.columns();
    Ok(Step { id: None, only_if: None, on_empty: None, writes, columns, work: Work::Request(request.into()) })
}

pub(super) fn read(list: &Field<'_>, services: &Services, names: &mut Names) -> Result<Vec<Step>> {
    let (mut steps, mut tables) = (Vec::new(), Vec::<Table>::new());
    for item in list.items(MAX_STEPS)? {
        let section = item.section()?.only(&[KEYS, http::KEYS].concat())?;
        let step = match (section.get("url"), section.get("select")) {
            (Some(url), None) => request(&section, &url, services, names)?,
            (None, Some(sql)) => {
                if let Some(stray) = http::KEYS.iter().chain(&["writes"]).find_map(|key| section.get(key)) {
                    return Err(stray.error("does not go with `select`; remove it"));
                }
                select(&sql, &tables, names)?
            }
            _ => return Err(item.error("has an entry without exactly one of `url` or `select`")),
        };
        let only_if = section.read("if", |field| match field.filled_text()? {
            id if tables.iter().any(|table| table.name == id) => Ok(id),
            _ => Err(field.error("must be the `id` of an earlier step")),
        })?;
        let endings = [("empty", Branch::Empty), ("conflict", Branch::Conflict), ("error", Branch::Error)];
        let on_empty = section.read("on_empty", |field| field.choice(&endings))?;
        let id = section.read("id", |field| {
            let id = field.filled_text()?;
            check_name(&id, field)?;
            names.add_step(&id, step.columns.clone(), field).map(|()| id)
        })?;
        tables.extend(id.clone().map(|name| Table { name, columns: step.columns.clone(), rows: Vec::new() }));
        steps.push(Step { id, only_if, on_empty, ..step });
    }
    if steps.is_empty() { Err(list.error("is empty; give it a request")) } else { Ok(steps) }
}

fn select(field: &Field<'_>, tables: &[Table], names: &mut Names) -> Result<Step> {
    let text = field.text()?;
    if text.contains("{{") {
        return Err(field.error("cannot hold `{{…}}`; write an argument as `:name`, with no quotes"));
    }
    let statement = match <[_; 1]>::try_from(Statement::parse(&text).map_err(|complaint| field.error(complaint))?) {
        Ok([statement]) if !statement.writes() => statement,
        _ => return Err(field.error("must be one SELECT")),
    };
    statement.names().try_for_each(|name| names.note_use(name, field))?;
    let columns = statement.columns_from(tables);
    let columns = columns.map_err(|cause| field.error(format_args!("does not fit the steps before it: {cause}")))?;
    super::sql::check_distinct(&columns, field)?;
    let (columns, work) = (Some(columns), Work::Select(statement));
    Ok(Step { id: None, only_if: None, on_empty: None, writes: false, columns, work })
}
