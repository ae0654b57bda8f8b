//! OpenAI's chat completions, as it and four other servers write them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{self, Request};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::{Piece, Tokens, Wire, complete, data, describe, header};
use crate::mocks::{LlmRequest, State, items, refusal, without};

#[derive(Clone, Copy, PartialEq)]
enum Server {
    OpenAi,
    Groq,
    Azure,
    Dynamo,
    LlamaCpp,
}

pub(super) fn routes() -> Router<Arc<State>> {
    let roots = [
        ("/v1", Server::OpenAi),
        ("/groq/openai/v1", Server::Groq),
        ("/azure/openai/deployments/desk", Server::Azure),
        ("/dynamo/v1", Server::Dynamo),
        ("/llama.cpp/v1", Server::LlamaCpp),
    ];
    roots.into_iter().fold(Router::new(), |routes, (root, server)| {
        let models = async move |extract::State(state): extract::State<Arc<State>>, request: Request| {
            let model = json!({"id": "gpt-4.1-mini", "object": "model", "created": 0, "owned_by": "system"});
            describe(&state, &server, &request, "", json!({"object": "list", "data": [model]}))
        };
        let chat = move |extract::State(state), request| complete(state, server, None, request);
        let routes = routes.route(&format!("{root}/chat/completions"), post(chat));
        // A deployment has no list of models.
        if server == Server::Azure { routes } else { routes.route(&format!("{root}/models"), get(models)) }
    })
}

impl Wire for Server {
    fn key<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        match self {
            Self::Azure => header(headers, "api-key"),
            _ => header(headers, "authorization")?.strip_prefix("Bearer "),
        }
    }

    fn refusal(&self, status: u16, message: &str) -> Response {
        refusal(status, message)
    }

    fn complaint(&self, request: &LlmRequest, state: &State) -> Option<&'static str> {
        let (body, messages) = (&request.body, request.messages());
        let params = "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming";
        state.typed(params, &without(body, &["nvext"]));
        if !body["model"].is_string() || body["stream"] != true {
            Some("chat needs a model and stream=true")
        } else if messages.is_empty() || items(&body["messages"]).len() != messages.len() {
            Some("chat needs messages, each with a role and content")
        } else if messages.iter().any(|(role, _)| !["system", "user", "assistant", "tool"].contains(role)) {
            Some("chat was sent an unknown role")
        } else if !calls_are_answered(items(&body["messages"])) {
            Some("each tool call must be followed by its result")
        } else if body["tools"].as_array().is_some_and(Vec::is_empty) {
            Some("`tools` may not be empty")
        } else if body["stream_options"]["include_usage"] != true {
            Some("this server's stream has usage, which must be asked for")
        } else if (*self == Self::Dynamo) != (body["nvext"] == json!({"extra_fields": ["timing"]})) {
            Some("Dynamo, and no other server, must be asked for `nvext.timing`")
        } else {
            None
        }
    }

    fn write(&mut self, piece: Piece<'_>, state: &State) -> String {
        let delta =
            |delta: Value| self.chunk(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}), state);
        match piece {
            Piece::Begin(_) => {
                let filter = json!({"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []});
                let filter = if *self == Self::Azure { data(filter) } else { String::new() };
                filter + &delta(json!({"role": "assistant", "content": ""}))
            }
            Piece::Thought(thought) => delta(json!({"reasoning": thought})),
            Piece::Word(word) => delta(json!({"content": word})),
            Piece::Call { index, name } => {
                let function = json!({"name": name, "arguments": ""});
                let call =
                    json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": function});
                delta(json!({"tool_calls": [call]}))
            }
            Piece::Arguments { index, more } => {
                delta(json!({"tool_calls": [{"index": index, "function": {"arguments": more}}]}))
            }
            Piece::CallEnd { .. } => String::new(),
            Piece::Finish(reason, tokens) => self.finish(reason, tokens, state) + &data("[DONE]"),
            Piece::Error => data(json!({"error": {"message": "scripted error", "type": "server_error"}})),
        }
    }
}

impl Server {
    fn chunk(self, mut chunk: Value, state: &State) -> String {
        (chunk["id"], chunk["object"]) = ("1".into(), "chat.completion.chunk".into());
        (chunk["created"], chunk["model"]) = (0.into(), "mock".into());
        if self == Self::Groq {
            state.typed("groq.types.chat:ChatCompletionChunk", &chunk);
        } else if chunk["choices"][0]["delta"]["reasoning"].is_null() {
            // No SDK has the fields that other servers add.
            state.typed("openai.types.chat:ChatCompletionChunk", &without(&chunk, &["nvext", "timings"]));
        }
        data(chunk)
    }

    fn finish(self, reason: &str, Tokens { read, cached, written }: Tokens, state: &State) -> String {
        let script = state.script.lock().llm.clone();
        let (queue, prefill) = (script.queue_delay.as_secs_f64(), script.first_token_delay.as_secs_f64());
        let mut finish = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
        let mut usage = json!({"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written});
        if self != Self::LlamaCpp {
            usage["prompt_tokens_details"] = json!({"cached_tokens": cached});
        }
        let mut last = json!({"choices": [], "usage": usage});
        match self {
            Self::Groq => {
                (usage["queue_time"], usage["prompt_time"]) = (queue.into(), prefill.into());
                finish["x_groq"] = json!({"id": "req_1", "usage": usage});
                return self.chunk(finish, state);
            }
            Self::Dynamo => {
                finish["nvext"]["timing"] = json!({
                    "request_received_ms": jiff::Timestamp::now().as_millisecond(),
                    "ttft_ms": (queue + prefill) * 1e3,
                    "prefill_wait_time_ms": queue * 1e3,
                    "prefill_time_ms": prefill * 1e3,
                });
            }
            Self::LlamaCpp => {
                last["timings"] = json!({"cache_n": cached, "prompt_n": read - cached, "prompt_ms": prefill * 1e3});
            }
            Self::OpenAi | Self::Azure => {}
        }
        self.chunk(finish, state) + &self.chunk(last, state)
    }
}

/// Whether each tool call is followed at once by its result, and no result stands alone.
fn calls_are_answered(messages: &[Value]) -> bool {
    let mut open: Vec<&Value> = Vec::new();
    for message in messages {
        let answered = open.iter().position(|id| **id == message["tool_call_id"]);
        match (message["role"] == "tool", answered) {
            (true, Some(at)) => drop(open.remove(at)),
            (false, _) if open.is_empty() => open.extend(items(&message["tool_calls"]).iter().map(|call| &call["id"])),
            _ => return false,
        }
    }
    open.is_empty()
}
