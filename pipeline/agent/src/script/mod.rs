//! What an agent says without an LLM: rules, flows and stored answers.

mod flow;
mod flows;
mod hours;
mod phrases;
mod scope;
mod start;
mod step;
mod transfers;

use std::collections::BTreeMap;
use std::time::Duration;

use antiphon_tools::Toolset;
use jiff::tz::TimeZone;

pub use flow::{Action, Among, Branch, Condition, Expect, Flow, Given, MessageForm, Next, Question, Step};
pub use hours::{ByHours, Hours, Period, Standing};
pub use phrases::Phrases;
pub use start::{EarlyTool, Start};
pub(crate) use transfers::uri as target;
pub use transfers::{Target, TransferMethod, is_sendable};

use crate::error::Result;
use crate::field::Field;
use crate::file::spoken;
use crate::section::Section;
use crate::template::{Part, Template, is_name};
use scope::{Scope, position};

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
    /// The only places that a call may be transferred to.
    pub transfers: Vec<Target>,
    /// The name of the one that gets a call which the agent cannot go on with.
    pub rescue: Option<String>,
    /// How a call begins.
    pub start: Start,
    /// The variables that a call may bring, and what they are if it does not.
    pub vars: BTreeMap<String, String>,
    /// When the business is open.
    pub hours: Option<Hours>,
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
    /// It is disregarded unless this holds.
    pub condition: Option<Condition>,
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
    pub(crate) fn read(top: &Section<'_>, tools: &Toolset) -> Result<Self> {
        let time_zone = hours::time_zone(top)?;
        let hours = top.read("hours", |field| Hours::read(field, &time_zone))?;
        let vars = named(top, "vars")?.into_iter().map(|(name, field)| Ok((name.to_owned(), field.scalar()?)));
        let vars: BTreeMap<_, _> = vars.collect::<Result<_>>()?;
        let named_flows = named(top, "flows")?;
        let names: Vec<_> = named_flows.iter().map(|&(name, _)| name).collect();
        let mut scope = Scope { flows: &names, ..Scope::default() };
        scope.facts.extend((!vars.is_empty()).then(|| ("vars", vars.keys().map(String::as_str).collect())));
        scope.facts.extend(hours.as_ref().map(|_| ("hours", hours::FIELDS.into())));
        // Rules and stored answers never wait for a tool, so only the rest may name what `[start]` finds.
        let early = Start::tools(top, tools, &scope)?;
        let mut later = scope.clone();
        later.facts.extend((!early.is_empty()).then(|| ("start", early.iter().map(|it| it.name.as_str()).collect())));
        let start = Start::read(top, early.clone(), &later)?;

        let rules: Vec<_> =
            named(top, "rules")?.iter().map(|(name, field)| rule(name, field, &scope)).collect::<Result<_>>()?;
        let unmatched = top.read("unmatched", |field| unmatched(field, &named_flows))?;
        let entered: Vec<_> = rules
            .iter()
            .filter_map(|rule| if let Next::Flow(flow) = rule.then.next { Some(flow) } else { None })
            .chain(unmatched.iter().flat_map(|unmatched| unmatched.person.into_iter().chain(unmatched.message)))
            .chain(start.flows())
            .collect();
        let named_targets = named(top, "transfers")?;
        let targets: Vec<_> = named_targets.iter().map(|&(name, _)| name).collect();
        let around = step::Surroundings { tools, transfers: &targets, scope: &later };
        let flows = flows::read(&named_flows, &entered, &around)?;

        let given = flows.iter().flat_map(|flow| flow.gives.iter().filter_map(|&step| flow.steps[step].id.as_deref()));
        let verified = Scope { values: given.collect(), ..later.clone() };
        bindings(top, &verified)?;
        let transfers = named_targets.iter().map(|(name, field)| Target::read(name, field, &verified));
        let transfers = transfers.collect::<Result<_>>()?;
        let answers = named(top, "answers")?.into_iter().map(|(name, field)| answer(name, &field, &scope));
        let answers = answers.collect::<Result<_>>()?;
        Ok(Self {
            unrelated: examples(top, "unrelated")?,
            learning: learning(top)?,
            phrases: Phrases::read(top)?,
            rescue: top.read("fallback", |field| field.section()?.read("transfer", Field::text))?.flatten(),
            answers,
            rules,
            flows,
            unmatched,
            transfers,
            start,
            vars,
            hours,
            time_zone,
        })
    }

    /// The greeting while open, in a call that brings no variables. `None` if even that differs from call to call.
    pub fn usual_greeting(&self) -> Option<String> {
        match self.start.greeting.as_ref()?.usual_forms(&self.vars).first()?.parts() {
            [Part::Text(text)] => Some(text.trim().into()),
            _ => None,
        }
    }

    /// Whether any step stores a message.
    pub fn takes_messages(&self) -> bool {
        self.flows.iter().flat_map(|flow| &flow.steps).any(|step| matches!(step.action, Action::Message(_)))
    }
}

/// The entries of the table `key`.
fn named<'a>(top: &Section<'a>, key: &str) -> Result<Vec<(&'a str, Field<'a>)>> {
    let entries: Vec<_> = top.read(key, Field::section)?.iter().flat_map(Section::fields).collect();
    match entries.iter().find(|(name, _)| !is_name(name)) {
        Some((_, field)) => Err(field.error("must be named with up to 64 letters, digits, `-` or `_`")),
        None => Ok(entries),
    }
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
    let known =
        ["keys", "keywords", "examples", "suggest", "urgent", "if", "unless", "say", "goto", "hang_up", "outcome"];
    let section = field.section()?.only(&known)?;
    let rule = Rule {
        name: name.into(),
        keys: section.read("keys", keys)?,
        keywords: examples(&section, "keywords")?,
        examples: examples(&section, "examples")?,
        suggest: section.read("suggest", spoken)?,
        urgent: section.read("urgent", Field::switch)?.unwrap_or(false),
        condition: step::condition(&section, scope)?,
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

fn learning(top: &Section<'_>) -> Result<Option<Learning>> {
    let section = top.section("cache", &["learn", "ttl", "max_entries"])?;
    let learning = Learning {
        ttl: section.read("ttl", |field| field.duration(Duration::from_secs(1)..=DAY * 365))?.unwrap_or(DAY),
        max_entries: section.read("max_entries", |field| field.count(1..=100_000))?.unwrap_or(1_000) as usize,
    };
    Ok(section.read("learn", Field::switch)?.unwrap_or(false).then_some(learning))
}

/// A tool's argument can be bound only to what a flow gives, and to the facts of the call.
fn bindings(top: &Section<'_>, scope: &Scope<'_>) -> Result<()> {
    let inside = |field: &Field<'_>| field.value.is_table();
    for (_, tool) in top.read("tools", Field::section)?.iter().flat_map(Section::fields) {
        let arguments = tool.section()?.read("arguments", Field::section)?;
        for (_, argument) in arguments.iter().flat_map(Section::fields).filter(|(_, argument)| inside(argument)) {
            argument.section()?.read("bind", |field| scope.checked(field, field.template()?))?;
        }
    }
    Ok(())
}
