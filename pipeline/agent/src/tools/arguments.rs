//! A tool's `arguments`.

use antiphon_tools::{Argument, FACTS};
use serde_json::{Map, Value};

use super::{check_name, entries};
use crate::error::{Result, nearest};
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
pub(super) struct Names<'a> {
    declared: Vec<&'a str>,
    unused: Vec<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(arguments: &'a [Argument]) -> Self {
        let declared: Vec<_> = arguments.iter().map(|argument| argument.name.as_str()).collect();
        Self { unused: declared.clone(), declared }
    }

    pub fn note_use(&mut self, name: &str, field: &Field<'_>) -> Result<()> {
        let known = [&self.declared[..], &FACTS].concat();
        if !known.contains(&name) {
            let remedy = nearest(name, &known).map_or_else(
                || format!("add arguments.{name} = \"string\""),
                |meant| format!("did you mean `{meant}`?"),
            );
            return Err(field.error(format_args!("uses `{name}`, which is not one of the tool's arguments; {remedy}")));
        }
        self.unused.retain(|unused| *unused != name);
        Ok(())
    }

    pub fn use_all(&mut self) {
        self.unused.clear();
    }

    /// An argument that goes nowhere is a filter or a binding that does not hold.
    pub fn check_all_used(&self, tool: &Section<'_>) -> Result<()> {
        let unused = entries(tool, "arguments")?.into_iter().find(|(name, _)| self.unused.contains(name));
        unused.map_or(Ok(()), |(name, field)| {
            let place = if tool.get("sql").is_some() { format!(":{name}") } else { format!("{{{{{name}}}}}") };
            Err(field.error(format_args!("is never used; write `{place}` where it goes, or remove it")))
        })
    }
}
