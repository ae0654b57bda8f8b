//! Tool calls in OpenAI's chat completions: how they are offered, sent back, and read from a stream.

use serde_json::{Map, Value, json};

use crate::{ToolCall, ToolRound, ToolSpec};

const MAX_CALLS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// What a stream held, worded to follow "sent".
pub(super) type Garbled = &'static str;
const BROKEN: Garbled = "a tool call whose arguments are not a whole JSON object";

pub(super) fn offer(tool: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}})
}

/// The assistant's message with its calls, then one message for each result.
pub(super) fn messages(round: &ToolRound) -> impl Iterator<Item = Value> {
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

/// The calls of one reply, put together from their fragments.
#[derive(Default)]
pub(super) struct Calls(Vec<Pending>);

#[derive(Default)]
struct Pending {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    echo: Option<Value>,
    given: bool,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a fragment, and returns its call if that is now whole.
    pub fn read(&mut self, fragment: &Value) -> Result<Option<ToolCall>, Garbled> {
        let (index, id) = (fragment["index"].as_u64(), fragment["id"].as_str().unwrap_or_default());
        let name = fragment["function"]["name"].as_str().unwrap_or_default();
        let more = match &fragment["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            parsed => parsed.to_string(),
        };
        // Some servers give every call the same index, or none; a new id or a second name then marks the next.
        let continues = |call: &Pending| {
            let begins = !id.is_empty() && id != call.id && !name.is_empty();
            let begins_unnamed = id.is_empty() && call.given && !name.is_empty() && !more.is_empty();
            call.index == index && !begins && !begins_unnamed
        };
        let at = self.0.iter().rposition(|call| call.index == index).filter(|&at| continues(&self.0[at]));
        let at = at.unwrap_or(self.0.len());
        if at == MAX_CALLS {
            return Err("over 32 tool calls in one reply");
        } else if at == self.0.len() {
            self.0.push(Pending { index, id: id.into(), ..Pending::default() });
        }
        let call = &mut self.0[at];
        if call.given {
            return if more.trim().is_empty() { Ok(None) } else { Err(BROKEN) };
        }
        if call.name.is_empty() {
            call.name = name.into();
        }
        call.echo = call.echo.take().or_else(|| fragment.get("extra_content").cloned());
        call.arguments += &more;
        if call.arguments.len() > MAX_ARGUMENT_BYTES {
            return Err("a tool call with over 64 KiB of arguments");
        }
        let may_be_whole = !call.name.is_empty() && call.arguments.trim_end().ends_with('}');
        let parsed = may_be_whole.then(|| serde_json::from_str(&call.arguments).ok()).flatten();
        Ok(parsed.map(|arguments| call.give(arguments)))
    }

    /// At the reply's end: the calls that have no arguments. One that was cut off fails the reply.
    pub fn finish(&mut self, reason: &str) -> Result<Vec<ToolCall>, Garbled> {
        let open = self.0.iter_mut().filter(|call| !call.given);
        open.map(|call| match (reason, call.arguments.trim()) {
            ("length", _) => Err("a tool call that was cut off; raise `llm.max_tokens`"),
            ("stop" | "tool_calls", "" | "null") if !call.name.is_empty() => Ok(call.give(Map::new())),
            _ => Err(BROKEN),
        })
        .collect()
    }
}

impl Pending {
    fn give(&mut self, arguments: Map<String, Value>) -> ToolCall {
        self.given = true;
        // Mistral takes only ids of nine letters and digits.
        let made_up = || std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        let id = if self.id.is_empty() { made_up() } else { self.id.clone() };
        ToolCall { id, name: self.name.clone(), arguments, echo: self.echo.take() }
    }
}
