//! Why the agent said what it said: what it understood, how the router scored it, and what the LLM was asked.

use antiphon_core::Sequel;
use antiphon_dialog::State;
use antiphon_providers::{ChatRequest, Role, ToolRound};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Allowance, CallRecord, TurnRecord, bounds};

const MOST_SCORES: usize = 5;

/// How well the caller's words matched one rule, flow or stored answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ScoreRecord {
    /// Its name.
    pub topic: String,
    /// Higher is better, and about 1 is a sure match.
    pub score: f64,
}

impl TurnRecord {
    /// `played` is the state that the reply leads to, if the reply was whole.
    pub(crate) fn note_decision(&mut self, played: Option<&State>, sequel: Option<&Sequel>) {
        let uri = sequel.and_then(|sequel| if let Sequel::Transfer(uri) = sequel { Some(uri) } else { None });
        (self.target, self.target_uri) = (uri.and(played).and_then(State::target), uri.cloned());
        let Some(state) = played else { return };
        (self.flow, self.asked, self.step) = (state.flow(), state.asked(), state.step());
        (self.outcome, self.understood) = (state.outcome(), state.understood().as_ref().map(bounds::value));
        self.language = Some(state.language().tag().to_owned());
        self.keys_sent = state.keys_to_send().map(str::to_owned);
        let score = |(topic, score)| ScoreRecord { topic, score: (f64::from(score) * 1e3).round() / 1e3 };
        self.scores = state.scores().into_iter().take(MOST_SCORES).map(score).collect();
    }

    pub(crate) fn note_requests(&mut self, requests: &[ChatRequest], allowance: &mut Allowance) {
        self.llm_requests = requests.iter().map(|request| allowance.request(as_json(request))).collect();
    }
}

impl CallRecord {
    pub(crate) fn note_progress(&mut self, state: &State) {
        self.values = bounds::values(state.values());
        self.outcome = state.outcome().or(self.outcome.take());
    }
}

fn as_json(ChatRequest { messages, max_tokens, tools, rounds }: &ChatRequest) -> Value {
    let role = |role| match role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
    };
    let round = |ToolRound { said, calls }: &ToolRound| {
        let calls = calls.iter().map(
            |(call, result)| json!({"id": call.id, "name": call.name, "arguments": call.arguments, "result": result}),
        );
        json!({"said": said, "calls": calls.collect::<Value>()})
    };
    let messages: Value = messages.iter().map(|it| json!({"role": role(it.role), "content": it.text})).collect();
    let tools =
        tools.iter().map(|it| json!({"name": it.name, "description": it.description, "parameters": it.parameters}));
    let (tools, rounds): (Value, Value) = (tools.collect(), rounds.iter().map(round).collect());
    json!({"messages": messages, "max_tokens": max_tokens, "tools": tools, "rounds": rounds})
}
