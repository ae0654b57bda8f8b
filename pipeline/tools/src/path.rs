//! Paths into JSON, such as `data.items.0.name`, with an optional `| filter`.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::arguments::{LOCAL_TIME, as_text};

/// Keys and list positions joined by dots. `*` is each item of a list, and `key=value` is each that has that value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    keys: Vec<String>,
    filter: Option<Filter>,
}

/// Callers and flows speak of the agent's own clock, and most services of instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Filter {
    Local,
    Instant,
}

impl Path {
    /// Reads one. `.` is the whole value. An error completes a sentence that begins with the key's name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (path, filter) = match text.split_once(" |").map(|(path, filter)| (path.trim(), filter.trim())) {
            None => (text.trim(), None),
            Some((path, "local")) => (path, Some(Filter::Local)),
            Some((path, "instant")) => (path, Some(Filter::Instant)),
            Some(_) => return Err("has an unknown filter; use `| local` or `| instant`".into()),
        };
        let keys: Vec<String> = if path == "." { Vec::new() } else { path.split('.').map(String::from).collect() };
        if path.contains(['[', ']']) || path.starts_with("$.") || keys.iter().any(String::is_empty) {
            return Err("must be keys and positions joined by dots, such as \"items.0.name\"".into());
        }
        Ok(Self { keys, filter })
    }

    /// Its first key.
    pub(crate) fn root(&self) -> &str {
        self.keys.first().map_or(".", String::as_str)
    }

    /// Its second key, if that is a plain name.
    pub(crate) fn field(&self) -> Option<&str> {
        let is_name = |key: &&str| key.starts_with(char::is_alphabetic) && !key.contains('=');
        self.keys.get(1).map(String::as_str).filter(is_name)
    }

    /// It may match any number of values, so that none is no mistake.
    pub(crate) fn searches(&self) -> bool {
        self.keys.iter().any(|key| key == "*" || key.contains('='))
    }

    /// All that it leads to, unfiltered.
    pub(crate) fn all<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        self.keys.iter().fold(vec![value], |found, key| found.into_iter().flat_map(|one| inside(one, key)).collect())
    }

    /// The first value that it leads to.
    pub(crate) fn first(&self, value: &Value, zone: &TimeZone) -> Result<Option<Value>, String> {
        self.all(value).first().map(|found| self.filtered(found, zone)).transpose()
    }

    /// The same from its root's value, where a field of a list of rows is that of the first row.
    pub(crate) fn below(&self, root: &Value, zone: &TimeZone) -> Result<Option<Value>, String> {
        let found = self
            .keys
            .iter()
            .skip(1)
            .try_fold(root, |value, key| inside(value, key).first().copied().or_else(|| value.get(0)?.get(key)));
        found.filter(|found| !found.is_null()).map(|found| self.filtered(found, zone)).transpose()
    }

    fn filtered(&self, value: &Value, zone: &TimeZone) -> Result<Value, String> {
        let Some((filter, text)) = self.filter.zip(as_text(value)) else { return Ok(value.clone()) };
        let at = match text.parse::<Timestamp>() {
            Ok(instant) => Ok(instant.to_zoned(zone.clone())),
            Err(_) => text.parse::<DateTime>().and_then(|local| local.to_zoned(zone.clone())),
        };
        let at = at.map_err(|_| format!("`{self}` is not a time such as 2031-05-06T09:30"))?;
        let form = if filter == Filter::Local { LOCAL_TIME } else { "%Y-%m-%dT%H:%M:%S%:z" };
        Ok(at.strftime(form).to_string().into())
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.keys.join("."))
    }
}

fn inside<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    let literal = match value {
        Value::Array(items) => key.parse().ok().and_then(|at: usize| items.get(at)),
        other => other.get(key),
    };
    match (literal, key.split_once('=')) {
        (Some(found), _) => vec![found],
        (None, Some((name, wanted))) => {
            items(value).iter().filter(|item| as_text(&item[name]).is_some_and(|text| text == wanted)).collect()
        }
        (None, None) if key == "*" => items(value).iter().collect(),
        (None, None) => Vec::new(),
    }
}

/// A lone value is a list of one.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
