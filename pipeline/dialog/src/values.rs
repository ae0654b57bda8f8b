//! The values that a template can name at one point of a call.

use std::collections::BTreeMap;

use antiphon_agent::script::{Among, Condition, Flow, Question};
use antiphon_agent::{Filter, Part, Template};
use antiphon_understand::Choice;
use serde_json::Value;

use crate::frame::Frame;
use crate::scene::Scene;
use crate::wording;

/// One thing that a `choice` or a `name` can pick.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    /// Its first word is its label.
    pub choice: Choice,
    pub value: Value,
}

impl Candidate {
    pub fn label(&self) -> &str {
        &self.choice.words[0]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub scene: &'a Scene,
    pub given: &'a BTreeMap<String, Value>,
    pub frame: Option<(&'a Flow, &'a Frame)>,
    /// `item` in a label, or `options` in a question.
    pub extra: Option<(&'a str, &'a Value)>,
}

impl<'a> Values<'a> {
    pub fn with(self, name: &'a str, value: &'a Value) -> Self {
        Self { extra: Some((name, value)), ..self }
    }

    /// A field of a list of rows is that of the first row.
    pub fn get(&self, path: &[String]) -> Value {
        let built_in = match path[0].as_str() {
            "caller" => Some(self.scene.caller.clone()),
            "now" => Some(self.scene.now.strftime("%Y-%m-%dT%H:%M").to_string()),
            "today" => Some(self.scene.now.date().to_string()),
            _ => None,
        };
        let Some(mut value) = self.named(&path[0]).or(self.scene.facts.get(&path[0])) else { return built_in.into() };
        for name in &path[1..] {
            value = match (value, name.parse::<usize>()) {
                (Value::Array(_), Ok(at)) => &value[at],
                (Value::Array(rows), _) if name == "count" && value[0].get(name).is_none() => return rows.len().into(),
                (Value::Array(_), _) => &value[0][name],
                _ => &value[name],
            };
        }
        value.clone()
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        self.is_set(&condition.path) == condition.holds
    }

    /// Variables are all text, so "false" and "0" are how one is turned off.
    pub fn is_set(&self, path: &[String]) -> bool {
        let value = self.get(path);
        is_true(&value) && !(path[0] == "vars" && (value == "false" || value == "0"))
    }

    /// The template, for the caller to hear.
    pub fn spoken(&self, template: &Template) -> String {
        self.fill(template, |path, filter| {
            let said = wording::value(&self.get(path), filter, self.scene.now.date());
            self.scene.glossary.get(&said).and_then(|words| words.first()).cloned().unwrap_or(said)
        })
    }

    /// The template, for a tool. A lone value keeps its type.
    pub fn argument(&self, template: &Template) -> Value {
        match template.during(self.scene.period()).parts() {
            [Part::Value { path, filter: None }] => self.get(path),
            _ => self.written(template).into(),
        }
    }

    /// The template, for a machine to read. Dates stay in ISO form.
    pub fn written(&self, template: &Template) -> String {
        self.fill(template, |path, filter| {
            let value = self.get(path);
            let at = value.as_str().and_then(wording::moment);
            match (value, filter, at) {
                (_, Some(Filter::Date), Some(at)) => at.date().to_string(),
                (_, Some(Filter::Time), Some(at)) => at.strftime("%H:%M").to_string(),
                (value, Some(Filter::Day | Filter::Spell), _) => wording::value(&value, filter, self.scene.now.date()),
                (Value::String(text), ..) => text,
                (Value::Null, ..) => String::new(),
                (other, ..) => other.to_string(),
            }
        })
    }

    /// All that a question can pick from.
    pub fn candidates(&self, question: &Question) -> Vec<Candidate> {
        match &question.among {
            None => Vec::new(),
            Some(Among::Listed(options)) => {
                let own = |name| self.scene.glossary.get(name).into_iter().flatten();
                let listed = options.iter().map(|(name, others)| Candidate {
                    choice: Choice { words: own(name).chain([name]).chain(others).cloned().collect(), at: None },
                    value: name.clone().into(),
                });
                listed.collect()
            }
            Some(Among::Rows { from, label }) => {
                let rows = self.named(from).and_then(Value::as_array).into_iter().flatten();
                let rows = rows.map(|row| {
                    let values = self.with("item", row);
                    let at = label.paths().find_map(|path| wording::moment(values.get(path).as_str()?));
                    Candidate { choice: Choice { words: vec![values.spoken(label)], at }, value: row.clone() }
                });
                rows.collect()
            }
        }
    }

    fn named(&self, name: &str) -> Option<&'a Value> {
        if let Some((_, value)) = self.extra.filter(|(extra, _)| *extra == name) {
            return Some(value);
        }
        let own = self.frame.and_then(|(flow, frame)| {
            flow.steps.iter().position(|step| step.id.as_deref() == Some(name)).map(|step| &frame.steps[step].answer)
        });
        own.map_or_else(|| self.given.get(name), Option::as_ref)
    }

    pub fn fill(&self, template: &Template, put: impl Fn(&[String], Option<Filter>) -> String) -> String {
        let parts = template.during(self.scene.period()).parts().iter().map(|part| match part {
            Part::Text(text) => text.clone(),
            Part::Value { path, filter } => put(path, *filter),
            Part::ByHours(_) => String::new(),
        });
        parts.collect()
    }
}

/// It is there, and is neither false, zero nor empty.
pub(crate) fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(on) => *on,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(_) => true,
    }
}

/// The text with a space for each line break or other control character.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ").trim().into()
}
