//! Streamed chat. One model writes and fails by the script; a file for each vendor puts that on the wire.

mod anthropic;
mod gemini;
mod openai;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, Request};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::Value;

use super::{Fault, LlmRequest, LlmScript, State, Vendors, wait};

pub(super) fn routes() -> Router<Arc<State>> {
    openai::routes().merge(gemini::routes()).merge(anthropic::routes())
}

/// One vendor's protocol.
trait Wire: Send {
    /// The key that a request carries.
    fn key<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str>;

    fn refusal(&self, status: u16, message: &str) -> Response;

    /// What is wrong with a request. It also puts the request by for the SDK's verdict.
    fn complaint(&self, request: &LlmRequest, state: &State) -> Option<&'static str>;

    /// The lines of the stream that say this.
    fn write(&mut self, piece: Piece<'_>, state: &State) -> String;
}

enum Piece<'a> {
    Begin(Tokens),
    Thought(&'a str),
    Word(&'a str),
    Call {
        index: usize,
        name: &'a str,
    },
    Arguments {
        index: usize,
        more: &'a str,
    },
    CallEnd {
        name: &'a str,
        arguments: &'a str,
    },
    /// The reason is in OpenAI's words.
    Finish(&'a str, Tokens),
    Error,
}

#[derive(Clone, Copy)]
struct Tokens {
    read: usize,
    /// The system prompt's, if an earlier request had the same.
    cached: usize,
    written: usize,
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Notes the request's connection, and says whether it was known. A wrong key is refused.
fn admit(state: &State, wire: &dyn Wire, request: &Request) -> Result<bool, Response> {
    let ConnectInfo(peer) = request.extensions().get::<ConnectInfo<SocketAddr>>().expect("a peer");
    let mut peers = state.peers.lock();
    let known = peers.contains(peer);
    if !known {
        peers.push(*peer);
        state.note(|seen| seen.llm_connections += 1);
    }
    match wire.key(request.headers()).unwrap_or_default() {
        Vendors::KEY => Ok(known),
        // Like the real services, it repeats what it was given.
        given => Err(wire.refusal(401, &format!("Incorrect key: {given}"))),
    }
}

/// Answers a request for one model, or with no name, for the list.
fn describe(state: &State, wire: &dyn Wire, request: &Request, model: &str, description: Value) -> Response {
    let status = if model.starts_with(Vendors::NO_SUCH) { 404 } else { state.script.lock().llm.models_status };
    match (admit(state, wire, request), status) {
        (Err(refusal), _) => refusal,
        (_, 200) => Json(description).into_response(),
        _ => wire.refusal(status, "scripted refusal"),
    }
}

/// `model` is the one that the path names, if it does.
async fn complete(state: Arc<State>, mut wire: impl Wire, model: Option<String>, request: Request) -> Response {
    let warm = match admit(&state, &wire, &request) {
        Ok(warm) => warm,
        Err(refusal) => return refusal,
    };
    let mut unfinished = Unfinished(Some(state.clone()));
    let script = state.script.lock().llm.clone();
    wait(script.read_delay).await;
    let (head, body) = request.into_parts();
    let Ok(bytes) = to_bytes(body, 1 << 20).await else { return wire.refusal(400, "the body broke off") };
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let model = model.or(body["model"].as_str().map(String::from)).unwrap_or_default();
    let traceparent = header(&head.headers, "traceparent").map(String::from);
    let request = LlmRequest { body, headers: head.headers, traceparent, warm };
    let complaint = wire.complaint(&request, &state);
    if complaint.is_some() || model.starts_with(Vendors::NO_SUCH) {
        unfinished.finish();
        state.note(|seen| seen.complaints.push(complaint.unwrap_or("no such model").into()));
        return complaint.map_or_else(
            || wire.refusal(404, &format!("The model {model} does not exist")),
            |complaint| wire.refusal(400, complaint),
        );
    }

    // A client's trial at start-up uses up no reply and no fault, so that tests need not count it.
    let is_trial = request.messages() == [("user", "Hi")] && request.max_tokens() == Some(16);
    let fault = if is_trial { None } else { state.script.lock().llm.faults.take() };
    let steps = steps(&state, &script, &mut wire, &request, fault);
    state.note(|seen| if is_trial { seen.llm_trials += 1 } else { seen.llm_requests.push(request) });
    if is_trial {
        unfinished.finish();
    }
    if let Some(Fault::Refuse(status)) = fault {
        unfinished.finish();
        return wire.refusal(status, "scripted refusal");
    }
    let stream = futures_util::stream::unfold((steps.into_iter(), unfinished), |(mut steps, mut unfinished)| async {
        loop {
            match steps.next()? {
                Step::Send(lines) if lines.is_empty() => {}
                Step::Send(lines) => return Some((Ok(lines), (steps, unfinished))),
                Step::Cut => return Some((Err("scripted drop"), (steps, unfinished))),
                Step::Wait(delay) => wait(delay).await,
                Step::Finish => unfinished.finish(),
            }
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

fn steps(
    state: &State,
    script: &LlmScript,
    wire: &mut dyn Wire,
    request: &LlmRequest,
    fault: Option<Fault>,
) -> Vec<Step> {
    let (calls, words): (Vec<_>, Vec<_>) =
        reply(state, script, request).split_inclusive('\n').partition(|line| line.starts_with('@'));
    let words = words.concat();
    let words = tokens(if calls.is_empty() { &words } else { words.trim_end() });
    let is_mute = matches!(fault, Some(Fault::Stall | Fault::Garbage | Fault::Oversized));
    let count = match fault {
        Some(Fault::DropAfter(count) | Fault::ErrorAfter(count)) => count,
        _ if is_mute => 0,
        _ => request.max_tokens().map_or(usize::MAX, |limit| limit as usize),
    };
    let used = usage(state, request, words.len().min(count));
    let mut send = |piece| Step::Send(wire.write(piece, state));
    let mut delay = script.queue_delay + script.first_token_delay;
    let mut pause = || Step::Wait(std::mem::replace(&mut delay, script.token_delay));

    let mut steps = vec![send(Piece::Begin(used))];
    if state.script.lock().unknown_events {
        let unknown = "event: novelty\ndata: {\"type\": \"novelty\", \"x\": [1]}\n\nevent: heartbeat\ndata: alive\n\n";
        steps.push(Step::Send(unknown.into()));
    }
    steps.extend(script.reasoning.iter().map(|thought| send(Piece::Thought(thought))));
    for word in words.iter().take(count) {
        steps.extend([pause(), send(Piece::Word(word))]);
    }
    for (index, call) in calls.iter().enumerate().filter(|_| count >= words.len() && !is_mute) {
        let call = call[1..].trim_end();
        let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
        steps.extend([pause(), send(Piece::Call { index, name })]);
        let edges: Vec<_> = arguments.char_indices().step_by(5).map(|(at, _)| at).chain([arguments.len()]).collect();
        for edge in edges.windows(2) {
            steps.extend([pause(), send(Piece::Arguments { index, more: &arguments[edge[0]..edge[1]] })]);
        }
        steps.push(send(Piece::CallEnd { name, arguments }));
    }
    // The wait lets what is written leave before the connection is cut.
    let cut = [Step::Finish, Step::Wait(Duration::from_millis(5)), Step::Cut];
    match fault {
        None | Some(Fault::Refuse(_)) => {
            let whole = if calls.is_empty() { "stop" } else { "tool_calls" };
            steps.extend([Step::Finish, send(Piece::Finish(if count < words.len() { "length" } else { whole }, used))]);
        }
        Some(Fault::Stall) => steps.push(Step::Wait(Duration::from_secs(86_400))),
        Some(Fault::DropAfter(_)) => steps.extend(cut),
        Some(Fault::ErrorAfter(_)) => steps.extend([Step::Finish, send(Piece::Error)]),
        Some(Fault::DropInToolArguments) => {
            let index = calls.len();
            steps.push(send(Piece::Call { index, name: "book" }));
            steps.push(send(Piece::Arguments { index, more: "{\"day\": \"Tues" }));
            steps.extend(cut);
        }
        Some(fault @ (Fault::Garbage | Fault::Oversized)) => {
            steps.extend([Step::Finish, Step::Send(data(fault.rubbish().unwrap_or_default()))]);
        }
    }
    steps
}

fn reply<'a>(state: &State, script: &'a LlmScript, request: &LlmRequest) -> &'a str {
    let in_turn = script.replies.iter().cycle().nth(state.seen.borrow().llm_requests.len()).map_or("", String::as_str);
    let last = request.messages().last().map_or("", |(_, text)| *text);
    script.cued.iter().find(|(cue, _)| last.contains(cue)).map_or(in_turn, |(_, cued)| cued)
}

fn usage(state: &State, request: &LlmRequest, written: usize) -> Tokens {
    let (messages, seen) = (request.messages(), state.seen.borrow());
    let count = |(_, text): &(&str, &str)| text.split_whitespace().count();
    let earlier = seen.llm_requests.last().map(LlmRequest::messages).unwrap_or_default();
    let prompt = messages.first().filter(|first| first.0 == "system" && earlier.first() == Some(first));
    Tokens { read: messages.iter().map(count).sum(), cached: prompt.map_or(0, count), written }
}

/// Words, each with the space before it, as real tokens have.
fn tokens(reply: &str) -> Vec<&str> {
    let starts: Vec<_> = reply.match_indices(' ').map(|(at, _)| at).collect();
    let edges = [&[0], &starts[..], &[reply.len()]].concat();
    edges.windows(2).map(|edge| &reply[edge[0]..edge[1]]).filter(|token| !token.is_empty()).collect()
}

fn data(event: impl std::fmt::Display) -> String {
    format!("data: {event}\n\n")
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
