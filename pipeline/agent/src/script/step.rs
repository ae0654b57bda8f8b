//! Reads one step of a flow.

use antiphon_tools::{Tool, Toolset};

use super::flow::{Action, Among, Branch, Condition, Expect, Given, MessageForm, Next, Question, Step};
use super::scope::{JUMP_KEYS, Scope, position, unknown};
use crate::error::Result;
use crate::field::Field;
use crate::file::spoken;
use crate::section::Section;
use crate::template::Template;

const KINDS: [(&str, Expect); 11] = [
    ("yes_no", Expect::YesNo),
    ("date", Expect::Date),
    ("past_date", Expect::PastDate),
    ("time", Expect::Time),
    ("time_range", Expect::TimeRange),
    ("digits", Expect::Digits),
    ("phone", Expect::Phone),
    ("code", Expect::Code),
    ("name", Expect::Name),
    ("choice", Expect::Choice),
    ("text", Expect::Text),
];
const ACTION_KEYS: [&str; 6] = ["expect", "call", "transfer", "message", "send_keys", "stop_recording"];
const STEP_KEYS: [&str; 6] = ["id", "if", "unless", "say", "with", "on"];
/// Each key of a question, and the kinds that take it. An empty list stands for all.
const QUESTION_KEYS: [(&str, &[Expect]); 14] = [
    ("ask", &[]),
    ("assume", &[]),
    ("retry", &[]),
    ("keypad", &[]),
    ("hear_all", &[]),
    ("allow", &[Expect::YesNo]),
    ("yes", &[Expect::YesNo]),
    ("no", &[Expect::YesNo]),
    ("length", &[Expect::Digits, Expect::Phone, Expect::Code]),
    ("from", &[Expect::Choice, Expect::Name]),
    ("label", &[Expect::Choice, Expect::Name]),
    ("options", &[Expect::Choice, Expect::Name, Expect::Text]),
    ("offer", &[Expect::Choice]),
    ("if_one", &[Expect::Choice]),
];

/// What a step may name outside its flow.
pub(super) struct Surroundings<'a> {
    pub tools: &'a Toolset,
    pub transfers: &'a [&'a str],
    /// What any flow may name.
    pub scope: &'a Scope<'a>,
}

pub(super) fn read<'a>(
    section: Section<'_>,
    scope: &Scope<'a>,
    id: Option<&'a str>,
    around: &Surroundings<'_>,
) -> Result<Step> {
    let section =
        section.only(&[&STEP_KEYS[..], &ACTION_KEYS, &JUMP_KEYS, &QUESTION_KEYS.map(|(key, _)| key)].concat())?;
    let action = action(&section, scope, around)?;
    let then = scope.jump(&section, Next::Step)?;
    let say = section.read("say", |field| scope.spoken(field))?;
    if action == Action::Nothing && say.is_none() && then.next == Next::Step && then.outcome.is_none() {
        return Err(section.error("this step does nothing; give it `say`, `expect`, `call`, `transfer` or `goto`"));
    }
    if matches!(action, Action::Transfer(_)) && then.next != Next::Step {
        return Err(section.error("nothing follows a transfer that goes through; use `on.fail` for one that does not"));
    }
    let on = section.read("on", |field| branches(&field.section()?, &scope.with(id), &action))?.unwrap_or_default();
    Ok(Step { id: id.map(String::from), condition: condition(&section, scope)?, say, action, on, then })
}

fn action(section: &Section<'_>, scope: &Scope<'_>, around: &Surroundings<'_>) -> Result<Action> {
    let mut actions = ACTION_KEYS.into_iter().filter_map(|key| section.get(key));
    if let (Some(first), Some(second)) = (actions.next(), actions.next()) {
        return Err(second.error(format_args!("cannot share a step with `{}`; make it a step of its own", first.name)));
    }
    let expect = section.read("expect", |field| field.choice(&KINDS))?;
    for (field, kinds) in QUESTION_KEYS.iter().filter_map(|(key, kinds)| Some((section.get(key)?, kinds))) {
        match expect {
            None => return Err(field.error("needs `expect`, such as expect = \"yes_no\"; use `say` for a statement")),
            Some(kind) if !kinds.is_empty() && !kinds.contains(&kind) => {
                return Err(field.error("means nothing for what this step expects"));
            }
            Some(_) => {}
        }
    }
    if let Some(field) = section.get("call") {
        let names: Vec<_> = around.tools.tools.iter().map(|tool| tool.name.as_str()).collect();
        return call(section, &field, scope, &around.tools.tools[position(&field, "tool", &names)?]);
    }
    if let Some(field) = section.get("with") {
        return Err(field.error("gives arguments to a tool; name the tool with `call`"));
    }
    if let Some(form) = section.read("message", |field| message(field, scope))? {
        return Ok(Action::Message(Box::new(form)));
    }
    if let Some(keys) = section.read("send_keys", |field| super::transfers::keys(field, scope))? {
        return Ok(Action::SendKeys(keys));
    }
    if section.read("stop_recording", Field::switch)? == Some(true) {
        return Ok(Action::StopRecording);
    }
    Ok(match (expect, section.read("transfer", |field| position(field, "transfer target", around.transfers))?) {
        (Some(expect), _) => Action::Ask(Box::new(question(section, scope, expect)?)),
        (_, Some(target)) => Action::Transfer(around.transfers[target].into()),
        _ => Action::Nothing,
    })
}

fn call(section: &Section<'_>, call: &Field<'_>, scope: &Scope<'_>, tool: &Tool) -> Result<Action> {
    let names: Vec<_> = tool.arguments.iter().map(|argument| argument.name.as_str()).collect();
    let mut with = Vec::new();
    for (name, field) in section.read("with", Field::section)?.iter().flat_map(Section::fields) {
        if !names.contains(&name) {
            return Err(unknown(&field, "argument", name, &names));
        }
        with.push((name.to_owned(), given(&field, scope)?));
    }
    for argument in &tool.arguments {
        if with.iter().any(|(name, _)| *name == argument.name) {
            continue;
        }
        let bound = argument.bind.as_deref().and_then(|text| scope.checked(call, Template::parse(text).ok()?).ok());
        match bound {
            Some(template) => with.push((argument.name.clone(), Given::Filled(template))),
            None if argument.optional => {}
            None => return Err(call.error(format_args!("lacks an argument; add with.{} = \"...\"", argument.name))),
        }
    }
    Ok(Action::Call { tool: tool.name.clone(), with })
}

fn given(field: &Field<'_>, scope: &Scope<'_>) -> Result<Given> {
    Ok(if field.value.is_str() { Given::Filled(scope.template(field)?) } else { Given::Fixed(field.json()?) })
}

fn message(field: &Field<'_>, scope: &Scope<'_>) -> Result<MessageForm> {
    let form = || field.error("needs `text`, as in message = { text = \"{{words}}\", call_back = \"{{phone}}\" }");
    let section = field.section().map_err(|_| form())?.only(&["text", "call_back", "name", "urgent"])?;
    let part = |key| section.read(key, |field| scope.template(field));
    let urgent = |field: &Field<'_>| match given(field, scope)? {
        Given::Filled(template) if template.paths().next().is_some() => Ok(Given::Filled(template)),
        _ => field.switch().map(|on| Given::Fixed(on.into())),
    };
    Ok(MessageForm {
        text: part("text")?.ok_or_else(form)?,
        call_back: part("call_back")?,
        name: part("name")?,
        urgent: section.read("urgent", urgent)?.unwrap_or(Given::Fixed(false.into())),
    })
}

fn question(section: &Section<'_>, scope: &Scope<'_>, expect: Expect) -> Result<Question> {
    let among = among(section, scope)?;
    if expect == Expect::Choice && among.is_none() {
        return Err(section.error("a choice needs `options`, or `from` and `label`"));
    }
    let scope = scope.with((expect == Expect::Choice).then_some("options"));
    let words = |key| section.read(key, |field| scope.spoken(field));
    let length = |item: &Field<'_>| item.count(1..=64).map(|count| count as usize);
    let all_listed = if let Some(Among::Listed(options)) = &among { options.len() } else { 3 };
    Ok(Question {
        expect,
        ask: words("ask")?
            .ok_or_else(|| section.error("this step expects an answer; give it a question with `ask`"))?,
        assume: section.read("assume", |field| scope.checked(field, field.template()?))?,
        retry: words("retry")?,
        keypad: words("keypad")?,
        hear_all: section.read("hear_all", Field::switch)?.unwrap_or(false),
        allow: super::examples(section, "allow")?,
        yes: super::examples(section, "yes")?,
        no: super::examples(section, "no")?,
        lengths: section.read("length", |field| field.items(64)?.iter().map(length).collect())?.unwrap_or_default(),
        offer: section.read("offer", |field| field.count(1..=9))?.map_or(all_listed, |count| count as usize),
        take_one: section.read("if_one", |field| field.choice(&[("take", true), ("ask", false)]))?.unwrap_or(false),
        among,
    })
}

fn among(section: &Section<'_>, scope: &Scope<'_>) -> Result<Option<Among>> {
    let words = |field: &Field<'_>| field.items(200)?.iter().map(spoken).collect::<Result<Vec<_>>>();
    match (section.get("options"), section.get("from"), section.get("label")) {
        (None, None, None) => Ok(None),
        (Some(field), None, None) => {
            let options: Vec<_> = if field.value.is_table() {
                field
                    .section()?
                    .fields()
                    .map(|(name, others)| Ok((name.to_owned(), words(&others)?)))
                    .collect::<Result<_>>()?
            } else {
                words(&field)?.into_iter().map(|name| (name, Vec::new())).collect()
            };
            if options.is_empty() { Err(field.error("is empty")) } else { Ok(Some(Among::Listed(options))) }
        }
        (Some(field), ..) => Err(field.error("lists the options itself; remove `from` and `label`")),
        (None, Some(from), Some(label)) => Ok(Some(Among::Rows {
            from: scope.values[position(&from, "earlier step", &scope.values)?].into(),
            label: scope.with_item(&from.text()?).spoken(&label)?,
        })),
        (None, Some(from), None) => Err(from.error("needs a `label`, such as label = \"{{item.name}}\"")),
        (None, None, Some(label)) => Err(label.error("needs `from`, the id of the step whose rows it names")),
    }
}

fn branches(section: &Section<'_>, scope: &Scope<'_>, action: &Action) -> Result<Vec<(String, Branch)>> {
    let mut results = match action {
        Action::Nothing | Action::StopRecording => {
            return Err(section.error("`on` needs a step with `expect`, `call`, `transfer`, `message` or `send_keys`"));
        }
        Action::Message(_) | Action::SendKeys(_) => Vec::new(),
        Action::Ask(question) => match (question.expect, &question.among) {
            (Expect::YesNo, _) => vec!["yes", "no"],
            (Expect::Choice, Some(Among::Listed(options))) => {
                options.iter().map(|(name, _)| name.as_str()).chain(["none"]).collect()
            }
            (Expect::Choice, _) => vec!["none"],
            _ => Vec::new(),
        },
        Action::Call { .. } => vec!["ok", "empty", "conflict", "timeout", "error", "unknown"],
        Action::Transfer(_) => vec!["unavailable"],
    };
    results.push("fail");
    let is_status = |key| matches!(action, Action::Call { .. }) && antiphon_tools::Branch::is_key(key);
    section
        .fields()
        .map(|(key, field)| {
            if !results.contains(&key) && !is_status(key) {
                return Err(unknown(&field, "result", key, &results));
            }
            Ok((key.to_owned(), scope.branch(&field)?))
        })
        .collect()
}

pub(super) fn condition(section: &Section<'_>, scope: &Scope<'_>) -> Result<Option<Condition>> {
    let (field, holds) = match (section.get("if"), section.get("unless")) {
        (None, None) => return Ok(None),
        (Some(field), None) => (field, true),
        (None, Some(field)) => (field, false),
        (Some(_), Some(field)) => return Err(field.error("cannot share a step with `if`")),
    };
    let template = Template::parse(&format!("{{{{{}}}}}", field.text_with_vars()?.trim_matches(['{', '}'])))
        .ok()
        .filter(|template| template.parts().len() == 1)
        .ok_or_else(|| field.error("must name one value; write it like \"visit.confirmed\""))?;
    let template = scope.checked(&field, template)?;
    Ok(template.paths().next().map(|path| Condition { path: path.to_vec(), holds }))
}
