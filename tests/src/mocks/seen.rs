//! What the mocks were sent.

use std::time::Duration;

use axum::http::HeaderMap;
use serde_json::Value;

use super::items;

/// A record of everything since the start. Connections that only warm a client up count too.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// What was wrong with each request of the wrong shape.
    pub complaints: Vec<String>,
    /// WebSockets that are open now.
    pub open_sockets: usize,

    /// The query of each STT stream that was opened.
    pub stt_streams: Vec<Vec<(String, String)>>,
    /// The audio received, over all streams.
    pub stt_audio: Duration,
    /// The audio in each request for a transcription.
    pub stt_heard: Vec<Duration>,
    /// What Realtime was sent, but for audio.
    pub realtime: Vec<Value>,
    /// `Finalize` messages.
    pub finalizes: usize,
    /// `KeepAlive` messages.
    pub keep_alives: usize,

    /// Connections that have carried a request to the LLM, for its models or for a reply.
    pub llm_connections: usize,
    /// The chat requests, in the order in which they were read.
    pub llm_requests: Vec<LlmRequest>,
    /// The requests that only tried a model at start-up, which are not among those.
    pub llm_trials: usize,
    /// Chat requests that the client dropped before their finish.
    pub llm_abandoned: usize,

    /// TTS sockets that were opened.
    pub tts_connections: usize,
    /// The sample rate of each context.
    pub tts_rates: Vec<u32>,
    /// The first request of each context, or its query where that holds the settings.
    pub tts_contexts: Vec<Value>,
    /// Each phrase, without the space around it.
    pub tts_texts: Vec<String>,
    /// Cancel messages.
    pub tts_cancels: usize,
}

/// One chat request.
#[derive(Clone, Debug)]
pub struct LlmRequest {
    /// Its body.
    pub body: Value,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its `traceparent` header.
    pub traceparent: Option<String>,
    /// Its connection had carried a request before.
    pub warm: bool,
}

impl LlmRequest {
    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let offered = &self.body["tools"];
        let tools = items(offered[0].get("functionDeclarations").unwrap_or(offered));
        tools.iter().filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str()).collect()
    }

    /// The role and text of each message, as OpenAI names them. There, one that only calls tools has an empty text.
    pub fn messages(&self) -> Vec<(&str, &str)> {
        let body = &self.body;
        let prompt = items(&body["system"]).iter().chain(items(&body["systemInstruction"]["parts"]));
        let mut messages: Vec<_> = prompt.filter_map(|block| Some(("system", block["text"].as_str()?))).collect();
        for turn in items(&body["messages"]).iter().chain(items(&body["contents"])) {
            let Some(role) = turn["role"].as_str().map(|role| if role == "model" { "assistant" } else { role }) else {
                continue;
            };
            messages.extend(turn["content"].as_str().or(turn.get("tool_calls").map(|_| "")).map(|text| (role, text)));
            for block in items(&turn["content"]).iter().chain(items(&turn["parts"])) {
                let result = block["content"].as_str().or(block["functionResponse"]["response"]["output"].as_str());
                messages.extend(block["text"].as_str().map(|text| (role, text)).or(result.map(|text| ("tool", text))));
            }
        }
        messages
    }

    /// The longest reply that it allows.
    pub fn max_tokens(&self) -> Option<u64> {
        let body = &self.body;
        [&body["max_tokens"], &body["max_completion_tokens"], &body["generationConfig"]["maxOutputTokens"]]
            .into_iter()
            .find_map(Value::as_u64)
    }
}
