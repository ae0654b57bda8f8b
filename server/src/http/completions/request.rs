//! Reads a request for a chat completion. Fields that only tune a model, such as `temperature`, are ignored.

use std::time::Duration;

use antiphon_providers::{Message, Role};
use axum::body::Body;
use axum::http::StatusCode;
use serde_json::Value;

use super::Refusal;

const BODY_LIMIT: usize = 1 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(10);
const MOST_MESSAGES: usize = 1_000;
/// In bytes, of a message or of those from one speaker in a row.
const LONGEST_MESSAGE: usize = 32_000;
const MOST_TOKENS: u64 = 32_768;

pub(super) struct Request {
    pub(super) model: String,
    /// Any from the system come first, as one. Then the speakers alternate, and the user is last.
    pub(super) messages: Vec<Message>,
    pub(super) user: String,
    pub(super) from: String,
    pub(super) max_tokens: Option<u32>,
    pub(super) stream: bool,
    pub(super) wants_usage: bool,
    pub(super) wants_timing: bool,
}

impl Request {
    pub(super) async fn read(body: Body) -> Result<Self, Refusal> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive within 10 s");
        let large = |_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body may be 1 MiB at most");
        let read = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, BODY_LIMIT)).await;
        let bytes = read.map_err(late)?.map_err(large)?;
        let json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let json = json.map_err(|cause| Refusal::invalid(format!("the body is not JSON: {cause}")))?;
        Self::from_json(&json).map_err(Refusal::invalid)
    }

    fn from_json(body: &Value) -> Result<Self, String> {
        if ["tools", "functions"].iter().any(|key| body[key].as_array().is_some_and(|tools| !tools.is_empty())) {
            return Err("`tools` is not supported: the agent runs the tools in its own file".into());
        }
        if field(body, "n", "a number", Value::as_u64)?.is_some_and(|choices| choices != 1) {
            return Err("`n` must be 1".into());
        }
        if field(body, "response_format.type", "text", Value::as_str)?.is_some_and(|format| format != "text") {
            return Err("`response_format` is not supported: the agent answers in speech".into());
        }
        let text = |path| field(body, path, "text", Value::as_str).map(|text| text.map(String::from));
        let switch = |path| field(body, path, "true or false", Value::as_bool).map(Option::unwrap_or_default);
        let count = |json: &Value| json.as_u64().filter(|count| (1..=MOST_TOKENS).contains(count));
        let count = |path| field(body, path, &format!("a whole number from 1 to {MOST_TOKENS}"), count);
        let extra_fields = field(body, "nvext.extra_fields", "a list", Value::as_array)?;
        let listed = field(body, "messages", "a list", Value::as_array)?.ok_or("`messages` is missing")?;
        Ok(Self {
            model: text("model")?.ok_or("`model` is missing: give the agent's name")?,
            messages: messages(listed)?,
            user: text("user")?.unwrap_or_default(),
            from: text("metadata.from")?.unwrap_or_default(),
            max_tokens: count("max_completion_tokens")?.or(count("max_tokens")?).map(|count| count as u32),
            stream: switch("stream")?,
            wants_usage: switch("stream_options.include_usage")?,
            wants_timing: extra_fields.is_some_and(|fields| fields.iter().any(|field| field == "timing")),
        })
    }
}

/// The value at a dotted path. Null is the same as left out.
fn field<'a, T>(
    body: &'a Value,
    path: &str,
    kind: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let value = Some(path.split('.').fold(body, |value, key| &value[key])).filter(|value| !value.is_null());
    value.map(|value| read(value).ok_or_else(|| format!("`{path}` must be {kind}"))).transpose()
}

fn messages(listed: &[Value]) -> Result<Vec<Message>, String> {
    if listed.len() > MOST_MESSAGES {
        return Err(format!("`messages` may have {MOST_MESSAGES} entries at most"));
    }
    let read = |(at, json)| message(json).map_err(|cause| format!("`messages[{at}]` {cause}"));
    let mut listed = listed.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
    listed.sort_by_key(|message| message.role != Role::System);
    if listed.last().is_none_or(|last| last.role != Role::User || last.text.is_empty()) {
        return Err("`messages` must end with some words from the user".into());
    }
    let mut joined: Vec<Message> = Vec::new();
    for message in listed.into_iter().filter(|message| !message.text.is_empty()) {
        match joined.last_mut().filter(|last| last.role == message.role) {
            Some(last) => last.text.extend(["\n", &message.text]),
            None => joined.push(message),
        }
    }
    match joined.iter().any(|message| message.text.len() > LONGEST_MESSAGE) {
        true => Err(format!("a message may be {LONGEST_MESSAGE} bytes at most")),
        false => Ok(joined),
    }
}

fn message(json: &Value) -> Result<Message, &'static str> {
    let role = match json["role"].as_str() {
        Some("system" | "developer") => Role::System,
        Some("user") => Role::User,
        Some("assistant") => Role::Assistant,
        _ => return Err("must have the role `system`, `developer`, `user` or `assistant`"),
    };
    let text = match &json["content"] {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => {
            parts.iter().map(|part| part["text"].as_str()).collect::<Option<Vec<_>>>().map(|parts| parts.join("\n"))
        }
        Value::Null if role == Role::Assistant => Some(String::new()),
        _ => None,
    };
    Ok(Message::new(role, text.ok_or("must have text, and only text, as its `content`")?.trim()))
}
