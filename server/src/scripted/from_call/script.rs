//! The text of a script that does what a stored call did.

use std::collections::BTreeMap;
use std::path::Path;

use antiphon_agent::AgentFile;
use antiphon_runtime::{CallRecord, ToolRecord, TurnRecord};
use serde_json::{Value, json};

use crate::scripted::toml_text::{key, table, text, value};

const ABOUT: &str = "\
# Made from a stored call, so it may hold a caller's details: replace them before you share it.
# Each check says what happened. Change the wrong one to what should have, and drop the turns after it.";
const ABOUT_WRONG: &str = "  # This turn went wrong. Once it is mended, say what should happen in place of `not`.";
const ABOUT_CUT: &str = "  # The caller cut this reply short, and a script hears it out.";

/// The turns in which the caller did something, and those that a script can wait for.
pub fn replayed(call: &CallRecord) -> impl Iterator<Item = &TurnRecord> {
    let follows_a_transfer = |at: usize| at > 0 && call.turns[at - 1].then.as_deref() == Some("transfer");
    // A stored line, such as a recording notice, has no language.
    let opening = call.turns.iter().position(|turn| turn.language.is_some()).filter(|_| call.direction == "out");
    let turns = call.turns.iter().enumerate();
    let is_replayed = move |at, turn| act(turn).is_some() || follows_a_transfer(at) || Some(at) == opening;
    turns.filter(move |&(at, turn)| is_replayed(at, turn)).map(|(_, turn)| turn)
}

/// `None` if there is no turn to replay.
pub fn write(call: &CallRecord, path: Option<&Path>, agent: Option<&AgentFile>, wrong: Option<u32>) -> Option<String> {
    replayed(call).next()?;
    let mut lines = vec![ABOUT.to_owned(), "version = 1".to_owned()];
    lines.extend(path.map(|path| format!("agent = {}", text(&path.to_string_lossy()))));
    lines.extend([String::new(), "[[call]]".to_owned(), format!("name = {}", text(&format!("call {}", call.id)))]);
    lines.extend(setting(call, agent));
    lines.extend(stubs(call));
    lines.push("turns = [".to_owned());
    for turn in replayed(call) {
        let mut checks = checks(turn, call, agent);
        if wrong == Some(turn.id) {
            if checks.is_empty() {
                checks.push(format!("source = {}", text(&turn.source)));
            }
            checks = vec![format!("not = {}", table(&checks))];
            lines.push(ABOUT_WRONG.to_owned());
        } else if turn.interrupted {
            lines.push(ABOUT_CUT.to_owned());
        }
        let entries: Vec<_> = act(turn).into_iter().chain(checks).collect();
        lines.push(format!("  {}, # turn {}", table(&entries), turn.id));
    }
    Some(lines.join("\n") + "\n]\n")
}

fn setting(call: &CallRecord, agent: Option<&AgentFile>) -> Vec<String> {
    let now = call.local_time.or_else(|| Some(agent?.script.time_zone.to_datetime(call.started_at)));
    let is_out = call.direction == "out";
    let transfer = match call.transfers.last().and_then(|transfer| transfer.result.as_deref()) {
        _ if !call.can_transfer && call.turns.iter().all(|turn| turn.then.as_deref() != Some("transfer")) => {
            "unavailable"
        }
        Some("answered") | None => "answered",
        Some(_) => "failed",
    };
    let settings = json!({
        "now": now.map(|now| now.strftime("%Y-%m-%dT%H:%M:%S").to_string()),
        "from": if is_out { &call.to } else { &call.from },
        "direction": is_out.then_some("out"),
        "answered_by": call.answered_by.as_ref().filter(|_| is_out),
        "came_back": call.came_back.then_some(true),
        "transfer": transfer,
    });
    let given = settings.as_object().into_iter().flatten().filter(|(_, setting)| !setting.is_null());
    // A variable that the file does not declare had no effect.
    let variables =
        call.variables.iter().filter(|(name, _)| agent.is_none_or(|agent| agent.script.vars.contains_key(*name)));
    let variables = variables.map(|(name, variable)| format!("vars.{} = {}", key(name), text(variable)));
    given.map(|(name, setting)| format!("{name} = {}", value(setting))).chain(variables).collect()
}

/// Each tool answers as it did, run by run.
fn stubs(call: &CallRecord) -> Vec<String> {
    let mut answers = BTreeMap::<_, Vec<_>>::new();
    for tool in call.turns.iter().flat_map(|turn| &turn.tools).filter(|tool| !tool.arguments.is_null()) {
        answers.entry(&tool.name).or_default().push(format!("  {},\n", answer(tool)));
    }
    answers.into_iter().map(|(tool, answers)| format!("stub.{} = [\n{}]", key(tool), answers.concat())).collect()
}

fn answer(tool: &ToolRecord) -> String {
    let status = tool.status.filter(|_| ["ok", "empty"].contains(&&*tool.result));
    let result = value(&status.map_or_else(|| json!(tool.result), Value::from));
    if tool.rows.is_empty() {
        return result;
    }
    let rows: String = tool.rows.iter().map(|row| format!("    {},\n", value(row))).collect();
    format!("{{ result = {result}, rows = [\n{rows}  ] }}")
}

/// Keys win, as they do in a call. The hello that a call out is answered with is the script's own.
fn act(turn: &TurnRecord) -> Option<String> {
    match (&*turn.keys, turn.caller_text.trim()) {
        _ if turn.source == "prompt" => None,
        ("", "") => None,
        ("", words) => Some(format!("say = {}", text(words))),
        (keys, _) => Some(format!("press = {}", text(keys))),
    }
}

fn checks(turn: &TurnRecord, call: &CallRecord, agent: Option<&AgentFile>) -> Vec<String> {
    let mut checks = Vec::new();
    let mut check = |name: &str, wanted: Value| {
        checks.extend((!wanted.is_null()).then(|| format!("{name} = {}", value(&wanted))));
    };
    let is_whole = !turn.interrupted && !turn.agent_text.is_empty();
    // An LLM words its reply anew each time.
    let words = Some(own_words(turn, agent)).filter(|words| words.contains(char::is_alphanumeric));
    check("says", json!(words.filter(|_| is_whole && turn.source != "llm")));
    check("source", json!(Some(&turn.source).filter(|source| *source == "llm")));
    check("step", json!(turn.step.as_deref().or(is_whole.then_some(""))));
    for (at, tool) in turn.tools.iter().enumerate() {
        let is_last = turn.tools[at + 1..].iter().all(|later| later.name != tool.name);
        let arguments = tool.arguments.as_object().filter(|arguments| is_last && !tool.cut && !arguments.is_empty());
        check(&format!("with.{}", key(&tool.name)), json!(arguments));
    }
    let tools: Vec<_> = turn.tools.iter().map(|tool| &tool.name).collect();
    check("tools", json!((!tools.is_empty()).then_some(tools)));
    check("outcome", json!(turn.outcome));
    check("transfers_to", json!(turn.target));
    check("ends", json!(turn.then));
    let first_language = call.turns.iter().find_map(|turn| turn.language.as_ref());
    check("language", json!(turn.language.as_ref().filter(|language| Some(*language) != first_language)));
    checks
}

/// Less any "okay" that covered a wait, which a script never hears.
fn own_words<'a>(turn: &'a TurnRecord, agent: Option<&AgentFile>) -> &'a str {
    let languages = agent.into_iter().flat_map(|agent| std::iter::once(agent).chain(&agent.translations));
    let mut acknowledgements = languages.flat_map(|agent| &agent.acknowledgements);
    acknowledgements.find_map(|words| turn.agent_text.strip_prefix(words.as_str())).unwrap_or(&turn.agent_text).trim()
}
