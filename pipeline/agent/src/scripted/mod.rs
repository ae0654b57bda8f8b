//! Scripted calls, for `antiphon test`: what a caller says, and what must follow.

mod checks;
mod plain;
mod setting;

use std::path::{Path, PathBuf};

use self::checks::statements;
pub use self::checks::{Check, Ends, Message, Query};
pub use self::setting::{Called, Setting, Transfer};
use crate::AgentFile;
use crate::error::{AgentFileError, Result, nearest, one_of};
use crate::field::Field;
use crate::section::Section;
use crate::source::Source;
use crate::tools::entries;

const MAX_CALLS: usize = 1_000;
const MAX_TURNS: usize = 500;
const MAX_WORDS_BYTES: usize = 8_000;
/// The checks that a call may have, besides its turns'.
const CALL_CHECKS: &[&str] = &["outcome", "rows", "values", "message"];

/// A file of scripted calls, checked against its agent.
#[derive(Clone, Debug)]
pub struct Calls {
    /// The agent that is called.
    pub agent: AgentFile,
    /// At least one.
    pub calls: Vec<Call>,
}

/// Something in a script, and its line.
#[derive(Clone, Debug, PartialEq)]
pub struct At<T> {
    /// From 1.
    pub line: usize,
    /// What is written there.
    pub it: T,
}

/// One call.
#[derive(Clone, Debug)]
pub struct Call {
    /// What it is reported as.
    pub name: String,
    /// The file's, changed by the call's own keys.
    pub setting: Setting,
    /// At least one.
    pub turns: Vec<At<Turn>>,
    /// What must hold after the last turn.
    pub checks: Vec<At<Check>>,
}

/// What the caller does, and what must follow.
#[derive(Clone, Debug)]
pub struct Turn {
    /// SQL that runs first.
    pub setup: Option<At<Vec<antiphon_tools::Statement>>>,
    /// What the caller does.
    pub act: Act,
    /// What must hold of the reply.
    pub checks: Vec<At<Check>>,
}

/// What a caller does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// Says these words.
    Say(String),
    /// Presses these keys.
    Press(String),
    /// Hears the opening, or what follows a failed transfer.
    Listen,
}

impl Calls {
    /// Reads a script and its agent file, with variables from the script's `env` and then from `environment`.
    pub fn load(
        path: &Path,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> std::result::Result<Self, AgentFileError> {
        Self::load_for(None, path, environment)
    }

    /// The same, for this `agent` file in place of the script's own.
    pub fn load_for(
        agent: Option<&Path>,
        path: &Path,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> std::result::Result<Self, AgentFileError> {
        let source = Source::read(path, environment).map_err(|error| {
            let cause = error.cause.replace("an agent file", "a script").replace("the agent file", "the script");
            AgentFileError { cause, ..error }
        })?;
        let table = source.parse()?;
        let top = Section::top(&source, &table);
        top.read("version", |field| match field.integer()? {
            1 => Ok(()),
            other => Err(field.error(format_args!("is {other}, and this release reads version 1; write version = 1"))),
        })?;
        let Some(calls) = top.get("call").filter(|calls| calls.value.as_array().is_none_or(|all| !all.is_empty()))
        else {
            return Err(top.error(match top.get("name") {
                Some(_) => "this is an agent file; name a script of calls, or the folder that holds the scripts",
                None => "there is no call; add [[call]] with its `turns`",
            }));
        };
        let top = top.only(&[&["version", "agent", "env", "call"], setting::KEYS].concat())?;
        let variables = entries(&top, "env")?.into_iter().map(|(name, field)| Ok((name, field.scalar()?)));
        let variables = variables.collect::<Result<Vec<_>>>()?;
        let own = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.clone());
        let agent = agent.map_or_else(|| agent_path(&top, path), |agent| Ok(agent.to_owned()))?;
        let agent = AgentFile::load_with(&agent, &|name| own(name).or_else(|| environment(name)))?;
        let setting = Setting::default().changed_by(&top, &agent)?;
        let calls = calls.items(MAX_CALLS)?.into_iter().enumerate();
        let calls = calls.map(|(index, field)| call(&field, index, &setting, &agent)).collect::<Result<_>>()?;
        Ok(Self { agent, calls })
    }
}

fn agent_path(top: &Section<'_>, script: &Path) -> Result<PathBuf> {
    let beside = |name: &str| script.parent().unwrap_or(Path::new("")).join(name);
    match top.get("agent") {
        Some(field) => Some(beside(&field.filled_text()?)).filter(|path| path.exists()).ok_or_else(|| {
            field.error("names no file; give the path of the agent file, starting from the script's folder")
        }),
        None => ["agent.toml", "../agent.toml"].into_iter().map(beside).find(|path| path.exists()).ok_or_else(|| {
            top.error("there is no agent.toml in this folder or the one above; name the file with agent = \"...\"")
        }),
    }
}

fn call(field: &Field<'_>, index: usize, shared: &Setting, agent: &AgentFile) -> Result<Call> {
    let section = field.section()?.only(&[&["name", "turns"], CALL_CHECKS, setting::KEYS].concat())?;
    let turns =
        section.read("turns", |field| field.items(MAX_TURNS)?.iter().map(|item| turn(item, agent)).collect())?;
    let turns: Vec<_> = turns.unwrap_or_default();
    if turns.is_empty() {
        return Err(section.error("this call has no turns; add turns = [{ say = \"Hello\", says = \"...\" }]"));
    }
    Ok(Call {
        name: section.read("name", Field::filled_text)?.unwrap_or_else(|| format!("call {}", index + 1)),
        setting: shared.clone().changed_by(&section, agent)?,
        checks: checks::read(&section, CALL_CHECKS, &agent.tools)?,
        turns,
    })
}

fn turn(field: &Field<'_>, agent: &AgentFile) -> Result<At<Turn>> {
    if field.value.is_str() {
        return Ok(field.at(Turn { setup: None, act: words(field)?, checks: Vec::new() }));
    }
    let section = field.section()?.only(&[&["say", "press", "setup"], checks::KEYS].concat())?;
    let act = match (section.get("say"), section.get("press")) {
        (Some(_), Some(press)) => return Err(press.error("cannot share a turn with `say`; make it a turn of its own")),
        (Some(say), None) => words(&say)?,
        (None, Some(press)) => keys(&press)?,
        (None, None) => Act::Listen,
    };
    let setup = section.read("setup", |field| Ok(field.at(statements(field, &agent.tools)?)))?;
    Ok(field.at(Turn { setup, act, checks: checks::read(&section, checks::KEYS, &agent.tools)? }))
}

fn words(field: &Field<'_>) -> Result<Act> {
    match plain::text(field)? {
        words if words.is_empty() => Err(field.error("is empty; give it some text or remove it")),
        words if words.len() > MAX_WORDS_BYTES => Err(field.error("may be 8,000 bytes at most")),
        words => Ok(Act::Say(words)),
    }
}

fn keys(field: &Field<'_>) -> Result<Act> {
    let keys: String = field.scalar()?.split_whitespace().collect();
    if matches!(keys.len(), 1..=64) && keys.chars().all(|key| key.is_ascii_digit() || "*#".contains(key)) {
        Ok(Act::Press(keys))
    } else {
        Err(field.error("must be up to 64 of the keys 0 to 9, * and #"))
    }
}

/// Where `name` is among the `known` names of some `kind`.
fn among(field: &Field<'_>, kind: &str, name: &str, known: &[&str]) -> Result<usize> {
    known.iter().position(|known| *known == name).ok_or_else(|| {
        let remedy = match nearest(name, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if known.is_empty() => "there is none".into(),
            None => format!("use {}", one_of(known)),
        };
        field.error(format_args!("names the unknown {kind} `{name}`; {remedy}"))
    })
}

fn tool<'a>(field: &Field<'_>, name: &str, tools: &'a antiphon_tools::Toolset) -> Result<&'a antiphon_tools::Tool> {
    let names: Vec<_> = tools.tools.iter().map(|tool| tool.name.as_str()).collect();
    Ok(&tools.tools[among(field, "tool", name, &names)?])
}

impl Field<'_> {
    fn at<T>(&self, it: T) -> At<T> {
        At { line: self.error("").line.unwrap_or(1), it }
    }
}
