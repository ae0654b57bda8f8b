//! A script's texts are no templates: `{{…}}` in a caller's words or a tool's rows is what it looks like.

use serde_json::Value;
use toml::de::DeValue;

use crate::error::Result;
use crate::field::Field;

pub(super) fn text(field: &Field<'_>) -> Result<String> {
    Ok(field.expanded()?.trim().to_owned())
}

pub(super) fn scalar(field: &Field<'_>) -> Result<String> {
    if field.value.is_str() { field.expanded() } else { field.scalar() }
}

pub(super) fn json(field: &Field<'_>) -> Result<Value> {
    match field.value {
        DeValue::String(_) => field.expanded().map(Value::String),
        DeValue::Array(_) => field.items(usize::MAX)?.iter().map(json).collect(),
        DeValue::Table(_) => field.section()?.fields().map(|(key, field)| Ok((key, json(&field)?))).collect(),
        _ => field.json(),
    }
}
