//! OpenAI's chat completions, and the many servers that copy them.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::openai_reply::Chunks;
use super::{Dialect, HostedLlm, set_default};
use crate::hosted::service::{Service, Vendor};
use crate::{ChatRequest, Endpoint, ProviderError, Role, ToolRound, ToolSpec};

const OPENAI: Vendor = Vendor {
    name: "openai",
    url: "https://api.openai.com/v1",
    // It does not reason before it answers, so its first token is prompt.
    model: "gpt-4.1-mini",
    auth_scheme: "Bearer",
    headers: &[],
};
const GROQ: Vendor =
    Vendor { name: "groq", url: "https://api.groq.com/openai/v1", model: "llama-3.3-70b-versatile", ..OPENAI };
// These two have no address that everyone shares, so the agent file must give one.
const AZURE: Vendor = Vendor { name: "azure", url: "https://localhost", auth_scheme: "", ..OPENAI };
const DYNAMO: Vendor = Vendor { name: "dynamo", url: "https://localhost", ..OPENAI };

impl HostedLlm {
    /// OpenAI, or a server of its API: vLLM, llama.cpp, Ollama, Bedrock.
    pub fn openai(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(compatible(Service::new(&OPENAI, &endpoint)?, body))
    }

    /// Groq.
    pub fn groq(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(compatible(Service::new(&GROQ, &endpoint)?.or_path("/openai/v1"), body))
    }

    /// Azure OpenAI, at the address of a resource or of a deployment.
    pub fn azure(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(compatible(Service::keyed_by("api-key", &AZURE, &endpoint)?.or_path("/openai/v1"), body))
    }

    /// NVIDIA Dynamo, which is asked for its timings. Other servers refuse that field.
    pub fn dynamo(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(compatible(Service::new(&DYNAMO, &endpoint)?.or_path("/v1"), |service, request| {
            let mut body = body(service, request);
            set_default(&mut body, "nvext", "extra_fields", json!(["timing"]));
            body
        }))
    }
}

fn compatible(service: Service, body: fn(&Service, &ChatRequest) -> Value) -> HostedLlm {
    let (url, probe_url) = (service.route("chat/completions"), service.route("models"));
    HostedLlm::new(service, Dialect { url, probe_url, body, reader: || Box::new(Chunks::default()) })
}

fn body(service: &Service, request: &ChatRequest) -> Value {
    let role = |role| match role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
    };
    let messages = request.messages.iter().map(|said| json!({"role": role(said.role), "content": said.text}));
    let messages: Vec<_> = messages.chain(request.rounds.iter().flat_map(round)).collect();
    let mut body = json!({"model": service.info.model, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(offer).collect();
    }
    let host = service.url.host_str().unwrap_or_default();
    let at_openai = host.ends_with(".openai.com");
    if !service.sets("max_tokens") && !service.sets("max_completion_tokens") {
        // OpenAI's newer models refuse the old name, and some other servers ignore the new one.
        let new_name = at_openai || host.ends_with(".azure.com") || service.info.name == AZURE.name;
        body[if new_name { "max_completion_tokens" } else { "max_tokens" }] = request.max_tokens.into();
    }
    if let Some(prompt) = request.messages.first().filter(|first| at_openai && first.role == Role::System) {
        // Requests with one key go to the machines that hold their prefix.
        let mut hasher = DefaultHasher::new();
        prompt.text.hash(&mut hasher);
        body["prompt_cache_key"] = format!("{:016x}", hasher.finish()).into();
    }
    service.body_with(body)
}

fn offer(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}})
}

/// The assistant's message with its calls, then one message for each result.
fn round(round: &ToolRound) -> impl Iterator<Item = Value> {
    let calls = round.calls.iter().map(|(call, _)| {
        let function = json!({"name": call.name, "arguments": json!(call.arguments).to_string()});
        let mut sent = json!({"id": call.id, "type": "function", "function": function});
        if let Some(echo) = &call.echo {
            sent["extra_content"] = echo.clone();
        }
        sent
    });
    let said = Some(&round.said).filter(|said| !said.trim().is_empty());
    let asked = json!({"role": "assistant", "content": said, "tool_calls": calls.collect::<Vec<_>>()});
    let results =
        round.calls.iter().map(|(call, result)| json!({"role": "tool", "tool_call_id": call.id, "content": result}));
    std::iter::once(asked).chain(results)
}
