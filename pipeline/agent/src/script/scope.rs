//! The names that a key may use where it stands, and the branches and templates read against them.

use super::flow::{Branch, Next};
use super::hours::ByHours;
use crate::error::{AgentFileError, Result, nearest, one_of, shown};
use crate::field::Field;
use crate::file::spoken;
use crate::section::Section;
use crate::template::Template;

/// Where `goto` may lead besides steps and flows.
pub(super) const PLACES: [(&str, Next); 3] = [("next", Next::Step), ("end", Next::End), ("listen", Next::Listen)];
/// Values that every template has.
pub(super) const BUILT_IN: [&str; 3] = ["caller", "now", "today"];
pub(super) const JUMP_KEYS: [&str; 6] = ["goto", "again", "wrong", "limit", "hang_up", "outcome"];

#[derive(Clone, Default)]
pub(super) struct Scope<'a> {
    pub flows: &'a [&'a str],
    /// The id of each of this flow's steps.
    pub steps: &'a [Option<String>],
    /// The step being read. It is `None` for the keys of a flow or a rule.
    pub at: Option<usize>,
    /// The values that a template may name, besides the built-in ones.
    pub values: Vec<&'a str>,
    /// The fields of those values whose fields are known.
    pub fields: Vec<(&'a str, &'a [String])>,
    /// Those of `vars`, `hours` and `start` that the file has, with their fields. A step's id hides them.
    pub facts: Vec<(&'a str, Vec<&'a str>)>,
}

/// "`key` names the unknown {what} `x`; did you mean `y`?"
pub(super) fn unknown(field: &Field<'_>, what: &str, written: &str, known: &[&str]) -> AgentFileError {
    let suggestion = match nearest(written, known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "there is none here".into(),
        None => format!("use {}", one_of(known)),
    };
    field.error(format_args!("names the unknown {what} {}; {suggestion}", shown(written)))
}

/// The place of the name that `field` holds.
pub(super) fn position(field: &Field<'_>, what: &str, known: &[&str]) -> Result<usize> {
    let name = field.filled_text()?;
    known.iter().position(|known| *known == name).ok_or_else(|| unknown(field, what, &name, known))
}

impl<'a> Scope<'a> {
    pub fn with(&self, value: Option<&'a str>) -> Self {
        Self { values: self.values.iter().copied().chain(value).collect(), ..self.clone() }
    }

    pub fn has_hours(&self) -> bool {
        self.facts.iter().any(|(name, _)| *name == "hours")
    }

    pub fn spoken(&self, field: &Field<'_>) -> Result<Template> {
        self.by_hours(field, &|field| {
            spoken(field)?;
            self.checked(field, field.template()?)
        })
    }

    /// A template that need have no words.
    pub fn template(&self, field: &Field<'_>) -> Result<Template> {
        self.by_hours(field, &|field| self.checked(field, field.template()?))
    }

    /// Text such as a prompt, whose braces are its own unless they hold one of our values.
    pub fn prose(&self, field: &Field<'_>) -> Result<Template> {
        let is_ours = |inside: &str| {
            let name = inside.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default();
            let is_fact = ["vars", "hours", "start"].contains(&name) && inside[name.len()..].starts_with('.');
            is_fact || BUILT_IN.contains(&name)
        };
        let template = Template::parse_where(&field.text_with_vars()?, is_ours);
        self.checked(field, template.map_err(|complaint| field.error(complaint))?)
    }

    /// What `read` makes of a text, or of each text of `{ open = "...", closed = "..." }`.
    pub fn by_hours(&self, field: &Field<'_>, read: &dyn Fn(&Field<'_>) -> Result<Template>) -> Result<Template> {
        match field.value.is_table() {
            true => ByHours::read(field, self.has_hours(), None, read).map(Template::by_hours),
            false => read(field),
        }
    }

    pub fn checked(&self, field: &Field<'_>, template: Template) -> Result<Template> {
        let facts = || self.facts.iter().filter(|(name, _)| self.step(name).is_none() && !self.values.contains(name));
        let known: Vec<_> = self.values.iter().copied().chain(BUILT_IN).chain(facts().map(|fact| fact.0)).collect();
        for (path, (name, fields)) in
            template.paths().filter_map(|path| Some(path).zip(facts().find(|it| it.0 == path[0])))
        {
            match path.get(1) {
                Some(written) if fields.contains(&written.as_str()) => {}
                Some(written) => return Err(unknown(field, "field", written, fields)),
                None => return Err(field.error(format_args!("uses `{name}` alone; add a dot and {}", one_of(fields)))),
            }
        }
        match template.paths().map(|path| path[0].as_str()).find(|name| !known.contains(name)) {
            Some(name) if self.step(name).is_some() => {
                Err(field.error(format_args!("uses `{name}`, which has no answer yet at this point of the flow")))
            }
            Some("hours") => Err(field.error("uses `hours`, and there are none; add [hours]")),
            Some(name) => Err(unknown(field, "value", name, &known)),
            None => Ok(()),
        }?;
        for path in template.paths().filter(|path| path.len() > 1) {
            let Some(fields) = self.fields_of(&path[0]) else { continue };
            let fields: Vec<_> = fields.iter().map(String::as_str).chain(["count"]).collect();
            if !fields.contains(&&*path[1]) && path[1].parse::<usize>().is_err() {
                return Err(unknown(field, "field", &path[1], &fields));
            }
        }
        Ok(template)
    }

    pub fn fields_of(&self, value: &str) -> Option<&'a [String]> {
        self.fields.iter().rev().find_map(|&(name, fields)| (name == value).then_some(fields))
    }

    /// The scope of a label, in which `item` is a row of `rows`.
    pub fn with_item(&self, rows: &str) -> Self {
        let mut scope = self.with(Some("item"));
        scope.fields.extend(self.fields_of(rows).map(|fields| ("item", fields)));
        scope
    }

    /// `"name"`, or a table with `say`. One that names no place ends the flow, so that no branch slides into a write.
    pub fn branch(&self, field: &Field<'_>) -> Result<Branch> {
        if !field.value.is_table() {
            return Ok(Branch { say: None, outcome: None, next: self.goto(field, 3)? });
        }
        let section = field.section()?.only(&[&["say"], &JUMP_KEYS[..]].concat())?;
        Ok(Branch { say: section.read("say", |field| self.spoken(field))?, ..self.jump(&section, Next::End)? })
    }

    /// The keys of `section` that say where to go.
    pub fn jump(&self, section: &Section<'_>, otherwise: Next) -> Result<Branch> {
        let mut places = ["goto", "again", "wrong", "hang_up"].into_iter().filter_map(|key| section.get(key));
        if let (Some(first), Some(second)) = (places.next(), places.next()) {
            return Err(second.error(format_args!("and `{}` lead to different places; keep one", first.name)));
        }
        let limit = section.read("limit", |field| field.count(1..=20))?.unwrap_or(3);
        let next = section
            .read("goto", |field| self.goto(field, limit))?
            .or(section.read("again", |field| self.again(field, limit, false))?)
            .or(section.read("wrong", |field| self.again(field, limit, true))?)
            .or(section.read("hang_up", Field::switch)?.and_then(|on| on.then_some(Next::HangUp)));
        if let Some(field) = section.get("limit").filter(|_| !matches!(next, Some(Next::Again { .. }))) {
            return Err(field.error("counts how often the flow goes back; use it with `again`"));
        }
        Ok(Branch { say: None, outcome: section.read("outcome", Field::filled_text)?, next: next.unwrap_or(otherwise) })
    }

    pub fn step(&self, name: &str) -> Option<usize> {
        self.steps.iter().position(|id| id.as_deref() == Some(name))
    }

    pub fn step_names(&self) -> Vec<&'a str> {
        self.steps.iter().flatten().map(String::as_str).collect()
    }

    fn goto(&self, field: &Field<'_>, limit: u32) -> Result<Next> {
        let name = field.filled_text()?;
        if let Some(step) = self.step(&name) {
            let ahead = self.at.is_some_and(|at| step > at);
            return Ok(if ahead { Next::Skip(step) } else { Next::Again { steps: vec![step], limit, wrong: false } });
        }
        let places = &PLACES[usize::from(self.at.is_none())..];
        let flow = self.flows.iter().position(|flow| *flow == name).map(Next::Flow);
        flow.or_else(|| places.iter().find(|(place, _)| *place == name).map(|(_, next)| next.clone())).ok_or_else(
            || {
                let places: Vec<_> = places.iter().map(|&(place, _)| place).collect();
                unknown(field, "step or flow", &name, &[&self.step_names(), self.flows, &places].concat())
            },
        )
    }

    fn again(&self, field: &Field<'_>, limit: u32, wrong: bool) -> Result<Next> {
        let step = |item: &Field<'_>| {
            let name = item.filled_text()?;
            self.step(&name).ok_or_else(|| unknown(item, "step", &name, &self.step_names()))
        };
        let steps: Vec<_> = field.items(100)?.iter().map(step).collect::<Result<_>>()?;
        match steps.iter().min() {
            None => Err(field.error("is empty; name the steps to ask again")),
            Some(first) if self.at.is_some_and(|at| *first > at) => {
                Err(field.error("names only steps that come later; use `goto` to skip ahead"))
            }
            Some(_) => Ok(Next::Again { steps, limit, wrong }),
        }
    }
}
