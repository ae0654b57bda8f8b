//! Whether a check holds, and if not, how it reads.

use antiphon_agent::scripted::{Check, Ends};
use antiphon_tools::Row;
use serde_json::Value;

/// What the agent did in one turn.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub source: String,
    pub tools: Vec<Run>,
    pub step: String,
    pub outcome: String,
    pub ends: Ends,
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
            &|run| run.arguments.as_object().is_some_and(|given| includes(given, wanted)),
            &|run| run.arguments.to_string(),
        ),
        Check::Result(tool, wanted) => {
            let is_success = |run: &Run| wanted.starts_with('2') && run.result == "ok";
            let fits = |run: &Run| run.result == *wanted || is_success(run);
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
        Check::Rows(_) => None,
    }
}

/// What is wrong with a query's rows, if anything.
pub fn rows(wanted: &[Row], found: &[Row]) -> Option<String> {
    let fits = wanted.len() == found.len() && wanted.iter().zip(found).all(|(wanted, found)| includes(found, wanted));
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

fn includes(found: &Row, wanted: &Row) -> bool {
    wanted.iter().all(|(name, wanted)| found.get(name).is_some_and(|found| same(found, wanted)))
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
    use serde_json::json;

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
