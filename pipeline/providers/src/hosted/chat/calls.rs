//! Tool calls, put together from the fragments in which they stream.

use serde_json::{Map, Value};

use crate::ToolCall;

const MAX_CALLS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// What a stream held, worded to follow "sent".
pub(super) type Garbled = &'static str;
const BROKEN: Garbled = "a tool call whose arguments are not a whole JSON object";

/// A piece of a call. What the server left out is empty.
#[derive(Default)]
pub(super) struct Fragment<'a> {
    pub index: Option<u64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: String,
    pub echo: Option<Value>,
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
    /// Takes a fragment, and returns its call if that is now whole.
    pub fn read(&mut self, fragment: Fragment<'_>) -> Result<Option<ToolCall>, Garbled> {
        let Fragment { index, id, name, arguments: more, echo } = fragment;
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
        call.echo = call.echo.take().or(echo);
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
