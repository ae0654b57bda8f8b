//! An "LLM" that follows two rules, and the tool that it calls.

use std::time::Instant;

use antiphon::provider::{
    ChatRequest, Endpoint, Job, Llm, LlmEvent, LlmSession, Provider, ProviderError, ProviderInfo, ToolCall, async_trait,
};
use antiphon::{Extensions, ToolFailure, ToolRun};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

const SHELF: [(&str, u32); 3] = [("helmet", 4), ("pump", 0), ("bell", 12)];

pub fn extensions() -> Extensions {
    Extensions::new().llm("clerk", Clerk::new).tool("count_shelf", count_shelf)
}

/// The agent file declares `question`, so it has been checked by now.
async fn count_shelf(run: ToolRun) -> Result<Value, ToolFailure> {
    let question = run.arguments["question"].as_str().unwrap_or_default().to_lowercase();
    let found = SHELF.iter().filter(|(item, _)| question.contains(item));
    Ok(found.map(|(item, count)| json!({"item": item, "count": count})).collect())
}

/// One serves every call.
struct Clerk(ProviderInfo);

impl Clerk {
    fn new(settings: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self(ProviderInfo { name: "clerk", model: settings.model.unwrap_or_default(), embedded: false }))
    }
}

#[async_trait]
impl Provider for Clerk {
    fn info(&self) -> &ProviderInfo {
        &self.0
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

impl Llm for Clerk {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(Counter)
    }
}

struct Counter;

impl LlmSession for Counter {
    /// This must not wait. A client of a real service would spawn a task here, which ends when `send` fails.
    fn reply(&self, request: ChatRequest, _: Job) -> mpsc::Receiver<LlmEvent> {
        let next = match request.rounds.last().and_then(|round| round.calls.first()) {
            Some((_, result)) => LlmEvent::Text(tell(result)),
            None => LlmEvent::ToolCall(look_up(request.messages.last().map_or("", |message| &message.text))),
        };
        let (events, reply) = mpsc::channel(3);
        let finished = LlmEvent::Finished { reason: "stop".into(), usage: None };
        for event in [LlmEvent::RequestWritten(Instant::now()), next, finished] {
            let _ = events.try_send(event);
        }
        reply
    }
}

fn look_up(question: &str) -> ToolCall {
    let arguments = Map::from_iter([("question".into(), question.into())]);
    ToolCall { id: "1".into(), name: "stock".into(), arguments, echo: None }
}

fn tell(result: &str) -> String {
    let result: Value = serde_json::from_str(result).unwrap_or_default();
    match (result["rows"][0]["item"].as_str(), result["rows"][0]["count"].as_u64()) {
        (Some(item), Some(0)) => format!("We are out of {item}s."),
        (Some(item), Some(count)) => format!("We have {count} {item}s."),
        _ => "I can look for helmets, pumps and bells.".into(),
    }
}
