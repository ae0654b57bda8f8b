//! Anthropic's Messages API.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::calls::Fragment;
use super::reply::{Reader, Reply, count};
use super::turns::Turns;
use super::{Dialect, HostedLlm};
use crate::hosted::service::{Service, Vendor};
use crate::{ChatRequest, Endpoint, ProviderError, ToolRound};

const VENDOR: Vendor = Vendor {
    name: "anthropic",
    url: "https://api.anthropic.com/v1",
    model: "claude-haiku-4-5",
    auth_scheme: "",
    // The newer version refuses `temperature`, which users put in `extra.body`.
    headers: &[("anthropic-version", "2023-06-01")],
};

impl HostedLlm {
    /// Claude.
    pub fn anthropic(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Service::keyed_by("x-api-key", &VENDOR, &endpoint)?.or_path("/v1");
        let (url, probe_url) = (service.route("messages"), service.route(&format!("models/{}", service.info.model)));
        Ok(Self::new(service, Dialect { url, probe_url, body, reader: || Box::new(Events::default()) }))
    }
}

fn body(service: &Service, request: &ChatRequest) -> Value {
    let Turns { system, spoken } = Turns::of(request);
    let blocks = |texts: &[&str]| texts.iter().map(|text| json!({"type": "text", "text": text})).collect::<Value>();
    let roles = ["user", "assistant"].iter().cycle();
    let turns = spoken.iter().zip(roles).map(|(texts, role)| json!({"role": role, "content": blocks(texts)}));
    let mut messages: Vec<_> = turns.chain(request.rounds.iter().flat_map(round)).collect();
    // The caller's last words change from one attempt to the next, so the cached prefix ends before them.
    if let Some(settled) = spoken.len().checked_sub(2) {
        cache_through(&mut messages[settled]["content"]);
    }
    let model = &service.info.model;
    let mut body = json!({"model": model, "max_tokens": request.max_tokens, "messages": messages, "stream": true});
    if !system.is_empty() {
        body["system"] = blocks(&system);
        cache_through(&mut body["system"]);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|t| json!({"name": t.name, "description": t.description, "input_schema": t.parameters}))
            .collect();
    } else if !request.rounds.is_empty() {
        // A request that holds calls must name their tools, even when it wants no more.
        let called = request.rounds.iter().flat_map(|round| &round.calls).map(|(call, _)| &call.name);
        let names = called.collect::<BTreeSet<_>>().into_iter();
        body["tools"] = names.map(|name| json!({"name": name, "input_schema": {"type": "object"}})).collect();
        body["tool_choice"] = json!({"type": "none"});
    }
    service.body_with(body)
}

fn cache_through(blocks: &mut Value) {
    if let Some(last) = blocks.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

/// The thoughts, words and calls, then all the results.
fn round(round: &ToolRound) -> [Value; 2] {
    let thoughts = round.calls.iter().filter_map(|(call, _)| call.echo.as_ref()?.as_array()).flatten().cloned();
    let said = (!round.said.trim().is_empty()).then(|| json!({"type": "text", "text": round.said}));
    let calls = round.calls.iter();
    let asked =
        calls.clone().map(|(c, _)| json!({"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments}));
    let results = calls.map(|(call, result)| json!({"type": "tool_result", "tool_use_id": call.id, "content": result}));
    [
        json!({"role": "assistant", "content": thoughts.chain(said).chain(asked).collect::<Value>()}),
        json!({"role": "user", "content": results.collect::<Value>()}),
    ]
}

#[derive(Default)]
struct Events {
    /// Blocks of thought, which must go back with the call that follows them.
    thoughts: Vec<Value>,
    /// The block that is open, if it calls a tool of ours. The vendor's own tools stream their input too.
    call: Option<u64>,
}

impl Reader for Events {
    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Result<(), ProviderError> {
        let (index, block, delta) = (event["index"].as_u64(), &event["content_block"], &event["delta"]);
        match (text(&event["type"]), block["type"].as_str().unwrap_or(text(&delta["type"]))) {
            ("error", _) => return Err(reply.service.reported(&event["error"])),
            ("message_start", _) => read_usage(&event["message"]["usage"], reply),
            ("content_block_start", "text") => reply.text(text(&block["text"])),
            ("content_block_start", "thinking" | "redacted_thinking") => {
                reply.token();
                self.thoughts.push(block.clone());
            }
            ("content_block_start", "tool_use") => {
                self.call = index;
                let echo = Some(std::mem::take(&mut self.thoughts)).filter(|all| !all.is_empty()).map(Value::from);
                let (id, name) = (text(&block["id"]), text(&block["name"]));
                reply.call(Fragment { index, id, name, echo, ..Fragment::default() })?;
            }
            ("content_block_delta", "text_delta") => reply.text(text(&delta["text"])),
            ("content_block_delta", "input_json_delta") if self.call == index => {
                reply.call(Fragment {
                    index,
                    arguments: text(&delta["partial_json"]).into(),
                    ..Fragment::default()
                })?;
            }
            ("content_block_delta", kind @ ("thinking_delta" | "signature_delta")) => {
                let field = kind.trim_end_matches("_delta");
                match self.thoughts.last_mut().map(|thought| &mut thought[field]) {
                    Some(Value::String(so_far)) => so_far.push_str(text(&delta[field])),
                    Some(unset) => *unset = delta[field].clone(),
                    None => {}
                }
            }
            ("message_delta", _) => {
                read_usage(&event["usage"], reply);
                match text(&delta["stop_reason"]) {
                    "" => {}
                    "end_turn" | "stop_sequence" => reply.finish("stop"),
                    "tool_use" => reply.finish("tool_calls"),
                    "max_tokens" | "model_context_window_exceeded" => reply.finish("length"),
                    "refusal" => reply.finish("content_filter"),
                    other => reply.finish(other),
                }
            }
            ("message_stop", _) => reply.finish("stop"),
            _ => {}
        }
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Every count is a running total, and `input_tokens` leaves out what was read from the cache or written to it.
fn read_usage(counts: &Value, reply: &mut Reply<'_>) {
    let usage = reply.usage.get_or_insert_default();
    let [fresh, read, written] =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(|name| count(&counts[name]));
    usage.input_tokens = usage.input_tokens.max(fresh.saturating_add(read).saturating_add(written));
    usage.cached_tokens = usage.cached_tokens.max(read);
    usage.output_tokens = usage.output_tokens.max(count(&counts["output_tokens"]));
}
