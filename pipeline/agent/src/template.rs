//! Text with `{{values}}` in it. Only the agent file's text is ever parsed, so what fills a template stays text.

use crate::error::{Result, nearest, one_of};
use crate::field::Field;

const FILTERS: [(&str, Filter); 4] =
    [("date", Filter::Date), ("day", Filter::Day), ("time", Filter::Time), ("spell", Filter::Spell)];

/// Text with places for values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(Vec<Part>);

/// A piece of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Text that stands as written.
    Text(String),
    /// `{{a.b}}` or `{{a.b | filter}}`.
    Value {
        /// The names between the dots. There is at least one.
        path: Vec<String>,
        /// How the value is put.
        filter: Option<Filter>,
    },
}

/// A way to put a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The date alone.
    Date,
    /// The day of the week.
    Day,
    /// The time alone.
    Time,
    /// One character at a time.
    Spell,
}

impl Template {
    /// Parses `text`. An error is worded to follow the name of the key.
    pub fn parse(mut text: &str) -> std::result::Result<Self, String> {
        let mut parts = Vec::new();
        while let Some(found) = text.find("{{") {
            // In `{{{a}}}` the outer braces are text.
            let start = found + text[found..].bytes().take_while(|&byte| byte == b'{').count() - 2;
            let (inside, rest) = text[start + 2..].split_once("}}").ok_or("has a `{{` with no `}}`")?;
            parts.extend((start > 0).then(|| Part::Text(text[..start].into())));
            parts.push(value(inside)?);
            text = rest;
        }
        parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
        Ok(Self(parts))
    }

    /// Its pieces, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The path of each value that it names.
    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Value { path, .. } => Some(path.as_slice()),
        })
    }
}

fn value(inside: &str) -> std::result::Result<Part, String> {
    let (path, filter) = inside.split_once('|').map_or((inside, None), |(path, filter)| (path, Some(filter.trim())));
    let path: Vec<_> = path.trim().split('.').map(String::from).collect();
    if !path.iter().all(|name| is_name(name)) {
        return Err("has a `{{...}}` that names no value; write it like {{visit.start}}".into());
    }
    let filter = filter.map(|written| {
        FILTERS.iter().find(|(name, _)| *name == written).map(|&(_, filter)| filter).ok_or_else(|| {
            let names = FILTERS.map(|(name, _)| name);
            match nearest(written, &names) {
                Some(meant) => format!("has an unknown filter; did you mean `{meant}`?"),
                None => format!("has an unknown filter; use {}", one_of(&names)),
            }
        })
    });
    Ok(Part::Value { path, filter: filter.transpose()? })
}

/// Whether `text` can stand between the dots of a path.
pub(crate) fn is_name(text: &str) -> bool {
    matches!(text.len(), 1..=64) && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl Field<'_> {
    pub fn template(&self) -> Result<Template> {
        Template::parse(&self.text()?).map_err(|complaint| self.error(complaint))
    }
}
