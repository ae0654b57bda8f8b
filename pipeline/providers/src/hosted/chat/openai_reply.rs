//! Reads the chunks of one streamed chat completion.

use std::time::Duration;

use serde_json::Value;

use super::calls::Fragment;
use super::reply::{Reader, Reply, count};
use crate::{ProviderError, UpstreamTiming, Usage};

#[derive(Default)]
pub(super) struct Chunks {
    thought: Thought,
}

impl Reader for Chunks {
    fn read(&mut self, chunk: &Value, reply: &mut Reply<'_>) -> Result<(), ProviderError> {
        if let Some(error) = [&chunk["error"], &chunk["x_groq"]["error"]].into_iter().find(|error| !error.is_null()) {
            return Err(reply.service.reported(error));
        }
        let usage = [&chunk["x_groq"]["usage"], &chunk["usage"]].into_iter().find(|usage| usage.is_object());
        if let Some(usage) = usage {
            let cached = [&usage["prompt_tokens_details"]["cached_tokens"], &chunk["timings"]["cache_n"]];
            reply.usage = Some(Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_tokens: cached.map(count).into_iter().max().unwrap_or(0),
                output_tokens: count(&usage["completion_tokens"]),
            });
        }
        read_timing(chunk, usage.unwrap_or(&Value::Null), &mut reply.timing);

        let choice = &chunk["choices"][0];
        if choice["index"].as_u64().is_some_and(|index| index != 0) {
            return Ok(());
        }
        match choice["finish_reason"].as_str() {
            Some("error" | "abort") => return Err(reply.service.reported(&"the model stopped early".into())),
            None | Some("") => {}
            Some(reason) => reply.finish(reason),
        }
        let delta = &choice["delta"];
        let first = |names: [&str; 2]| names.iter().find_map(|name| delta[name].as_str().filter(|t| !t.is_empty()));
        if let Some(text) = first(["content", "refusal"]) {
            reply.token();
            reply.text(&self.thought.strip(text));
        } else if first(["reasoning", "reasoning_content"]).is_some() {
            reply.token();
        }
        delta["tool_calls"].as_array().into_iter().flatten().try_for_each(|call| reply.call(fragment(call)))
    }
}

fn fragment(call: &Value) -> Fragment<'_> {
    Fragment {
        index: call["index"].as_u64(),
        id: call["id"].as_str().unwrap_or_default(),
        name: call["function"]["name"].as_str().unwrap_or_default(),
        arguments: match &call["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            parsed => parsed.to_string(),
        },
        echo: call.get("extra_content").cloned(),
    }
}

/// Dynamo's `nvext.timing`, Groq's times in its usage, or llama.cpp's `timings`.
fn read_timing(chunk: &Value, usage: &Value, timing: &mut UpstreamTiming) {
    let time = |value: &Value, per_second: f64| {
        let seconds = value.as_f64().map(|value| value / per_second);
        seconds.filter(|seconds| (0.0..3_600.0).contains(seconds)).map(Duration::from_secs_f64)
    };
    let (seconds, milliseconds) = (|value| time(value, 1.0), |value| time(value, 1e3));
    let dynamo = &chunk["nvext"]["timing"];
    let queue = milliseconds(&dynamo["prefill_wait_time_ms"]).or(seconds(&usage["queue_time"]));
    let prefill = milliseconds(&dynamo["prefill_time_ms"])
        .or(seconds(&usage["prompt_time"]))
        .or(milliseconds(&chunk["timings"]["prompt_ms"]));
    let whole = milliseconds(&dynamo["ttft_ms"]).or(prefill.map(|prefill| prefill + queue.unwrap_or_default()));
    (timing.queue, timing.prefill) = (queue.or(timing.queue), prefill.or(timing.prefill));
    timing.at_vendor = whole.or(timing.at_vendor);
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
