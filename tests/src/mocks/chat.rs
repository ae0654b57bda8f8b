//! OpenAI's streamed chat completions.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{self, ConnectInfo};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Fault, LlmRequest, LlmScript, State, refusal, wait};

pub(super) async fn models(
    extract::State(state): extract::State<Arc<State>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    is_warm(&state, peer);
    let status = state.script.lock().llm.models_status;
    state.unauthorized(&headers, "Bearer").unwrap_or_else(|| match status {
        200 => Json(json!({"object": "list", "data": []})).into_response(),
        _ => refusal(status, "scripted refusal"),
    })
}

pub(super) async fn complete(
    extract::State(state): extract::State<Arc<State>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let warm = is_warm(&state, peer);
    if let Some(refusal) = state.unauthorized(&headers, "Bearer") {
        return refusal;
    }
    let mut unfinished = Unfinished(Some(state.clone()));
    let script = state.script.lock().llm.clone();
    wait(script.read_delay).await;
    let Ok(bytes) = to_bytes(body, 1 << 20).await else { return refusal(400, "the body broke off") };
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok()).map(String::from);
    let request = LlmRequest { body, headers, traceparent, warm };
    if let Some(complaint) = complaint(&request) {
        unfinished.finish();
        return state.malformed(complaint);
    }

    let number = state.seen.borrow().llm_requests.len();
    let reply = script.replies.iter().cycle().nth(number).map_or("", String::as_str);
    let last = request.messages().last().map_or("", |(_, text)| *text);
    let reply = script.cued.iter().find(|(cue, _)| last.contains(cue)).map_or(reply, |(_, cued)| cued);
    let fault = state.script.lock().llm.faults.take();
    let steps = steps(&script, &request, reply, fault);
    state.note(|seen| seen.llm_requests.push(request));
    if let Some(Fault::Refuse(status)) = fault {
        unfinished.finish();
        return refusal(status, "scripted refusal");
    }
    let stream = futures_util::stream::unfold((steps.into_iter(), unfinished), |(mut steps, mut unfinished)| async {
        loop {
            let item = match steps.next()? {
                Step::Send(data) => Ok(format!("data: {data}\n\n")),
                Step::Cut => Err("scripted drop"),
                Step::Wait(delay) => {
                    wait(delay).await;
                    continue;
                }
                Step::Finish => {
                    unfinished.finish();
                    continue;
                }
            };
            return Some((item, (steps, unfinished)));
        }
    });
    ([("content-type", "text/event-stream")], Body::from_stream(stream)).into_response()
}

enum Step {
    Wait(Duration),
    Send(String),
    /// From here on, the request is not abandoned.
    Finish,
    Cut,
}

fn steps(script: &LlmScript, request: &LlmRequest, reply: &str, fault: Option<Fault>) -> Vec<Step> {
    let chunk = |choices: Value, usage: Value| {
        let model = &request.body["model"];
        let chunk = json!({"id": "1", "object": "chat.completion.chunk", "created": 0, "model": model, "choices": choices, "usage": usage});
        Step::Send(chunk.to_string())
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null);
    let limit = ["max_tokens", "max_completion_tokens"].iter().find_map(|name| request.body[name].as_u64());
    let (calls, words): (Vec<_>, Vec<_>) = reply.split_inclusive('\n').partition(|line| line.starts_with('@'));
    let words = words.concat();
    let tokens = tokens(if calls.is_empty() { &words } else { words.trim_end() });
    let count = match fault {
        Some(Fault::DropAfter(count) | Fault::ErrorAfter(count)) => count,
        Some(Fault::Stall | Fault::Garbage | Fault::Oversized) => 0,
        _ => limit.map_or(usize::MAX, |limit| limit as usize),
    };

    let mut steps = vec![delta(json!({"role": "assistant", "content": ""}))];
    steps.extend(script.reasoning.iter().map(|thought| delta(json!({"reasoning": thought}))));
    for (index, token) in tokens.iter().take(count).enumerate() {
        steps.push(Step::Wait(if index == 0 { script.first_token_delay } else { script.token_delay }));
        steps.push(delta(json!({"content": token})));
    }
    if count >= tokens.len() && !matches!(fault, Some(Fault::Stall | Fault::Garbage | Fault::Oversized)) {
        let mut delay = if tokens.is_empty() { script.first_token_delay } else { script.token_delay };
        for fragment in calls.iter().enumerate().flat_map(|(index, call)| fragments(index, call)) {
            steps.push(Step::Wait(std::mem::replace(&mut delay, script.token_delay)));
            steps.push(delta(json!({"tool_calls": [fragment]})));
        }
    }
    // The wait lets what is written leave before the connection is cut.
    let cut = [Step::Finish, Step::Wait(Duration::from_millis(5)), Step::Cut];
    match fault {
        None | Some(Fault::Refuse(_)) => {
            let reason = if count < tokens.len() {
                "length"
            } else if calls.is_empty() {
                "stop"
            } else {
                "tool_calls"
            };
            steps.extend([
                Step::Finish,
                chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null),
            ]);
            if request.body["stream_options"]["include_usage"] == true {
                let read: usize = request.messages().iter().map(|(_, text)| text.split_whitespace().count()).sum();
                let written = tokens.len().min(count);
                let usage =
                    json!({"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written});
                steps.push(chunk(json!([]), usage));
            }
            steps.push(Step::Send("[DONE]".into()));
        }
        Some(Fault::Stall) => steps.push(Step::Wait(Duration::from_secs(86_400))),
        Some(Fault::DropAfter(_)) => steps.extend(cut),
        Some(Fault::ErrorAfter(_)) => {
            let error = json!({"error": {"message": "scripted error", "type": "server_error"}});
            steps.extend([Step::Finish, Step::Send(error.to_string())]);
        }
        Some(Fault::DropInToolArguments) => {
            let function = json!({"name": "book", "arguments": "{\"day\": \"Tues"});
            steps.push(delta(
                json!({"tool_calls": [{"index": calls.len(), "id": "1", "type": "function", "function": function}]}),
            ));
            steps.extend(cut);
        }
        Some(fault @ (Fault::Garbage | Fault::Oversized)) => {
            steps.extend([Step::Finish, Step::Send(fault.rubbish().unwrap_or_default())]);
        }
    }
    steps
}

/// Words, each with the space before it, as real tokens have.
fn tokens(reply: &str) -> Vec<&str> {
    let starts: Vec<_> = reply.match_indices(' ').map(|(at, _)| at).collect();
    let edges = [&[0], &starts[..], &[reply.len()]].concat();
    edges.windows(2).map(|edge| &reply[edge[0]..edge[1]]).filter(|token| !token.is_empty()).collect()
}

fn fragments(index: usize, call: &str) -> Vec<Value> {
    let call = call[1..].trim_end();
    let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
    let function = json!({"name": name, "arguments": ""});
    let first = json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": function});
    let characters: Vec<_> = arguments.chars().collect();
    let piece = |piece| json!({"index": index, "function": {"arguments": String::from_iter(piece)}});
    std::iter::once(first).chain(characters.chunks(5).map(piece)).collect()
}

/// Whether each tool call is followed at once by its result, and no result stands alone.
fn calls_are_answered(messages: &[Value]) -> bool {
    let mut open: Vec<&Value> = Vec::new();
    for message in messages {
        let answered = open.iter().position(|id| **id == message["tool_call_id"]);
        match (message["role"] == "tool", answered) {
            (true, Some(at)) => drop(open.remove(at)),
            (false, _) if open.is_empty() => {
                open.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
            }
            _ => return false,
        }
    }
    open.is_empty()
}

fn complaint(request: &LlmRequest) -> Option<&'static str> {
    let (body, messages) = (&request.body, request.messages());
    if !body["model"].is_string() || body["stream"] != true {
        Some("chat needs a model and stream=true")
    } else if messages.is_empty() || body["messages"].as_array().map(Vec::len) != Some(messages.len()) {
        Some("chat needs messages, each with a role and content")
    } else if messages.iter().any(|(role, _)| !["system", "user", "assistant", "tool"].contains(role)) {
        Some("chat was sent an unknown role")
    } else if !body["messages"].as_array().is_some_and(|messages| calls_are_answered(messages)) {
        Some("each tool call must be followed by its result")
    } else if body["tools"].as_array().is_some_and(Vec::is_empty) {
        Some("`tools` may not be empty")
    } else {
        None
    }
}

/// Notes a connection, and says whether it was known.
fn is_warm(state: &State, peer: SocketAddr) -> bool {
    let mut peers = state.peers.lock();
    let known = peers.contains(&peer);
    if !known {
        peers.push(peer);
        state.note(|seen| seen.llm_connections += 1);
    }
    known
}

/// Counts its request as abandoned if it is dropped before the finish.
struct Unfinished(Option<Arc<State>>);

impl Unfinished {
    fn finish(&mut self) {
        self.0 = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.iter().for_each(|state| state.note(|seen| seen.llm_abandoned += 1));
    }
}
