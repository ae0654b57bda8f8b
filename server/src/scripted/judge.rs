//! Whether a check holds, and if not, how it reads.

use std::collections::BTreeMap;

use antiphon_agent::scripted::{Check, Ends, Message};
use antiphon_runtime::MessageRecord;
use antiphon_tools::Row;
use serde_json::{Value, json};

/// What the agent did in one turn.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub source: String,
    pub tools: Vec<Run>,
    pub step: String,
    pub outcome: String,
    pub ends: Ends,
    pub understood: Value,
    /// All that the call has collected.
    pub values: Row,
    pub language: String,
    /// The names and URIs by which a transfer's target is known.
    pub target: Vec<String>,
    pub keys_sent: String,
    pub messages: Vec<MessageRecord>,
}

/// One run of a tool.
#[derive(Clone, Debug)]
pub struct Run {
    pub name: String,
    pub arguments: Value,
    pub result: String,
}

/// What is wrong, if anything. Rows are judged by [`rows`].
pub fn reply(check: &Check, reply: &Reply) -> Option<String> {
    let differs = |what: &str, wanted: &str, found: &str| {
        let shown = |name: &str| if name.is_empty() { "none".to_owned() } else { format!("`{name}`") };
        (wanted != found).then(|| format!("expected {what} {}, but it was {}", shown(wanted), shown(found)))
    };
    let some_run = |tool: &str, wanted: String, fits: &dyn Fn(&Run) -> bool, shown: &dyn Fn(&Run) -> String| {
        let runs: Vec<_> = reply.tools.iter().filter(|run| run.name == tool).collect();
        let found = match runs.is_empty() {
            true => "it did not run".to_owned(),
            false => format!("it had {}", runs.iter().map(|run| shown(run)).collect::<Vec<_>>().join(", then ")),
        };
        (!runs.into_iter().any(fits)).then(|| format!("expected `{tool}` to have {wanted}, but {found}"))
    };
    match check {
        Check::Says(phrase) => (!holds(&reply.text, phrase)).then(|| format!("expected the agent to say {phrase:?}")),
        Check::Never(phrase) => holds(&reply.text, phrase).then(|| format!("the agent must never say {phrase:?}")),
        Check::Tools(names) => {
            let ran: Vec<_> = reply.tools.iter().map(|run| run.name.as_str()).collect();
            (*names != ran).then(|| format!("expected the tools [{}], but [{}] ran", names.join(", "), ran.join(", ")))
        }
        Check::With(tool, wanted) => some_run(
            tool,
            format!("the arguments {}", Value::from(wanted.clone())),
            &|run| run.arguments.as_object().is_some_and(|given| includes(given, wanted, same_argument)),
            &|run| run.arguments.to_string(),
        ),
        Check::Result(tool, wanted) => {
            let is_success = |run: &Run| wanted.starts_with('2') && run.result == "ok";
            let is_conflict = |run: &Run| wanted == "conflict" && ["409", "412"].contains(&&*run.result);
            let fits = |run: &Run| run.result == *wanted || is_success(run) || is_conflict(run);
            some_run(tool, format!("the result `{wanted}`"), &fits, &|run| format!("`{}`", run.result))
        }
        Check::Step(step) => differs("the step", step, &reply.step),
        Check::Source(source) => differs("the source", source, &reply.source),
        Check::Outcome(outcome) => differs("the outcome", outcome, &reply.outcome),
        Check::Ends(ends) => {
            let told = |ends| match ends {
                Ends::No => "go on",
                Ends::HangUp => "be hung up",
                Ends::Transfer => "be transferred",
            };
            (*ends != reply.ends).then(|| format!("expected the call to {}, not {}", told(*ends), told(reply.ends)))
        }
        Check::Understood(wanted) => (!has_leaves(&reply.understood, wanted))
            .then(|| format!("expected the agent to understand {wanted}, but it was {}", reply.understood)),
        Check::Values(wanted) => {
            let (wanted, found) = (Value::from(wanted.clone()), Value::from(reply.values.clone()));
            (!has_leaves(&found, &wanted)).then(|| format!("expected the values {wanted}, but they were {found}"))
        }
        Check::Language(tag) => differs("the language", tag, &reply.language),
        Check::TransfersTo(target) if reply.target.contains(target) => None,
        Check::TransfersTo(target) => differs("the target", target, reply.target.first().map_or("", String::as_str)),
        Check::SendsKeys(keys) => differs("the keys sent", keys, &reply.keys_sent),
        Check::Message(wanted) => messages(wanted.as_ref(), &reply.messages),
        Check::Not(checks) => (checks.iter().all(|check| self::reply(check, reply).is_none()))
            .then(|| "the agent did just what `not` rules out".to_owned()),
        Check::Rows(_) => None,
    }
}

/// A message as a script names its fields.
pub fn shown_message(MessageRecord { text, call_back, confirmed, name, urgent, kind, .. }: &MessageRecord) -> Value {
    json!({"text": text, "call_back": call_back, "confirmed": confirmed, "name": name, "urgent": urgent, "kind": kind})
}

fn messages(wanted: Option<&Message>, stored: &[MessageRecord]) -> Option<String> {
    let found = match stored {
        [] => "none was stored".to_owned(),
        _ => format!("found {}", stored.iter().map(shown_message).collect::<Value>()),
    };
    let Some(Message { text, fields }) = wanted else {
        return (!stored.is_empty()).then(|| format!("expected no message, but {found}"));
    };
    let mut wanted = Value::from(fields.clone());
    let fits = |message: &MessageRecord| {
        has_leaves(&shown_message(message), &wanted) && text.iter().all(|phrase| holds(&message.text, phrase))
    };
    (!stored.iter().any(fits)).then(|| {
        if !text.is_empty() {
            wanted["text"] = json!(text);
        }
        format!("expected a message like {wanted}, but {found}")
    })
}

/// By dotted paths, so `a.b = 1` is found in `{"a.b": 1}` as in `{"a": {"b": 1}}`.
fn has_leaves(found: &Value, wanted: &Value) -> bool {
    fn leaves<'a>(path: String, value: &'a Value, all: &mut BTreeMap<String, &'a Value>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| leaves(format!("{path}.{name}"), value, all))
            }
            leaf => _ = all.insert(path, leaf),
        }
    }
    let [found, wanted] = [found, wanted].map(|value| {
        let mut all = BTreeMap::new();
        leaves(String::new(), value, &mut all);
        all
    });
    wanted.iter().all(|(path, wanted)| found.get(path).is_some_and(|found| same_argument(found, wanted)))
}

/// What is wrong with a query's rows, if anything.
pub fn rows(wanted: &[Row], found: &[Row]) -> Option<String> {
    let fits =
        wanted.len() == found.len() && wanted.iter().zip(found).all(|(wanted, found)| includes(found, wanted, same));
    let shown = |rows: &[Row]| {
        let more = if rows.len() > 10 { format!(" and {} more", rows.len() - 10) } else { String::new() };
        format!("{}{more}", rows.iter().take(10).cloned().collect::<Value>())
    };
    (!fits).then(|| format!("expected the rows {}, but found {}", shown(wanted), shown(found)))
}

/// Whole words, whatever their case and the marks between them.
fn holds(text: &str, phrase: &str) -> bool {
    let words = |text: &str| {
        let text = text.to_lowercase().replace('’', "'");
        // "can" is not in "can't", but "Maya" is in "Maya's".
        let text = text.replace("n't", "nt");
        let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!(" {} ", words.join(" "))
    };
    words(text).contains(&words(phrase))
}

fn includes(found: &Row, wanted: &Row, same: fn(&Value, &Value) -> bool) -> bool {
    wanted.iter().all(|(name, wanted)| found.get(name).is_some_and(|found| same(found, wanted)))
}

/// An id is a number in one scheduler and text in the next, and one script serves both.
fn same_argument(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Number(number), Value::String(text)) | (Value::String(text), Value::Number(number)) => {
            *text == number.to_string()
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(found, wanted)| has_leaves(found, wanted))
        }
        (Value::Object(_), Value::Object(_)) => has_leaves(found, wanted),
        _ => same(found, wanted),
    }
}

/// TOML has no null, so "" stands for it; SQLite has no booleans; and 2 is 2.0.
fn same(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Null, Value::String(text)) => text.is_empty(),
        (Value::Number(found), Value::Bool(wanted)) => found.as_i64() == Some((*wanted).into()),
        (Value::Number(found), Value::Number(wanted)) if found.is_f64() || wanted.is_f64() => {
            found.as_f64() == wanted.as_f64()
        }
        _ => found == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_by_whole_words() {
        let text = "I can’t see Maya's visit at 3:30 PM, Dr. Lee.";
        for phrase in ["can't see", "MAYA", "3:30 pm dr lee", "i can't"] {
            assert!(holds(text, phrase), "{phrase}");
        }
        for phrase in ["can", "I can see", "May", "visit 3:30", "3:3"] {
            assert!(!holds(text, phrase), "{phrase}");
        }
    }

    #[test]
    fn rows_are_compared_in_order_by_the_columns_named() {
        let parse = |rows: Value| serde_json::from_value::<Vec<Row>>(rows).unwrap();
        let found = parse(json!([{"id": 1, "paid": 1, "note": null}, {"id": 2, "paid": 0, "note": "x"}]));
        assert_eq!(rows(&parse(json!([{"id": 1.0, "paid": true, "note": ""}, {"paid": false}])), &found), None);
        for wrong in
            [json!([{"id": 2}, {"id": 1}]), json!([{"id": 1}]), json!([{"id": "1"}, {}]), json!([{"di": ""}, {}])]
        {
            assert!(rows(&parse(wrong.clone()), &found).is_some(), "{wrong}");
        }
    }
}
