//! What a script asserts.

use antiphon_tools::{Branch, FACTS, Row, Statement, Toolset};
use serde_json::Value;

use super::{At, among, plain, tool};
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

pub(super) const KEYS: &[&str] = &[
    "says",
    "never",
    "tools",
    "with",
    "results",
    "step",
    "source",
    "outcome",
    "ends",
    "rows",
    "understood",
    "values",
    "language",
    "transfers_to",
    "sends_keys",
    "message",
    "not",
];
const SOURCES: [&str; 6] = ["rule", "flow", "cache", "llm", "fallback", "prompt"];
const MAX_ITEMS: usize = 1_000;

/// Something that must hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    /// The reply holds this phrase.
    Says(String),
    /// It does not.
    Never(String),
    /// Exactly these tools ran, in this order.
    Tools(Vec<String>),
    /// The tool ran with at least these arguments.
    With(String, Row),
    /// The tool ran with this result.
    Result(String, String),
    /// This step is open afterwards. Empty is none.
    Step(String),
    /// What made the reply.
    Source(String),
    /// What the call has come to. Empty is nothing.
    Outcome(String),
    /// What follows the reply.
    Ends(Ends),
    /// What the database holds.
    Rows(Query),
    /// What was made of the caller's words holds at least this.
    Understood(Value),
    /// The call has collected at least these.
    Values(Row),
    /// The reply is in this language.
    Language(String),
    /// The call is transferred to the target with this name or URI.
    TransfersTo(String),
    /// The agent sends these keys. Empty is none.
    SendsKeys(String),
    /// A message like this was stored, or none was.
    Message(Option<Message>),
    /// These do not all hold.
    Not(Vec<Check>),
}

/// What a message must be like. What is left out is not compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// Phrases that its text holds.
    pub text: Vec<String>,
    /// Its other fields, by their names in the API.
    pub fields: Row,
}

/// What follows a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ends {
    /// The call goes on.
    #[default]
    No,
    /// The agent hangs up.
    HangUp,
    /// The agent transfers the call.
    Transfer,
}

/// A query, and all the rows that it must return.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// It only reads.
    pub sql: Vec<Statement>,
    /// In order. Columns that they leave out are not compared.
    pub are: Vec<Row>,
}

/// Reads those of `keys` that are there, in the order written.
pub(super) fn read(section: &Section<'_>, keys: &[&str], tools: &Toolset) -> Result<Vec<At<Check>>> {
    let mut checks = Vec::new();
    for (key, field) in section.fields().filter(|(key, _)| keys.contains(key)) {
        let each = |check: fn(String) -> Check| {
            Ok(phrases(&field)?.into_iter().map(|At { line, it }| At { line, it: check(it) }).collect())
        };
        let one = |check| Ok(vec![field.at(check)]);
        let read: Result<Vec<_>> = match key {
            "says" => each(Check::Says),
            "never" => each(Check::Never),
            "tools" => {
                let name = |item: &Field<'_>| Ok(tool(item, &item.text()?, tools)?.name.clone());
                one(Check::Tools(field.items(MAX_ITEMS)?.iter().map(name).collect::<Result<_>>()?))
            }
            "with" => field.section()?.fields().map(|(name, field)| with(name, &field, tools)).collect(),
            "results" => (field.section()?.fields())
                .map(|(name, field)| {
                    Ok(field.at(Check::Result(tool(&field, name, tools)?.name.clone(), result(&field)?)))
                })
                .collect(),
            "step" => one(Check::Step(field.text()?)),
            "source" => one(Check::Source(field.choice(&SOURCES.map(|source| (source, source)))?.into())),
            "outcome" => one(Check::Outcome(field.text()?)),
            "ends" => one(Check::Ends(ends(&field)?)),
            "understood" => one(Check::Understood(plain::json(&field)?)),
            "values" => one(Check::Values(row(&field)?)),
            "language" => one(Check::Language(field.filled_text()?)),
            "transfers_to" => one(Check::TransfersTo(field.filled_text()?)),
            "sends_keys" => one(Check::SendsKeys(field.scalar()?)),
            "message" => one(Check::Message(message(&field)?)),
            "not" => one(not(&field, tools)?),
            _ => field.items(MAX_ITEMS)?.iter().map(|item| query(item, tools)).collect(),
        };
        checks.extend(read?);
    }
    Ok(checks)
}

pub(super) fn phrases(field: &Field<'_>) -> Result<Vec<At<String>>> {
    let phrase = |item: &Field<'_>| match plain::text(item)? {
        text if text.contains(char::is_alphanumeric) => Ok(item.at(text)),
        _ => Err(item.error("has a phrase with no words")),
    };
    field.items(MAX_ITEMS)?.iter().map(phrase).collect()
}

pub(super) fn result(field: &Field<'_>) -> Result<String> {
    let name = field.scalar()?;
    if Branch::parse(&name).is_some() || name == "unknown" {
        return Ok(name);
    }
    Err(field.error("must be `ok`, `empty`, `conflict`, `timeout`, `error`, `unknown` or an HTTP status"))
}

pub(super) fn rows(field: &Field<'_>) -> Result<Vec<Row>> {
    field.items(MAX_ITEMS)?.iter().map(row).collect()
}

/// SQL for the agent's database, which may use what the call gives every tool.
pub(super) fn statements(field: &Field<'_>, tools: &Toolset) -> Result<Vec<Statement>> {
    if tools.database.is_none() {
        return Err(field.error("has nothing to run on, since the agent has no [database]"));
    }
    let mut statements = Vec::new();
    for item in field.items(MAX_ITEMS)? {
        for statement in Statement::parse(&item.filled_text()?).map_err(|complaint| item.error(complaint))? {
            statement.names().try_for_each(|name| among(&item, "parameter", name, &FACTS[..3]).map(drop))?;
            statements.push(statement);
        }
    }
    if statements.is_empty() { Err(field.error("has no statement")) } else { Ok(statements) }
}

fn row(field: &Field<'_>) -> Result<Row> {
    match plain::json(field)? {
        Value::Object(row) => Ok(row),
        _ => Err(field.error("must hold names and values, like { id = 7 }")),
    }
}

fn with(name: &str, field: &Field<'_>, tools: &Toolset) -> Result<At<Check>> {
    let known: Vec<_> = tool(field, name, tools)?.arguments.iter().map(|argument| argument.name.as_str()).collect();
    let arguments = row(field)?;
    arguments.keys().try_for_each(|argument| among(field, "argument", argument, &known).map(drop))?;
    Ok(field.at(Check::With(name.into(), arguments)))
}

fn message(field: &Field<'_>) -> Result<Option<Message>> {
    if let Some(is_stored) = field.value.as_bool() {
        return Ok(is_stored.then(Message::default));
    }
    let section = field.section()?.only(&["text", "call_back", "confirmed", "name", "urgent", "kind"])?;
    let text = section.read("text", phrases)?.unwrap_or_default().into_iter().map(|phrase| phrase.it).collect();
    let mut fields = row(field)?;
    fields.remove("text");
    Ok(Some(Message { text, fields }))
}

fn not(field: &Field<'_>, tools: &Toolset) -> Result<Check> {
    let keys: Vec<_> = KEYS.iter().copied().filter(|key| !["rows", "not"].contains(key)).collect();
    let checks = read(&field.section()?.only(&keys)?, &keys, tools)?;
    if checks.is_empty() {
        return Err(field.error("has no check; write it like { with.book.slot = 12 }"));
    }
    Ok(Check::Not(checks.into_iter().map(|check| check.it).collect()))
}

fn ends(field: &Field<'_>) -> Result<Ends> {
    match field.value.as_bool() {
        Some(false) => Ok(Ends::No),
        Some(true) => Err(field.error("must say how: \"hang_up\" or \"transfer\"")),
        None => field.choice(&[("hang_up", Ends::HangUp), ("transfer", Ends::Transfer)]),
    }
}

fn query(field: &Field<'_>, tools: &Toolset) -> Result<At<Check>> {
    let section = field.section()?.only(&["sql", "are"])?;
    let (Some(sql), Some(are)) = (section.get("sql"), section.get("are")) else {
        return Err(field.error("needs `sql` and `are`, like { sql = \"SELECT day FROM visits\", are = [] }"));
    };
    let query = Query { sql: statements(&sql, tools)?, are: rows(&are)? };
    if query.sql.iter().any(Statement::writes) {
        return Err(sql.error("may only read; use `setup` to write"));
    }
    Ok(field.at(Check::Rows(query)))
}
