//! What an agent says without an LLM: rules, flows and stored answers.

mod flow;
mod flows;
mod phrases;
mod scope;
mod step;

use std::time::Duration;

use antiphon_tools::Toolset;
use jiff::tz::TimeZone;

pub use flow::{Action, Among, Branch, Condition, Expect, Flow, Given, Next, Question, Step};
pub use phrases::Phrases;

use crate::error::{Result, shown};
use crate::field::Field;
use crate::file::spoken;
use crate::section::Section;
use crate::template::{Template, is_name};
use scope::{Scope, position};

/// The tables that an included file may hold.
pub(crate) const INCLUDED_KEYS: &[&str] = &["rules", "flows", "answers", "unrelated"];
const MAX_EXAMPLES: usize = 1_000;
const DAY: Duration = Duration::from_secs(86_400);

/// What an agent says without an LLM.
#[derive(Clone, Debug)]
pub struct Script {
    /// In the order written, which is their priority.
    pub rules: Vec<Rule>,
    /// Branches name them by their place here.
    pub flows: Vec<Flow>,
    /// Stored answers.
    pub answers: Vec<Answer>,
    /// What callers say that must match none of the above.
    pub unrelated: Vec<String>,
    /// What stands in for the embedded LLM.
    pub unmatched: Option<Unmatched>,
    /// The only places that a call may be transferred to: a name, and a URI unless it was left empty.
    pub transfers: Vec<(String, Option<String>)>,
    /// How the LLM's answers are kept, if they are.
    pub learning: Option<Learning>,
    /// The zone of "today" and of every time.
    pub time_zone: TimeZone,
    /// The dialog's own words.
    pub phrases: Phrases,
}

/// Something that is acted on at any step.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Its name in the file.
    pub name: String,
    /// The keys that fire it.
    pub keys: Option<String>,
    /// Words that fire it.
    pub keywords: Vec<String>,
    /// Sentences whose meaning fires it.
    pub examples: Vec<String>,
    /// Asked when the caller may have meant it.
    pub suggest: Option<String>,
    /// Its words fire it even inside free text, such as a message.
    pub urgent: bool,
    /// What it does. With [`Next::Step`] the call carries on where it was.
    pub then: Branch,
}

/// A fixed reply, found by meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// Its name in the file.
    pub name: String,
    /// Ways to ask for it.
    pub examples: Vec<String>,
    /// The reply.
    pub say: Template,
}

/// What is said when nothing matches, and the only LLM is the embedded one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unmatched {
    /// An offer of what the agent can do.
    pub say: String,
    /// Said from the second time in a row.
    pub keypad: Option<String>,
    /// The flow that is run the third time, on a line that can transfer.
    pub person: Option<usize>,
    /// The flow that is suggested instead, on any other line.
    pub message: Option<usize>,
}

/// How the LLM's answers are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Learning {
    /// How long an answer lasts.
    pub ttl: Duration,
    /// How many are kept.
    pub max_entries: usize,
}

impl Script {
    pub(crate) fn read<'a>(top: &Section<'a>, included: &[Section<'a>], tools: &Toolset) -> Result<Self> {
        let files = &std::iter::once(top).chain(included).collect::<Vec<_>>();
        let named_flows = named(files, "flows")?;
        let names: Vec<_> = named_flows.iter().map(|&(name, _)| name).collect();
        let scope = Scope { flows: &names, ..Scope::default() };
        let transfers: Vec<_> = named(&[top], "transfers")?
            .iter()
            .map(|(name, field)| Ok((name.to_string(), target(field)?)))
            .collect::<Result<_>>()?;
        let rules: Vec<_> =
            named(files, "rules")?.iter().map(|(name, field)| rule(name, field, &scope)).collect::<Result<_>>()?;
        let unmatched = top.read("unmatched", |field| unmatched(field, &named_flows))?;
        let entered: Vec<_> = rules
            .iter()
            .filter_map(|rule| if let Next::Flow(flow) = rule.then.next { Some(flow) } else { None })
            .chain(unmatched.iter().flat_map(|unmatched| unmatched.person.into_iter().chain(unmatched.message)))
            .collect();
        let targets: Vec<_> = transfers.iter().map(|(name, _)| name.as_str()).collect();
        let flows = flows::read(&named_flows, &entered, &step::Surroundings { tools, transfers: &targets })?;
        bindings(top, &flows)?;
        Ok(Self {
            answers: named(files, "answers")?
                .iter()
                .map(|(name, field)| answer(name, field, &scope))
                .collect::<Result<_>>()?,
            unrelated: files.iter().map(|file| examples(file, "unrelated")).collect::<Result<Vec<_>>>()?.concat(),
            learning: learning(top)?,
            time_zone: top.read("time_zone", time_zone)?.unwrap_or_else(TimeZone::system),
            phrases: Phrases::read(top)?,
            rules,
            flows,
            unmatched,
            transfers,
        })
    }
}

/// The entries of the table `key` in all the files.
fn named<'a>(files: &[&Section<'a>], key: &str) -> Result<Vec<(&'a str, Field<'a>)>> {
    let mut entries: Vec<(&str, Field<'_>)> = Vec::new();
    for file in files {
        for (name, field) in file.read(key, Field::section)?.iter().flat_map(Section::fields) {
            if !is_name(name) {
                return Err(field.error("must be named with up to 64 letters, digits, `-` or `_`"));
            }
            if entries.iter().any(|(earlier, _)| *earlier == name) {
                return Err(field.error("is in an earlier file too; keep one"));
            }
            entries.push((name, field));
        }
    }
    Ok(entries)
}

fn examples(section: &Section<'_>, key: &str) -> Result<Vec<String>> {
    Ok(section.read(key, |field| field.items(MAX_EXAMPLES)?.iter().map(spoken).collect())?.unwrap_or_default())
}

fn keys(field: &Field<'_>) -> Result<String> {
    let keys = field.scalar()?;
    if matches!(keys.len(), 1..=8) && keys.chars().all(|key| key.is_ascii_digit() || key == '*') {
        Ok(keys)
    } else {
        Err(field.error("must be up to 8 of the keys 0 to 9 and *; write it like \"0\""))
    }
}

fn rule(name: &str, field: &Field<'_>, scope: &Scope<'_>) -> Result<Rule> {
    let known = ["keys", "keywords", "examples", "suggest", "urgent", "say", "goto", "hang_up", "outcome"];
    let section = field.section()?.only(&known)?;
    let rule = Rule {
        name: name.into(),
        keys: section.read("keys", keys)?,
        keywords: examples(&section, "keywords")?,
        examples: examples(&section, "examples")?,
        suggest: section.read("suggest", spoken)?,
        urgent: section.read("urgent", Field::switch)?.unwrap_or(false),
        then: Branch { say: section.read("say", |field| scope.spoken(field))?, ..scope.jump(&section, Next::Step)? },
    };
    if rule.keys.is_none() && rule.keywords.is_empty() && rule.examples.is_empty() {
        Err(field.error("is unreachable; give it `keys`, `keywords` or `examples`"))
    } else if rule.then.say.is_none() && !matches!(rule.then.next, Next::Flow(_)) {
        Err(field.error("says nothing; give it `say`, or `goto` a flow"))
    } else {
        Ok(rule)
    }
}

fn answer(name: &str, field: &Field<'_>, scope: &Scope<'_>) -> Result<Answer> {
    let section = field.section()?.only(&["examples", "say"])?;
    let examples = examples(&section, "examples")?;
    if examples.is_empty() {
        return Err(field.error("is unreachable; give it `examples` of how callers ask"));
    }
    let say = section.read("say", |field| scope.spoken(field))?.ok_or_else(|| field.error("needs `say`"))?;
    Ok(Answer { name: name.into(), examples, say })
}

fn unmatched(field: &Field<'_>, flows: &[(&str, Field<'_>)]) -> Result<Unmatched> {
    let section = field.section()?.only(&["say", "keypad", "person", "message"])?;
    let names: Vec<_> = flows.iter().map(|&(name, _)| name).collect();
    let suggested = |field: &Field<'_>| {
        let flow = position(field, "flow", &names)?;
        let missing = || field.error("names a flow with no `suggest`; give it the question that offers it");
        flows[flow].1.section()?.get("suggest").map(|_| flow).ok_or_else(missing)
    };
    Ok(Unmatched {
        say: section
            .read("say", spoken)?
            .ok_or_else(|| field.error("needs `say`, an offer of what the agent can do"))?,
        keypad: section.read("keypad", spoken)?,
        person: section.read("person", |field| position(field, "flow", &names))?,
        message: section.read("message", suggested)?,
    })
}

/// The URI goes into a SIP header as it is.
fn target(field: &Field<'_>) -> Result<Option<String>> {
    let is_uri = |uri: &String| {
        let plain = uri.len() <= 256 && uri.chars().all(|c| c.is_ascii_graphic() && !"<>\"\\".contains(c));
        plain
            && uri
                .split_once(':')
                .is_some_and(|(scheme, rest)| ["sip", "sips", "tel"].contains(&scheme) && !rest.is_empty())
    };
    match field.optional_text()? {
        Some(uri) if !is_uri(&uri) => {
            Err(field.error("must be a URI like \"sip:desk@pbx.example\" or \"tel:+15555550100\""))
        }
        uri => Ok(uri),
    }
}

fn learning(top: &Section<'_>) -> Result<Option<Learning>> {
    let section = top.section("cache", &["learn", "ttl", "max_entries"])?;
    let learning = Learning {
        ttl: section.read("ttl", |field| field.duration(Duration::from_secs(1)..=DAY * 365))?.unwrap_or(DAY),
        max_entries: section.read("max_entries", |field| field.count(1..=100_000))?.unwrap_or(1_000) as usize,
    };
    Ok(section.read("learn", Field::switch)?.unwrap_or(false).then_some(learning))
}

fn time_zone(field: &Field<'_>) -> Result<TimeZone> {
    let Some(name) = field.optional_text()? else { return Ok(TimeZone::system()) };
    TimeZone::get(&name).map_err(|_| {
        let written = name.to_lowercase().replace(' ', "_");
        let near = |zone: &String| {
            let zone = zone.to_lowercase();
            strsim::osa_distance(&written, &zone) <= 2 || zone.ends_with(&format!("/{written}"))
        };
        let suggestion = match jiff::tz::db().available().map(|zone| zone.to_string()).find(near) {
            Some(meant) => format!("did you mean \"{meant}\"?"),
            None => "use a name in this system's time zone database, such as \"America/Chicago\"".into(),
        };
        field.error(format_args!("cannot be {}; {suggestion}", shown(&name)))
    })
}

/// A tool's argument can be bound only to what a flow gives.
fn bindings(top: &Section<'_>, flows: &[Flow]) -> Result<()> {
    let given = flows.iter().flat_map(|flow| flow.gives.iter().filter_map(|&step| flow.steps[step].id.as_deref()));
    let scope = Scope { values: given.collect(), ..Scope::default() };
    let inside = |field: &Field<'_>| field.value.is_table();
    for (_, tool) in top.read("tools", Field::section)?.iter().flat_map(Section::fields) {
        let arguments = tool.section()?.read("arguments", Field::section)?;
        for (_, argument) in arguments.iter().flat_map(Section::fields).filter(|(_, argument)| inside(argument)) {
            argument.section()?.read("bind", |field| scope.checked(field, field.template()?))?;
        }
    }
    Ok(())
}
