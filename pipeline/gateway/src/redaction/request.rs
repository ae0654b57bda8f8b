//! Every piece of a request that a caller's details can reach. The agent file's own prompt and tools are not among them.

use antiphon_providers::{ChatRequest, Role};
use serde_json::{Map, Value};

use super::cues::Origin;

/// Returns what a piece of text becomes.
pub(super) type Edit<'a> = &'a mut dyn FnMut(&str, Origin) -> String;

pub(super) fn edit(system: &mut Option<String>, request: &mut ChatRequest, edit: Edit) {
    let mut asked = String::new();
    for message in &mut request.messages {
        let edited = edit(&message.text, Origin::Said(if message.role == Role::User { &asked } else { "" }));
        asked = std::mem::replace(&mut message.text, edited);
    }
    for round in &mut request.rounds {
        round.said = edit(&round.said, Origin::Said(""));
        for (call, result) in &mut round.calls {
            fields(&mut call.arguments, edit);
            *result = match serde_json::from_str(result) {
                Ok(json) => edited(json, edit),
                Err(_) => edit(result, Origin::Field("")),
            };
        }
    }
    // The dialog puts what it knows into its own sentences as JSON: results, the open question and its options.
    system.iter_mut().for_each(|text| *text = quoted(text, &["{\"", "[\"", "\""], edit));
    request.tools.iter_mut().for_each(|tool| tool.description = quoted(&tool.description, &["[\""], edit));
}

/// Lets a placeholder stand where a whole number is wanted, for servers that hold a model to the schema.
pub(super) fn allow_placeholders(request: &mut ChatRequest) {
    let tools = request.tools.iter_mut().filter_map(|tool| tool.parameters.get_mut("properties")?.as_object_mut());
    for argument in tools.flat_map(Map::values_mut) {
        if argument["type"] == "integer" && argument.get("enum").is_none() {
            argument["type"] = ["integer", "string"].into();
        }
    }
}

/// Edits each JSON value that begins with one of `openings`.
fn quoted(mut rest: &str, openings: &[&str], edit: Edit) -> String {
    let mut text = String::new();
    while let Some(start) = openings.iter().filter_map(|opening| rest.find(opening)).min() {
        text += &rest[..start];
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter();
        let Some(Ok(json)) = values.next() else { return text + &edit(&rest[start..], Origin::Said("")) };
        text += &edited(json, edit);
        rest = &rest[start + values.byte_offset()..];
    }
    text + rest
}

fn edited(mut json: Value, edit: Edit) -> String {
    value(&mut json, "", edit);
    json.to_string()
}

fn fields(fields: &mut Map<String, Value>, edit: Edit) {
    fields.iter_mut().for_each(|(key, field)| value(field, key, edit));
}

fn value(json: &mut Value, key: &str, edit: Edit) {
    match json {
        Value::String(text) => *text = edit(text, Origin::Field(key)),
        Value::Number(number) => {
            let figures = number.to_string();
            let edited = edit(&figures, Origin::Field(key));
            if edited != figures {
                *json = edited.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| value(item, key, edit)),
        Value::Object(object) => fields(object, edit),
        Value::Bool(_) | Value::Null => {}
    }
}
