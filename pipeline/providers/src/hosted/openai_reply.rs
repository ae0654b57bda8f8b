//! Reads one streamed chat completion.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::event_stream::{EventStream, whole_body};
use super::openai_tools::Calls;
use super::service::{NETWORK_TIMEOUT, Service};
use crate::{FailureKind, LlmEvent, ProviderError, Usage};

/// Usage follows the finish. The reply's last words wait on it, so it is not waited for long.
const USAGE_WAIT: Duration = Duration::from_millis(100);

/// Passes a reply on as events, up to `Finished`. It returns whether the response was read to its end.
pub(super) async fn relay(
    service: &Service,
    response: Response,
    events: &mpsc::Sender<LlmEvent>,
) -> Result<bool, ProviderError> {
    let mut reply = Reply::default();
    let reading = async {
        let mut stream = open(service, response).await?;
        while reply.reason.is_none() {
            let Some(data) = stream.next().await? else {
                let cause = format!("{} ended the stream before the reply was whole", service.host());
                return Err(service.error(FailureKind::Unavailable, cause));
            };
            for event in reply.read(service, &data)? {
                let _ = events.send(event).await;
            }
        }
        let reason = reply.reason.as_deref().unwrap_or_default();
        for call in reply.calls.finish(reason).map_err(|what| service.garbled(what))? {
            let _ = events.send(LlmEvent::ToolCall(call)).await;
        }
        Ok(stream)
    };
    let mut stream = tokio::select! {
        stream = reading => stream?,
        () = events.closed() => return Ok(false),
    };
    // The reply is whole, so nothing that follows can fail it.
    let usage = async {
        while reply.usage.is_none()
            && let Ok(Some(data)) = stream.next().await
            && data != b"[DONE]"
        {
            let _ = reply.read(service, &data);
        }
    };
    let _ = timeout(USAGE_WAIT, usage).await;
    let _ = events.send(LlmEvent::Finished { reason: reply.reason.unwrap_or_default(), usage: reply.usage }).await;
    let draining = async {
        while stream.next().await?.is_some() {}
        Ok::<_, ProviderError>(())
    };
    Ok(matches!(timeout(Duration::from_secs(1), draining).await, Ok(Ok(()))))
}

async fn open(service: &Service, response: Response) -> Result<EventStream<'_>, ProviderError> {
    let status = response.status();
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    if status.is_success() && !kind.starts_with("application/json") && !kind.starts_with("text/html") {
        return Ok(EventStream::new(service, response));
    }
    let body = timeout(NETWORK_TIMEOUT, whole_body(response)).await.unwrap_or_default();
    if !status.is_success() {
        return Err(service.rejected(status, &body));
    }
    Err(match serde_json::from_slice::<Value>(&body) {
        Ok(answer) if !answer["error"].is_null() => service.reported(&answer["error"]),
        _ => service.garbled("an answer that is not a stream; check `url`"),
    })
}

#[derive(Default)]
struct Reply {
    reason: Option<String>,
    usage: Option<Usage>,
    thought: Thought,
    calls: Calls,
}

impl Reply {
    /// Takes one chunk, and returns what it adds. Reasoning adds nothing.
    fn read(&mut self, service: &Service, data: &[u8]) -> Result<Vec<LlmEvent>, ProviderError> {
        if data == b"[DONE]" {
            self.reason.get_or_insert_with(|| "stop".into());
            return Ok(Vec::new());
        }
        let chunk: Value = serde_json::from_slice(data).map_err(|_| service.garbled("an event that is not JSON"))?;
        if let Some(error) = [&chunk["error"], &chunk["x_groq"]["error"]].into_iter().find(|error| !error.is_null()) {
            return Err(service.reported(error));
        }
        if let Some(usage) = [&chunk["usage"], &chunk["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
            let count = |count: &Value| count.as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0);
            self.usage = Some(Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
            });
        }
        let choice = &chunk["choices"][0];
        if choice["index"].as_u64().is_some_and(|index| index != 0) {
            return Ok(Vec::new());
        }
        match choice["finish_reason"].as_str() {
            Some("error" | "abort") => return Err(service.reported(&"the model stopped early".into())),
            None | Some("") => {}
            Some(reason) => self.reason = Some(reason.chars().take(64).collect()),
        }
        let text = ["content", "refusal"]
            .iter()
            .find_map(|name| choice["delta"][name].as_str().filter(|text| !text.is_empty()));
        let text = text.map(|text| self.thought.strip(text)).filter(|text| !text.is_empty());
        let mut events = Vec::from_iter(text.map(LlmEvent::Text));
        for fragment in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
            events.extend(self.calls.is_empty().then_some(LlmEvent::ToolCallBegun));
            events.extend(self.calls.read(fragment).map_err(|what| service.garbled(what))?.map(LlmEvent::ToolCall));
        }
        Ok(events)
    }
}

/// Some servers leave a model's reasoning at the start of its text, between `<think>` and `</think>`.
enum Thought {
    /// What has come may yet be the opening tag.
    Possible(String),
    /// The end of what has come, which may be part of the closing tag.
    Inside(String),
    Over,
}

impl Default for Thought {
    fn default() -> Self {
        Self::Possible(String::new())
    }
}

impl Thought {
    const OPEN: &str = "<think>";
    const CLOSE: &str = "</think>";

    fn strip(&mut self, text: &str) -> String {
        match std::mem::replace(self, Self::Over) {
            Self::Possible(start) => {
                let start = start + text;
                let start = start.trim_start();
                if let Some(thought) = start.strip_prefix(Self::OPEN) {
                    *self = Self::Inside(String::new());
                    return self.strip(thought);
                }
                if !Self::OPEN.starts_with(start) {
                    return start.into();
                }
                *self = Self::Possible(start.into());
            }
            Self::Inside(end) => {
                let end = end + text;
                if let Some((_, answer)) = end.split_once(Self::CLOSE) {
                    return answer.into();
                }
                *self =
                    Self::Inside(end[end.floor_char_boundary(end.len().saturating_sub(Self::CLOSE.len()))..].into());
            }
            Self::Over => return text.into(),
        }
        String::new()
    }
}
