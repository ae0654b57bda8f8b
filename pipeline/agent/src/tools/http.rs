//! An HTTP tool's request.

use antiphon_tools::{Body, Hidden, Pages, Path, Request, Template};
use serde_json::Value;
use toml::de::DeValue;

use super::services::{Service, Services};
use super::{Names, entries, one_named, path, picking};
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

pub(super) const KEYS: &[&str] =
    &["url", "service", "method", "query", "headers", "body", "form", "rows", "pick", "expect", "pages"];
const USUAL_PAGES: u32 = 20;
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

pub(super) fn request(tool: &Section<'_>, url: &Field<'_>, services: &Services, names: &mut Names) -> Result<Request> {
    let known: Vec<_> = services.keys().copied().collect();
    let name = tool.read("service", |field| one_named(field, &known, "[services.NAME] with its `url`"))?;
    let service = name.as_deref().map(|name| &services[name]);
    let address = checked(Template::parse_url(&address(url, service)?), url, names)?;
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
    let mut sent = Vec::new();
    if let Some(Service { section, token, .. }) = service {
        sent = templates(headers(section)?, names)?;
        let bearer = token.iter().filter_map(|token| Template::parse(&format!("Bearer {token}")).ok());
        sent.extend(bearer.map(|bearer| ("authorization".into(), bearer)));
    }
    sent.extend(templates(headers(tool)?, names)?);
    let own_or_shared = |key| service.filter(|_| tool.get(key).is_none()).map_or(tool, |service| &service.section);
    Ok(Request {
        method: method.into(),
        url: address,
        query: templates(entries(tool, "query")?, names)?,
        headers: sent,
        body,
        picking: picking(tool)?,
        expect: expectations(own_or_shared("expect"))?,
        pages: own_or_shared("pages").read("pages", pages)?.flatten(),
        grant: name.filter(|_| service.is_some_and(|service| service.grant.is_some())),
    })
}

/// A service's token goes nowhere but under its URL.
fn address(field: &Field<'_>, service: Option<&Service<'_>>) -> Result<String> {
    let written = field.text_with_vars()?;
    let Some(Service { url, .. }) = service else { return Ok(written) };
    match written.trim_start_matches('/') {
        _ if written.starts_with("http://") || written.starts_with("https://") => {
            Err(field.error("must be a path under its service's `url`, such as \"orders\""))
        }
        "" => Ok(url.clone()),
        path => Ok(format!("{url}/{path}")),
    }
}

pub(super) fn expectations(section: &Section<'_>) -> Result<Vec<(Path, String)>> {
    let expectation = |(key, field): (&str, Field<'_>)| {
        Ok((Path::parse(key).map_err(|complaint| field.error(complaint))?, field.scalar()?))
    };
    entries(section, "expect")?.into_iter().map(expectation).collect()
}

/// `true` follows the `Link` header, and `false` takes only the first page.
pub(super) fn pages(field: &Field<'_>) -> Result<Option<Pages>> {
    if !field.value.is_table() {
        return Ok(field.switch()?.then_some(Pages { next: None, query: None, most: USUAL_PAGES }));
    }
    let section = field.section()?.only(&["next", "query", "most"])?;
    let (next, query) = (section.read("next", path)?, section.read("query", Field::filled_text)?);
    if next.is_none() && query.is_some() {
        return Err(field.error("needs `next`, the path to the cursor that goes in `query`"));
    }
    Ok(Some(Pages { next, query, most: section.read("most", |field| field.count(1..=100))?.unwrap_or(USUAL_PAGES) }))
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

fn templates(entries: Vec<(&str, Field<'_>)>, names: &mut Names) -> Result<Vec<(String, Template)>> {
    let template = |(key, field): (&str, Field<'_>)| {
        Ok((key.to_owned(), checked(Template::parse(&written(&field)?), &field, names)?))
    };
    entries.into_iter().map(template).collect()
}

/// A call's variables are filled in when it runs the tool.
fn written(field: &Field<'_>) -> Result<String> {
    if field.value.is_str() { field.text_with_vars().and_then(|_| field.expanded()) } else { field.scalar() }
}

fn json_body(field: &Field<'_>, names: &mut Names) -> Result<Value> {
    match field.value {
        DeValue::Array(_) => field.items(1_000)?.iter().map(|item| json_body(item, names)).collect(),
        DeValue::Table(_) => field.section()?.fields().map(|(key, item)| Ok((key, json_body(&item, names)?))).collect(),
        DeValue::String(_) => {
            let text = written(field)?;
            checked(Template::parse(&text), field, names).map(|_| text.into())
        }
        _ => field.json(),
    }
}

fn checked(parsed: std::result::Result<Template, String>, field: &Field<'_>, names: &mut Names) -> Result<Template> {
    let template = parsed.map_err(|complaint| field.error(complaint))?;
    template.names().iter().try_for_each(|name| names.note_use(name, field))?;
    template.fields().try_for_each(|(name, column)| names.check_column(name, column, field))?;
    Ok(template)
}
