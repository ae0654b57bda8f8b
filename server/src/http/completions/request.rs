//! Reads a request for a chat completion. Fields that only tune a model, such as `temperature`, are ignored.

use antiphon_providers::{Message, Role};
use axum::body::Body;
use serde::Deserialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;

use super::Refusal;
use crate::http::{body, json};

const BODY_KIB: usize = 1024;
const MOST_MESSAGES: usize = 1_000;
/// In bytes, of a message or of those from one speaker in a row.
const LONGEST_MESSAGE: usize = 32_000;
const MOST_TOKENS: u32 = 32_768;

/// OpenAI's request. Other fields, such as `temperature`, are ignored.
#[derive(Deserialize, ToSchema)]
pub(super) struct ChatRequest {
    /// The agent's name.
    model: String,
    /// They end with the user's.
    #[schema(min_items = 1, max_items = 1000, inline)]
    messages: Vec<ChatMessage>,
    #[serde(default)]
    stream: bool,
    #[serde(default)]
    #[schema(inline)]
    stream_options: StreamOptions,
    #[schema(minimum = 1, maximum = 32768)]
    max_completion_tokens: Option<u32>,
    #[schema(minimum = 1, maximum = 32768)]
    max_tokens: Option<u32>,
    /// Tells apart conversations that have the same messages.
    #[serde(default)]
    user: String,
    #[serde(default)]
    #[schema(inline)]
    metadata: Metadata,
    #[serde(default)]
    #[schema(inline)]
    nvext: Extensions,
    #[schema(minimum = 1, maximum = 1)]
    n: Option<u32>,
    #[schema(inline)]
    response_format: Option<ResponseFormat>,
    #[serde(default)]
    #[schema(value_type = Vec<Object>, max_items = 0)]
    tools: Vec<IgnoredAny>,
    #[serde(default)]
    #[schema(value_type = Vec<Object>, max_items = 0)]
    functions: Vec<IgnoredAny>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    #[schema(pattern = "^(system|developer|user|assistant)$")]
    role: String,
    #[schema(inline)]
    content: Option<Content>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "it must be text, or a list of parts with `text`")]
enum Content {
    Text(String),
    Parts(Vec<ChatPart>),
}

#[derive(Deserialize, ToSchema)]
struct ChatPart {
    text: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
struct StreamOptions {
    /// Adds a last chunk with `usage`.
    #[serde(default)]
    include_usage: bool,
}

#[derive(Default, Deserialize, ToSchema)]
struct Metadata {
    /// The caller's number.
    #[serde(default)]
    from: String,
}

#[derive(Default, Deserialize, ToSchema)]
struct Extensions {
    /// With `timing`, the reply or its last chunk has `nvext.timing`.
    #[serde(default)]
    extra_fields: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
struct ResponseFormat {
    #[schema(pattern = "^text$")]
    r#type: Option<String>,
}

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
        json::parse(&body::read(body, BODY_KIB).await?).and_then(Self::check).map_err(Refusal::invalid)
    }

    fn check(asked: ChatRequest) -> Result<Self, String> {
        if !asked.tools.is_empty() || !asked.functions.is_empty() {
            return Err("`tools` is not supported: the agent runs the tools in its own file".into());
        }
        if asked.n.is_some_and(|choices| choices != 1) {
            return Err("`n` must be 1".into());
        }
        if asked.response_format.and_then(|format| format.r#type).is_some_and(|format| format != "text") {
            return Err("`response_format` is not supported: the agent answers in speech".into());
        }
        let limits = [("max_completion_tokens", asked.max_completion_tokens), ("max_tokens", asked.max_tokens)];
        if let Some((name, _)) = limits.iter().find(|(_, most)| most.is_some_and(|n| n == 0 || n > MOST_TOKENS)) {
            return Err(format!("`{name}` must be a whole number from 1 to {MOST_TOKENS}"));
        }
        Ok(Self {
            model: asked.model,
            messages: messages(asked.messages)?,
            user: asked.user,
            from: asked.metadata.from,
            max_tokens: asked.max_completion_tokens.or(asked.max_tokens),
            stream: asked.stream,
            wants_usage: asked.stream_options.include_usage,
            wants_timing: asked.nvext.extra_fields.iter().any(|field| field == "timing"),
        })
    }
}

fn messages(listed: Vec<ChatMessage>) -> Result<Vec<Message>, String> {
    if listed.len() > MOST_MESSAGES {
        return Err(format!("`messages` may have {MOST_MESSAGES} entries at most"));
    }
    let read = |(at, listed)| message(listed).map_err(|cause| format!("`messages[{at}]` {cause}"));
    let mut listed = listed.into_iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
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

fn message(listed: ChatMessage) -> Result<Message, &'static str> {
    let role = match &*listed.role {
        "system" | "developer" => Role::System,
        "user" => Role::User,
        "assistant" => Role::Assistant,
        _ => return Err("must have the role `system`, `developer`, `user` or `assistant`"),
    };
    let text = match listed.content {
        Some(Content::Text(text)) => Some(text),
        Some(Content::Parts(parts)) => {
            parts.into_iter().map(|part| part.text).collect::<Option<Vec<_>>>().map(|parts| parts.join("\n"))
        }
        None => (role == Role::Assistant).then(String::new),
    };
    Ok(Message::new(role, text.ok_or("must have text, and only text, as its `content`")?.trim()))
}
