//! A reply as OpenAI writes it, whole or in chunks.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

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
    pub(super) details: Details,
}

/// A whole reply, or one chunk of it.
#[derive(Serialize, ToSchema)]
pub(super) struct ChatCompletion {
    id: String,
    /// `chat.completion` or `chat.completion.chunk`.
    object: &'static str,
    created: i64,
    model: String,
    choices: Vec<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    antiphon: Option<Details>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(inline)]
    nvext: Option<Extensions>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ChatChoice)]
struct Choice {
    index: u32,
    #[serde(flatten)]
    #[schema(inline)]
    words: Words,
    #[schema(value_type = Option<Object>)]
    logprobs: Option<()>,
    finish_reason: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Words {
    Message {
        role: &'static str,
        content: String,
        refusal: Option<&'static str>,
    },
    Delta {
        #[serde(skip_serializing_if = "Option::is_none")]
        role: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<String>,
    },
}

/// The turn, as a call's record would have it.
#[derive(Serialize, ToSchema)]
#[schema(as = ChatTurn)]
pub(super) struct Details {
    pub(super) source: &'static str,
    /// The names of those that ran.
    pub(super) tools: Vec<String>,
    pub(super) step: Option<String>,
    pub(super) outcome: Option<String>,
    pub(super) then: Option<&'static str>,
    /// It went on from the state that an earlier reply left.
    pub(super) continued: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ChatUsage)]
struct Usage {
    prompt_tokens: u32,
    completion_tokens: u32,
    total_tokens: u64,
    #[schema(inline)]
    prompt_tokens_details: PromptTokens,
}

#[derive(Serialize, ToSchema)]
struct PromptTokens {
    cached_tokens: u32,
}

#[derive(Serialize, ToSchema)]
struct Extensions {
    #[schema(inline)]
    timing: Timing,
}

/// As NVIDIA Dynamo gives it.
#[derive(Serialize, ToSchema)]
struct Timing {
    /// Unix time.
    request_received_ms: i64,
    ttft_ms: f64,
    total_time_ms: f64,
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

    pub(super) fn whole(&self, content: String, summary: Summary) -> ChatCompletion {
        let reply = self.chunk(Words::Message { role: "assistant", content, refusal: None }, Some(&summary));
        let (usage, antiphon) = (Some(usage(&summary)), Some(summary.details));
        ChatCompletion { object: "chat.completion", usage, antiphon, nvext: self.timing(), ..reply }
    }

    pub(super) fn words(&mut self, text: String) -> ChatCompletion {
        let role = self.note_words().then_some("assistant");
        self.chunk(Words::Delta { role, content: Some(text) }, None)
    }

    pub(super) fn last_chunks(&self, summary: Summary) -> Vec<ChatCompletion> {
        let role = self.first_words.is_none().then_some("assistant");
        let mut chunks = vec![self.chunk(Words::Delta { role, content: role.map(|_| String::new()) }, Some(&summary))];
        chunks.extend(self.wants_usage.then(|| ChatCompletion { usage: Some(usage(&summary)), ..self.envelope() }));
        chunks[0].antiphon = Some(summary.details);
        chunks.last_mut().into_iter().for_each(|last| last.nvext = self.timing());
        chunks
    }

    fn chunk(&self, words: Words, summary: Option<&Summary>) -> ChatCompletion {
        let finish_reason = summary.map(|summary| summary.finish_reason);
        ChatCompletion { choices: vec![Choice { index: 0, words, logprobs: None, finish_reason }], ..self.envelope() }
    }

    fn envelope(&self) -> ChatCompletion {
        ChatCompletion {
            id: self.id.clone(),
            object: "chat.completion.chunk",
            created: self.arrival.0.as_second(),
            model: self.model.clone(),
            choices: Vec::new(),
            usage: None,
            antiphon: None,
            nvext: None,
        }
    }

    fn timing(&self) -> Option<Extensions> {
        let (total, milliseconds) = (self.arrival.1.elapsed(), |took: Duration| took.as_micros() as f64 / 1e3);
        let timing = Timing {
            request_received_ms: self.arrival.0.as_millisecond(),
            ttft_ms: milliseconds(self.first_words.unwrap_or(total)),
            total_time_ms: milliseconds(total),
        };
        self.wants_timing.then_some(Extensions { timing })
    }
}

fn usage(Summary { usage, .. }: &Summary) -> Usage {
    Usage {
        prompt_tokens: usage.input_tokens,
        completion_tokens: usage.output_tokens,
        total_tokens: u64::from(usage.input_tokens) + u64::from(usage.output_tokens),
        prompt_tokens_details: PromptTokens { cached_tokens: usage.cached_tokens },
    }
}
