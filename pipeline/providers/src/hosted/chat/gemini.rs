//! Google's Gemini API. It caches a repeated prefix by itself.

use serde_json::{Value, json};

use super::calls::Fragment;
use super::reply::{Reader, Reply, count};
use super::turns::Turns;
use super::{Dialect, HostedLlm, set_default};
use crate::hosted::service::{Service, Vendor};
use crate::{ChatRequest, Endpoint, ProviderError, ToolRound, Usage};

const VENDOR: Vendor = Vendor {
    name: "gemini",
    url: "https://generativelanguage.googleapis.com/v1beta",
    // It does not think unless it is asked to.
    model: "gemini-flash-lite-latest",
    auth_scheme: "",
    headers: &[],
};
const SIGNATURE: &str = "thoughtSignature";
/// Stands in for the signature of a call that came without one, which Gemini 3 would refuse.
const UNSIGNED: &str = "skip_thought_signature_validator";

impl HostedLlm {
    /// Gemini.
    pub fn gemini(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Service::keyed_by("x-goog-api-key", &VENDOR, &endpoint)?.or_path("/v1beta");
        let model = format!("models/{}", service.info.model.trim_start_matches("models/"));
        let mut url = service.route(&format!("{model}:streamGenerateContent"));
        url.query_pairs_mut().append_pair("alt", "sse");
        let dialect = Dialect { url, probe_url: service.route(&model), body, reader: || Box::new(Parts::default()) };
        Ok(Self::new(service, dialect))
    }
}

fn body(service: &Service, request: &ChatRequest) -> Value {
    let Turns { system, spoken } = Turns::of(request);
    let parts = |texts: &[&str]| texts.iter().map(|text| json!({"text": text})).collect::<Value>();
    let roles = ["user", "model"].iter().cycle();
    let turns = spoken.iter().zip(roles).map(|(texts, role)| json!({"role": role, "parts": parts(texts)}));
    let mut body = json!({"contents": turns.chain(request.rounds.iter().flat_map(round)).collect::<Value>()});
    if !system.is_empty() {
        body["systemInstruction"] = json!({"parts": parts(&system)});
    }
    if !request.tools.is_empty() {
        let functions = request.tools.iter().map(
            |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}),
        );
        body["tools"] = json!([{"functionDeclarations": functions.collect::<Value>()}]);
    }
    let mut body = service.body_with(body);
    set_default(&mut body, "generationConfig", "maxOutputTokens", request.max_tokens.into());
    if service.info.model.contains("2.5-flash") {
        // Thought would use up the reply's tokens, and the caller's patience. Other models name this setting otherwise.
        set_default(&mut body, "generationConfig", "thinkingConfig", json!({"thinkingBudget": 0}));
    }
    body
}

/// All the calls, then all their results.
fn round(round: &ToolRound) -> [Value; 2] {
    let mut asked = Vec::from_iter((!round.said.trim().is_empty()).then(|| json!({"text": round.said})));
    let mut answers = Vec::new();
    for (call, result) in &round.calls {
        let mut part = json!({"functionCall": {"name": call.name, "args": call.arguments}});
        let mut answer = json!({"functionResponse": {"name": call.name, "response": {"output": result}}});
        let echoed = |key| call.echo.as_ref().and_then(|echo| echo[key].as_str());
        if let Some(id) = echoed("id") {
            (part["functionCall"]["id"], answer["functionResponse"]["id"]) = (id.into(), id.into());
        }
        if let Some(signature) = echoed(SIGNATURE).or(answers.is_empty().then_some(UNSIGNED)) {
            part[SIGNATURE] = signature.into();
        }
        asked.push(part);
        answers.push(answer);
    }
    [json!({"role": "model", "parts": asked}), json!({"role": "user", "parts": answers})]
}

#[derive(Default)]
struct Parts {
    /// The first call and those after it, while its signature may yet come on a later part.
    held: Vec<Value>,
    given: u64,
}

impl Reader for Parts {
    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Result<(), ProviderError> {
        if !event["error"].is_null() {
            return Err(reply.service.reported(&event["error"]));
        }
        if let usage @ Value::Object(_) = &event["usageMetadata"] {
            reply.usage = Some(Usage {
                input_tokens: count(&usage["promptTokenCount"]),
                cached_tokens: count(&usage["cachedContentTokenCount"]),
                output_tokens: count(&usage["candidatesTokenCount"])
                    .saturating_add(count(&usage["thoughtsTokenCount"])),
            });
        }
        let candidate = &event["candidates"][0];
        for part in candidate["content"]["parts"].as_array().into_iter().flatten() {
            reply.token();
            if part["functionCall"].is_object() {
                self.held.push(part.clone());
            } else if let (Some(first), Some(signature)) = (self.held.first_mut(), part.get(SIGNATURE)) {
                first[SIGNATURE] = first.get(SIGNATURE).unwrap_or(signature).clone();
            }
            if part["thought"] != true {
                reply.text(part["text"].as_str().unwrap_or_default());
            }
        }
        let reason = candidate["finishReason"].as_str();
        if reason.is_some() || self.given > 0 || self.held.first().is_some_and(|call| call[SIGNATURE].is_string()) {
            std::mem::take(&mut self.held).iter().try_for_each(|part| self.give(part, reply))?;
        }
        match reason {
            None if event["promptFeedback"]["blockReason"].is_string() => reply.finish("content_filter"),
            None | Some("FINISH_REASON_UNSPECIFIED") => {}
            Some("STOP") => reply.finish(if reply.has_calls() { "tool_calls" } else { "stop" }),
            Some("MAX_TOKENS") => reply.finish("length"),
            Some("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII") => {
                reply.finish("content_filter");
            }
            Some(other) => return Err(reply.service.garbled(&format!("a reply that ended in {other}"))),
        }
        Ok(())
    }
}

impl Parts {
    fn give(&mut self, part: &Value, reply: &mut Reply<'_>) -> Result<(), ProviderError> {
        let call = &part["functionCall"];
        self.given += 1;
        reply.call(Fragment {
            index: Some(self.given),
            id: call["id"].as_str().unwrap_or_default(),
            name: call["name"].as_str().unwrap_or_default(),
            arguments: if call["args"].is_null() { "{}".into() } else { call["args"].to_string() },
            echo: Some(json!({"id": call["id"], SIGNATURE: part[SIGNATURE]})),
        })
    }
}
