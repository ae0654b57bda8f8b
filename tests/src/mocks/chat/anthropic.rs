//! Anthropic's Messages API.

use std::sync::Arc;

use axum::Router;
use axum::extract::{self, Path, Request};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::{Piece, Wire, complete, describe, header};
use crate::mocks::{LlmRequest, State, answer, items};

const SIGNATURE: &str = "c2lnbmVk";

pub(super) fn routes() -> Router<Arc<State>> {
    let model =
        async |extract::State(state): extract::State<Arc<State>>, Path(model): Path<String>, request: Request| {
            describe(&state, &Anthropic::default(), &request, &model, json!({"type": "model", "id": model}))
        };
    let chat = |extract::State(state), request| complete(state, Anthropic::default(), None, request);
    Router::new().route("/anthropic/v1/models/{model}", get(model)).route("/anthropic/v1/messages", post(chat))
}

#[derive(Default)]
struct Anthropic {
    blocks: usize,
    /// The type of the block that is open.
    open: Option<String>,
}

impl Wire for Anthropic {
    fn key<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        header(headers, "x-api-key")
    }

    fn refusal(&self, status: u16, message: &str) -> Response {
        answer(status, json!({"type": "error", "error": {"type": "api_error", "message": message}}))
    }

    fn complaint(&self, request: &LlmRequest, state: &State) -> Option<&'static str> {
        let (body, messages) = (&request.body, items(&request.body["messages"]));
        state.typed("anthropic.types.message_create_params:MessageCreateParamsStreaming", body);
        let blocks = || messages.iter().flat_map(|turn| items(&turn["content"])).chain(items(&body["system"]));
        let ids = |turn: &Value, kind: &str, key: &str| -> Vec<Value> {
            items(&turn["content"])
                .iter()
                .filter(|block| block["type"] == kind)
                .map(|block| block[key].clone())
                .collect()
        };
        let alternate =
            messages.iter().zip(["user", "assistant"].iter().cycle()).all(|(turn, role)| turn["role"] == *role);
        let is_signed =
            |turn: &Value| turn["content"][0]["signature"] == SIGNATURE || ids(turn, "tool_use", "id").is_empty();
        if !request.headers.contains_key("anthropic-version") || !body["max_tokens"].is_u64() || body["stream"] != true
        {
            Some("messages needs anthropic-version, max_tokens and stream=true")
        } else if !alternate || messages.len() % 2 == 0 {
            Some("messages must alternate, from the user's to the user's")
        } else if blocks().any(|block| block["text"].as_str().is_some_and(|text| text.trim().is_empty())) {
            Some("a text block may not be blank")
        } else if messages
            .windows(2)
            .any(|two| ids(&two[0], "tool_use", "id") != ids(&two[1], "tool_result", "tool_use_id"))
        {
            Some("each tool_use must have its tool_result in the next message")
        } else if blocks().any(|block| block["type"] == "tool_use") && items(&body["tools"]).is_empty() {
            Some("a request with tool_use blocks must define tools")
        } else if state.script.lock().llm.reasoning.is_some() && !messages.iter().all(is_signed) {
            Some("a tool_use must follow the thinking block that it came with")
        } else if blocks().filter(|block| block["cache_control"].is_object()).count() > 4 {
            Some("at most 4 blocks may have cache_control")
        } else {
            None
        }
    }

    fn write(&mut self, piece: Piece<'_>, state: &State) -> String {
        let mut events = Vec::new();
        match piece {
            Piece::Begin(tokens) => {
                let usage = json!({"input_tokens": tokens.read - tokens.cached, "cache_read_input_tokens": tokens.cached, "output_tokens": 0});
                let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage});
                events.extend([json!({"type": "message_start", "message": message}), json!({"type": "ping"})]);
            }
            Piece::Thought(thought) => {
                self.begin(json!({"type": "thinking", "thinking": "", "signature": ""}), &mut events);
                events.push(self.delta(json!({"type": "thinking_delta", "thinking": thought})));
                events.push(self.delta(json!({"type": "signature_delta", "signature": SIGNATURE})));
            }
            Piece::Word(word) => {
                if self.open.as_deref() != Some("text") {
                    self.begin(json!({"type": "text", "text": ""}), &mut events);
                }
                events.push(self.delta(json!({"type": "text_delta", "text": word})));
            }
            Piece::Call { index, name } => {
                self.begin(
                    json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": {}}),
                    &mut events,
                );
            }
            Piece::Arguments { more, .. } => {
                events.push(self.delta(json!({"type": "input_json_delta", "partial_json": more})));
            }
            Piece::CallEnd { .. } => self.close(&mut events),
            Piece::Finish(reason, tokens) => {
                self.close(&mut events);
                let reason = match reason {
                    "length" => "max_tokens",
                    "tool_calls" => "tool_use",
                    _ => "end_turn",
                };
                let usage = json!({"output_tokens": tokens.written});
                events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
                events.push(json!({"type": "message_stop"}));
            }
            Piece::Error => {
                events
                    .push(json!({"type": "error", "error": {"type": "overloaded_error", "message": "scripted error"}}));
            }
        }
        let line = |event: &Value| {
            let kind = event["type"].as_str().unwrap_or_default();
            if !matches!(kind, "ping" | "error") {
                state.typed("anthropic.types:RawMessageStreamEvent", event);
            }
            format!("event: {kind}\ndata: {event}\n\n")
        };
        events.iter().map(line).collect()
    }
}

impl Anthropic {
    fn begin(&mut self, block: Value, events: &mut Vec<Value>) {
        self.close(events);
        self.open = block["type"].as_str().map(String::from);
        events.push(json!({"type": "content_block_start", "index": self.blocks, "content_block": block}));
    }

    fn delta(&self, delta: Value) -> Value {
        json!({"type": "content_block_delta", "index": self.blocks, "delta": delta})
    }

    fn close(&mut self, events: &mut Vec<Value>) {
        if self.open.take().is_some() {
            events.push(json!({"type": "content_block_stop", "index": self.blocks}));
            self.blocks += 1;
        }
    }
}
