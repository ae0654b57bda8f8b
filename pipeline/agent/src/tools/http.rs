//! An HTTP tool's request.

use antiphon_tools::{Body, Hidden, Request, Template};
use serde_json::Value;
use toml::de::DeValue;

use super::{Names, entries, picking};
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

pub(super) fn request(tool: &Section<'_>, url: &Field<'_>, names: &mut Names<'_>) -> Result<Request> {
    let address = checked(Template::parse_url(&url.filled_text()?), url, names)?;
    let (json, form) = (tool.get("body"), tool.get("form"));
    let method = tool.read("method", |field| {
        let written = field.text()?.to_uppercase();
        let known = METHODS.into_iter().find(|method| *method == written);
        known.map_or_else(|| field.choice(&METHODS.map(|method| (method, method))), Ok)
    })?;
    let method = method.unwrap_or(if json.is_some() || form.is_some() { "POST" } else { "GET" });
    let body = match (json, form) {
        (Some(_), Some(form)) => return Err(form.error("cannot go with `body`; keep one of them")),
        (Some(field), _) | (_, Some(field)) if METHODS[..2].contains(&method) => {
            return Err(field.error(format_args!("cannot go with {method}; use `query`, or another `method`")));
        }
        (Some(field), None) if !field.value.is_table() && !field.value.is_array() => {
            return Err(field.error("must be a table, which is sent as JSON, such as { day = \"{{day}}\" }"));
        }
        (Some(field), None) => Body::Json(Hidden(json_body(&field, names)?)),
        (None, Some(_)) => Body::Form(templates(entries(tool, "form")?, names)?),
        (None, None) => Body::None,
    };
    Ok(Request {
        method: method.into(),
        url: address,
        query: templates(entries(tool, "query")?, names)?,
        headers: templates(headers(tool)?, names)?,
        body,
        picking: picking(tool)?,
    })
}

/// A table's `headers`, with their names checked.
pub(super) fn headers<'a>(section: &Section<'a>) -> Result<Vec<(&'a str, Field<'a>)>> {
    let headers = entries(section, "headers")?;
    for (name, field) in &headers {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(field.error("is not a header's name; use letters, digits and `-`"));
        }
        if ["host", "content-length", "transfer-encoding"].contains(&name.to_lowercase().as_str()) {
            return Err(field.error("is set for you; remove it"));
        }
    }
    Ok(headers)
}

fn templates(entries: Vec<(&str, Field<'_>)>, names: &mut Names<'_>) -> Result<Vec<(String, Template)>> {
    let template = |(key, field): (&str, Field<'_>)| {
        Ok((key.to_owned(), checked(Template::parse(&field.scalar()?), &field, names)?))
    };
    entries.into_iter().map(template).collect()
}

fn json_body(field: &Field<'_>, names: &mut Names<'_>) -> Result<Value> {
    let inside = match field.value {
        DeValue::Array(_) => field.items(1_000)?,
        DeValue::Table(_) => field.section()?.fields().map(|(_, field)| field).collect(),
        _ => return checked(Template::parse(&field.scalar()?), field, names).and_then(|_| field.json()),
    };
    inside.iter().try_for_each(|field| json_body(field, names).map(drop))?;
    field.json()
}

fn checked(
    parsed: std::result::Result<Template, String>,
    field: &Field<'_>,
    names: &mut Names<'_>,
) -> Result<Template> {
    let template = parsed.map_err(|complaint| field.error(complaint))?;
    template.names().iter().try_for_each(|name| names.note_use(name, field))?;
    Ok(template)
}
