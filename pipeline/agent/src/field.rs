//! A value of the file, which knows its name and line, read as one type or another.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;
use toml::de::DeValue;

use crate::error::{AgentFileError, Result, nearest, one_of, shown};
use crate::section::Section;
use crate::source::Origin;
use crate::{duration, variables};

#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub source: Origin<'a>,
    pub name: String,
    pub offset: usize,
    pub value: &'a DeValue<'a>,
}

impl<'a> Field<'a> {
    /// An error that reads "`name` {complaint}".
    pub fn error(&self, complaint: impl Display) -> AgentFileError {
        self.source.error(self.offset, format!("`{}` {complaint}", self.name))
    }

    /// Text, with its variables replaced and no space around it.
    pub fn text(&self) -> Result<String> {
        self.exact_text().map(|text| text.trim().to_owned())
    }

    /// Text that says something.
    pub fn filled_text(&self) -> Result<String> {
        self.optional_text()?.ok_or_else(|| self.error("is empty; give it some text or remove it"))
    }

    /// Text, where an empty one counts as none, so that `${NAME:-}` can leave a key unset.
    pub fn optional_text(&self) -> Result<Option<String>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    /// One of a few names.
    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Result<T> {
        let written = self.text()?;
        let names: Vec<_> = options.iter().map(|&(name, _)| name).collect();
        options.iter().find(|(name, _)| *name == written).map(|&(_, option)| option).ok_or_else(|| {
            let suggestion = nearest(&written, &names)
                .map_or_else(|| format!("use {}", one_of(&names)), |meant| format!("did you mean `{meant}`?"));
            self.error(format_args!("cannot be {}; {suggestion}", shown(&written)))
        })
    }

    /// A switch. Text is taken too, so that it can come from a variable.
    pub fn switch(&self) -> Result<bool> {
        match self.value {
            DeValue::Boolean(on) => Ok(*on),
            DeValue::String(_) => self.choice(&[("true", true), ("false", false)]),
            _ => Err(self.wrong_type("`true` or `false`")),
        }
    }

    /// A whole number. Text is taken too, so that it can come from a variable.
    pub fn integer(&self) -> Result<i64> {
        match self.json()? {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_i64(),
        }
        .ok_or_else(|| self.wrong_type("a whole number"))
    }

    pub fn count(&self, range: RangeInclusive<u32>) -> Result<u32> {
        let count = u32::try_from(self.integer()?).ok().filter(|count| range.contains(count));
        count.ok_or_else(|| self.error(format_args!("must be from {} to {}", range.start(), range.end())))
    }

    pub fn duration(&self, range: RangeInclusive<Duration>) -> Result<Duration> {
        let text = match self.value {
            DeValue::String(_) => self.text()?,
            DeValue::Integer(_) | DeValue::Float(_) => self.scalar()?,
            _ => return Err(self.wrong_type("a duration such as \"500ms\"")),
        };
        let limits = format!("from {} to {}", duration::write(*range.start()), duration::write(*range.end()));
        if let Some(duration) = duration::parse(&text) {
            return range
                .contains(&duration)
                .then_some(duration)
                .ok_or_else(|| self.error(format!("must be {limits}")));
        }
        if text.len() > 20 || text.parse::<f64>().is_err() {
            return Err(
                self.error(format_args!("cannot be {}; write a duration like \"500ms\" or \"3s\"", shown(&text)))
            );
        }
        let fits = |guess: &String| duration::parse(guess).is_some_and(|guess| range.contains(&guess));
        Err(match ["s", "ms"].map(|unit| format!("{text}{unit}")).into_iter().find(fits) {
            Some(guess) => self.error(format_args!("needs a unit; did you mean \"{guess}\"?")),
            None => self.error(format_args!("needs a unit (ms, s, m or h), and must be {limits}")),
        })
    }

    /// The items of a list of at most `limit`. A lone value counts as a list of one.
    pub fn items(&self, limit: usize) -> Result<Vec<Self>> {
        let DeValue::Array(items) = self.value else { return Ok(vec![self.clone()]) };
        if items.len() > limit {
            return Err(self.error(format_args!("may have {limit} entries at most")));
        }
        let items = items.iter().map(|item| (item.span().start, item.get_ref()));
        Ok(items
            .map(|(offset, value)| Self { source: self.source.at(offset), offset, value, ..self.clone() })
            .collect())
    }

    pub fn section(&self) -> Result<Section<'a>> {
        let DeValue::Table(table) = self.value else {
            return Err(self.error(format_args!("must be a table; write [{}] with its keys below", self.name)));
        };
        Ok(Section { source: self.source, name: self.name.clone(), offset: self.offset, table: Some(table) })
    }

    /// Text, a number or a switch, as it goes into a query or a header.
    pub fn scalar(&self) -> Result<String> {
        match self.json()? {
            Value::String(text) => Ok(text),
            Value::Array(_) | Value::Object(_) => Err(self.wrong_type("text, a number, `true` or `false`")),
            other => Ok(other.to_string()),
        }
    }

    /// Any value, unchanged but for its variables.
    pub fn json(&self) -> Result<Value> {
        let number = |number: Option<serde_json::Number>| {
            number.map(Value::Number).ok_or_else(|| self.error("is a number that is out of range"))
        };
        match self.value {
            DeValue::String(_) => self.exact_text().map(Value::String),
            DeValue::Integer(n) => number(i64::from_str_radix(n.as_str(), n.radix()).ok().map(Into::into)),
            DeValue::Float(n) => number(n.as_str().parse().ok().and_then(serde_json::Number::from_f64)),
            DeValue::Boolean(on) => Ok(Value::Bool(*on)),
            DeValue::Datetime(date) => Ok(Value::String(date.to_string())),
            DeValue::Array(_) => self.items(usize::MAX)?.iter().map(Self::json).collect(),
            DeValue::Table(_) => self.section()?.fields().map(|(key, field)| Ok((key, field.json()?))).collect(),
        }
    }

    fn exact_text(&self) -> Result<String> {
        self.with_vars_filled(&self.expanded()?)
    }

    /// Text, with the environment's variables replaced.
    pub(crate) fn expanded(&self) -> Result<String> {
        let DeValue::String(text) = self.value else { return Err(self.wrong_type("text in quotes")) };
        variables::expand(text, self.source.environment).map_err(|complaint| self.error(complaint))
    }

    fn wrong_type(&self, wanted: &str) -> AgentFileError {
        let found = match self.value {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a number",
            DeValue::Float(_) => "a decimal",
            DeValue::Boolean(_) => "a switch",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(table) if crate::source::merge::is_by_language(table) => {
                "a table of languages; list them first, as in languages = [\"en\", \"es\"]"
            }
            DeValue::Table(_) => "a table",
        };
        self.error(format_args!("must be {wanted}, not {found}"))
    }
}
