//! What the mocks were sent.

use std::time::Duration;

use axum::http::HeaderMap;
use serde_json::Value;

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
    /// `Finalize` messages.
    pub finalizes: usize,
    /// `KeepAlive` messages.
    pub keep_alives: usize,

    /// Connections that have carried a request to the LLM, for its models or for a reply.
    pub llm_connections: usize,
    /// The chat requests, in the order in which they were read.
    pub llm_requests: Vec<LlmRequest>,
    /// Chat requests that the client dropped before their finish.
    pub llm_abandoned: usize,

    /// TTS sockets that were opened.
    pub tts_connections: usize,
    /// The first request of each context.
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
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|tool| tool["function"]["name"].as_str())
            .collect()
    }

    /// The role and text of each message. One that only calls tools has an empty text.
    pub fn messages(&self) -> Vec<(&str, &str)> {
        let messages = self.body["messages"].as_array().into_iter().flatten();
        let texts =
            messages.map(|message| (message, message["content"].as_str().or(message.get("tool_calls").map(|_| ""))));
        texts.filter_map(|(message, text)| message["role"].as_str().zip(text)).collect()
    }
}
