//! What a run is given: arguments checked against their schemas, and facts about the call.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jsonschema::Validator;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Argument, Row, Tool};

/// What every tool may use without declaring it.
pub const FACTS: [&str; 5] = ["now", "today", "caller", "call_id", "idempotency_key"];

/// The name under which a tool finds the call's variables.
pub const VARIABLES: &str = "vars";

pub(crate) const LOCAL_TIME: &str = "%Y-%m-%dT%H:%M";
const MAX_BYTES: usize = 64 << 10;

/// The call that a run is for.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The call's id.
    pub call_id: String,
    /// The caller's number.
    pub caller: String,
    /// The time in the agent's zone.
    pub now: DateTime,
    /// The W3C trace context of the turn.
    pub traceparent: Option<String>,
    /// How many writes by this tool have had a definite result in this call. Trying again after an unsure one keeps its
    /// idempotency key; doing the same thing a second time gets a new one.
    pub writes_before: u32,
    /// The agent's zone. `None` is UTC.
    pub time_zone: Option<TimeZone>,
    /// The call's variables, with the file's defaults for those that it was not given.
    pub variables: Row,
}

/// What a run's templates and SQL can name, and the zone that their times are in.
pub(crate) struct Values {
    pub named: Row,
    pub zone: TimeZone,
}

impl Context {
    /// Checked arguments, with the facts added.
    pub(crate) fn values(&self, tool: &Tool, arguments: &Row) -> Values {
        let run = json!([self.call_id, tool.name, arguments, self.writes_before]);
        let key: String = Sha256::digest(run.to_string()).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        let mut values = clock(self.now);
        values.insert("caller".into(), self.caller.clone().into());
        values.insert("call_id".into(), self.call_id.clone().into());
        values.insert("idempotency_key".into(), key.into());
        values.insert(VARIABLES.into(), self.variables.clone().into());
        values.extend(arguments.clone());
        Values { named: values, zone: self.time_zone.clone().unwrap_or(TimeZone::UTC) }
    }
}

pub(crate) fn clock(now: DateTime) -> Row {
    let forms = [("now", LOCAL_TIME), ("today", "%Y-%m-%d")];
    forms.into_iter().map(|(name, form)| (name.into(), now.strftime(form).to_string().into())).collect()
}

impl Argument {
    /// Says what is wrong with its schema.
    pub fn check(&self) -> Result<(), String> {
        self.validator().map(drop)
    }

    fn validator(&self) -> Result<Validator, String> {
        jsonschema::options().should_validate_formats(true).build(&self.schema).map_err(|error| error.to_string())
    }

    /// Speech gives digits as text, and models mix up the two, so what converts without loss is converted.
    fn convert(&self, value: Value) -> Value {
        let Some(kind) = self.schema["type"].as_str() else { return value };
        let converted = match (kind, &value) {
            ("string", Value::Number(_)) => Some(value.to_string().into()),
            ("integer", Value::String(text)) => text.trim().parse::<i64>().ok().map(Value::from),
            ("integer", Value::Number(number)) if number.is_f64() => {
                number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 1e15).map(|n| Value::from(n as i64))
            }
            ("number" | "boolean" | "array" | "object", Value::String(text)) => serde_json::from_str(text).ok(),
            _ => None,
        };
        converted.unwrap_or(value)
    }
}

/// One tool's schemas, compiled.
pub(crate) struct Schemas(Vec<Validator>);

impl Schemas {
    pub fn new(tool: &Tool) -> Result<Self, String> {
        tool.arguments.iter().map(Argument::validator).collect::<Result<_, _>>().map(Self)
    }

    /// The arguments in the order declared and converted to their types, or what is wrong with them.
    pub fn check(&self, tool: &Tool, mut given: Row) -> Result<Row, String> {
        if given.values().map(|value| value.to_string().len()).sum::<usize>() > MAX_BYTES {
            return Err("the arguments are over the limit of 64 KiB".into());
        }
        let mut checked = Row::new();
        for (argument, validator) in tool.arguments.iter().zip(&self.0) {
            let name = &argument.name;
            let given = given.remove(name).filter(|value| !value.is_null());
            let Some(value) = given.or_else(|| argument.schema.get("default").cloned()) else {
                if argument.optional {
                    continue;
                }
                return Err(format!("the argument `{name}` is missing"));
            };
            let value = argument.convert(value);
            validator.validate(&value).map_err(|error| format!("the argument `{name}`: {}", error.masked()))?;
            checked.insert(name.clone(), value);
        }
        given.keys().next().map_or(Ok(checked), |name| Err(format!("there is no argument `{name}`")))
    }
}

/// A value where only text can go. Lists and objects go as JSON.
pub(crate) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
