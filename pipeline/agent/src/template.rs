//! Text with `{{values}}` in it. Only the agent file's text is ever parsed, so what fills a template stays text.

use std::collections::BTreeMap;

use crate::error::{Result, nearest, one_of};
use crate::field::Field;
use crate::script::{ByHours, Period};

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
    /// `{ open = "...", closed = "..." }`. It is a template's only part.
    ByHours(Box<ByHours<Template>>),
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
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        Self::parse_where(text, |_| true)
    }

    /// The same, where `{{` is only text unless what follows it passes the test.
    pub(crate) fn parse_where(text: &str, is_value: impl Fn(&str) -> bool) -> std::result::Result<Self, String> {
        let (mut template, mut text) = (Self::default(), text);
        while let Some(found) = text.find("{{") {
            // In `{{{a}}}` the outer braces are text.
            let start = found + text[found..].bytes().take_while(|&byte| byte == b'{').count() - 2;
            template.push_text(&text[..start]);
            text = &text[start + 2..];
            if !is_value(text.trim_start()) {
                template.push_text("{{");
                continue;
            }
            let (inside, rest) = text.split_once("}}").ok_or("has a `{{` with no `}}`")?;
            template.0.push(value(inside)?);
            text = rest;
        }
        template.push_text(text);
        Ok(template)
    }

    pub(crate) fn by_hours(forms: ByHours<Self>) -> Self {
        Self(vec![Part::ByHours(Box::new(forms))])
    }

    /// Its form in this period, which does not differ by the hours.
    pub fn during(&self, period: Period) -> &Self {
        match &self.0[..] {
            [Part::ByHours(forms)] => forms.during(period),
            _ => self,
        }
    }

    /// Its form in each period, from that while open, as it is in a call that brings no variables of its own.
    pub fn usual_forms(&self, vars: &BTreeMap<String, String>) -> Vec<Self> {
        let usual = |form: &Self| {
            let mut usual = Self::default();
            for part in &form.0 {
                match part {
                    Part::Text(text) => usual.push_text(text),
                    Part::Value { path, filter: None } if path.len() == 2 && path[0] == "vars" => {
                        usual.push_text(vars.get(&path[1]).map_or("", String::as_str));
                    }
                    other => usual.0.push(other.clone()),
                }
            }
            usual
        };
        self.forms().map(usual).collect()
    }

    /// Its pieces, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The path of each value that it names.
    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.forms().flat_map(Self::parts).filter_map(|part| match part {
            Part::Value { path, .. } => Some(path.as_slice()),
            Part::Text(_) | Part::ByHours(_) => None,
        })
    }

    /// The text between its values.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.forms().flat_map(Self::parts).filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Value { .. } | Part::ByHours(_) => None,
        })
    }

    /// The lines before the first that holds a value, and the rest.
    pub(crate) fn parted_at_first_value(mut self) -> (Option<String>, Option<Self>) {
        let is_whole = self.0.len() == 1;
        let fixed = match self.0.first_mut() {
            Some(Part::Text(text)) => {
                let end = if is_whole { text.len() } else { text.rfind('\n').map_or(0, |at| at + 1) };
                text.drain(..end).collect::<String>().trim_end().to_owned()
            }
            _ => String::new(),
        };
        self.0.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        (Some(fixed).filter(|fixed| !fixed.is_empty()), Some(self).filter(|rest| !rest.0.is_empty()))
    }

    fn forms(&self) -> impl Iterator<Item = &Self> {
        let (forms, count) = match &self.0[..] {
            [Part::ByHours(forms)] => (forms.all(), 3),
            _ => ([self; 3], 1),
        };
        forms.into_iter().take(count)
    }

    fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Part::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Part::Text(text.into())),
        }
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
        Template::parse(&self.text_with_vars()?).map_err(|complaint| self.error(complaint))
    }
}
