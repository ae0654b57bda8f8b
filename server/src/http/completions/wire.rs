//! A reply as OpenAI writes it, whole or in chunks.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::request::Request;

/// When a request came.
#[derive(Clone, Copy)]
pub(super) struct Arrival(Timestamp, Instant);

impl Arrival {
    pub(super) fn now() -> Self {
        Self(Timestamp::now(), Instant::now())
    }
}

/// What is said after a reply's words.
pub(super) struct Summary {
    pub(super) finish_reason: &'static str,
    pub(super) usage: antiphon_providers::Usage,
    /// Our own field, `antiphon`.
    pub(super) details: Value,
}

pub(super) struct Wire {
    id: String,
    model: String,
    arrival: Arrival,
    first_words: Option<Duration>,
    wants_usage: bool,
    wants_timing: bool,
}

impl Wire {
    pub(super) fn new(request: &Request, arrival: Arrival) -> Self {
        let Request { wants_usage, wants_timing, .. } = *request;
        let id = format!("chatcmpl-{}", uuid::Uuid::now_v7().simple());
        Self { id, model: request.model.clone(), arrival, first_words: None, wants_usage, wants_timing }
    }

    /// Whether they are the first.
    pub(super) fn note_words(&mut self) -> bool {
        let is_first = self.first_words.is_none();
        self.first_words.get_or_insert_with(|| self.arrival.1.elapsed());
        is_first
    }

    pub(super) fn whole(&self, text: &str, summary: Summary) -> Value {
        let message = json!({"role": "assistant", "content": text, "refusal": null});
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": summary.finish_reason});
        let mut whole = self.envelope("chat.completion", [choice].into());
        (whole["usage"], whole["antiphon"]) = (usage(&summary), summary.details);
        self.add_timing(&mut whole);
        whole
    }

    pub(super) fn words(&mut self, text: &str) -> Value {
        let delta =
            if self.note_words() { json!({"role": "assistant", "content": text}) } else { json!({"content": text}) };
        self.chunk(delta, None)
    }

    pub(super) fn last_chunks(&self, summary: Summary) -> Vec<Value> {
        let delta = if self.first_words.is_some() { json!({}) } else { json!({"role": "assistant", "content": ""}) };
        let mut chunks = vec![self.chunk(delta, Some(summary.finish_reason))];
        if self.wants_usage {
            chunks.push(self.envelope("chat.completion.chunk", Vec::new()));
            chunks[1]["usage"] = usage(&summary);
        }
        chunks[0]["antiphon"] = summary.details;
        chunks.last_mut().into_iter().for_each(|last| self.add_timing(last));
        chunks
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        let choice = json!({"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish_reason});
        self.envelope("chat.completion.chunk", vec![choice])
    }

    fn envelope(&self, object: &str, choices: Vec<Value>) -> Value {
        json!({"id": self.id, "object": object, "created": self.arrival.0.as_second(), "model": self.model, "choices": choices})
    }

    /// As NVIDIA Dynamo gives it.
    fn add_timing(&self, last: &mut Value) {
        if self.wants_timing {
            let (total, milliseconds) = (self.arrival.1.elapsed(), |took: Duration| took.as_micros() as f64 / 1e3);
            last["nvext"] = json!({"timing": {
                "request_received_ms": self.arrival.0.as_millisecond(),
                "ttft_ms": milliseconds(self.first_words.unwrap_or(total)),
                "total_time_ms": milliseconds(total),
            }});
        }
    }
}

fn usage(Summary { usage, .. }: &Summary) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": u64::from(usage.input_tokens) + u64::from(usage.output_tokens),
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    })
}
