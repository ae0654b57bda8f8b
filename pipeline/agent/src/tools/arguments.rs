//! A tool's `arguments`.

use antiphon_tools::{Argument, FACTS, VARIABLES};
use serde_json::{Map, Value};

use super::{check_name, entries};
use crate::error::{Result, nearest, one_of};
use crate::field::Field;
use crate::section::Section;

const TYPES: [&str; 6] = ["string", "integer", "number", "boolean", "array", "object"];
/// Ours, then JSON Schema's. A schema ignores a key that it does not know, which would hide a misspelling.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "type", "optional", "bind", "description", "default", "examples", "enum", "const", "pattern", "format", "minLength",
    "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "items", "minItems",
    "maxItems", "uniqueItems", "properties", "required", "additionalProperties", "anyOf",
];

pub(super) fn read(tool: &Section<'_>) -> Result<Vec<Argument>> {
    entries(tool, "arguments")?.iter().map(|(name, field)| argument(name, field)).collect()
}

fn argument(name: &str, field: &Field<'_>) -> Result<Argument> {
    check_name(name, field)?;
    if FACTS.contains(&name) {
        return Err(field.error("is given to every tool by the call; use it without declaring it, or rename this"));
    }
    let kind = |field: &Field<'_>| field.choice(&TYPES.map(|kind| (kind, kind)));
    let (mut schema, mut optional, mut bind) = (Map::from_iter([("type".into(), "string".into())]), false, None);
    if field.value.is_table() {
        for (key, field) in field.section()?.only(KEYS)?.fields() {
            match key {
                "optional" => optional = field.switch()?,
                "bind" => bind = Some(binding(&field)?),
                "type" => schema["type"] = kind(&field)?.into(),
                _ => schema.extend([(key.into(), field.json()?)]),
            }
        }
    } else {
        schema["type"] = kind(field)?.into();
    }
    let optional = optional || schema.contains_key("default");
    let argument = Argument { name: name.into(), schema: Value::Object(schema), optional, bind };
    argument.check().map_err(|cause| field.error(format_args!("is not a valid JSON Schema: {cause}")))?;
    Ok(argument)
}

fn binding(field: &Field<'_>) -> Result<String> {
    let text = field.filled_text()?;
    crate::Template::parse(&text).map_err(|complaint| field.error(complaint))?;
    Ok(text)
}

/// The names that a tool's SQL or request may use, and those that it has not used yet.
pub(super) struct Names {
    declared: Vec<String>,
    unused: Vec<String>,
    /// The ids of the steps so far, and their columns where those are known.
    steps: Vec<(String, Option<Vec<String>>)>,
}

impl Names {
    pub fn new(arguments: &[Argument]) -> Self {
        let declared: Vec<_> = arguments.iter().map(|argument| argument.name.clone()).collect();
        Self { unused: declared.clone(), declared, steps: Vec::new() }
    }

    fn known(&self) -> Vec<&str> {
        let own = self.declared.iter().chain(self.steps.iter().map(|(id, _)| id));
        own.map(String::as_str).chain(FACTS).chain([VARIABLES]).collect()
    }

    pub fn add_step(&mut self, id: &str, columns: Option<Vec<String>>, field: &Field<'_>) -> Result<()> {
        if self.known().iter().any(|name| name.eq_ignore_ascii_case(id)) {
            return Err(field.error("is the name of an argument or of an earlier step; choose another"));
        }
        self.steps.push((id.into(), columns));
        Ok(())
    }

    /// A misspelt field would be left out of a query, which would then find too much.
    pub fn check_column(&self, name: &str, column: &str, field: &Field<'_>) -> Result<()> {
        let Some((_, Some(columns))) = self.steps.iter().find(|(id, _)| id == name) else { return Ok(()) };
        let columns: Vec<_> = columns.iter().map(String::as_str).collect();
        match columns.contains(&column) {
            true => Ok(()),
            false => Err(field.error(format_args!("uses `{name}.{column}`, but that step gives {}", one_of(&columns)))),
        }
    }

    pub fn note_use(&mut self, name: &str, field: &Field<'_>) -> Result<()> {
        let known = self.known();
        if !known.contains(&name) {
            let remedy = nearest(name, &known).map_or_else(
                || format!("add arguments.{name} = \"string\""),
                |meant| format!("did you mean `{meant}`?"),
            );
            return Err(field.error(format_args!("uses `{name}`, which is not one of the tool's arguments; {remedy}")));
        }
        self.unused.retain(|unused| unused != name);
        Ok(())
    }

    pub fn use_all(&mut self) {
        self.unused.clear();
    }

    /// An argument that goes nowhere is a filter or a binding that does not hold.
    pub fn check_all_used(&self, tool: &Section<'_>) -> Result<()> {
        let unused =
            entries(tool, "arguments")?.into_iter().find(|(name, _)| self.unused.iter().any(|unused| unused == name));
        unused.map_or(Ok(()), |(name, field)| {
            let place = if tool.get("sql").is_some() { format!(":{name}") } else { format!("{{{{{name}}}}}") };
            Err(field.error(format_args!("is never used; write `{place}` where it goes, or remove it")))
        })
    }
}
