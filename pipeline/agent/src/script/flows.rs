//! Reads `[flows]`: first every flow's names, then its steps, and last what can be reached.

use antiphon_tools::Toolset;

use super::flow::{Action, Among, Branch, Expect, Flow, Next, Question, Step};
use super::scope::{BUILT_IN, PLACES, Scope, unknown};
use super::step::{self, Surroundings};
use super::{examples, keys};
use crate::error::Result;
use crate::field::Field;
use crate::file::spoken;
use crate::section::Section;
use crate::template::{Template, is_name};

const FLOW_KEYS: &[&str] =
    &["description", "examples", "cues", "suggest", "keys", "needs", "gives", "recheck", "on", "steps"];

/// What other flows may know of one.
struct Outline<'a> {
    section: Section<'a>,
    /// One for each id, with `recheck` first where there is one.
    fields: Vec<Field<'a>>,
    ids: Vec<Option<String>>,
    gives: Vec<usize>,
}

/// `entered` holds the flows that rules and the like lead to.
pub(super) fn read(named: &[(&str, Field<'_>)], entered: &[usize], around: &Surroundings<'_>) -> Result<Vec<Flow>> {
    let names: Vec<_> = named.iter().map(|&(name, _)| name).collect();
    let outlines: Vec<_> = named.iter().map(|(_, field)| Outline::read(field)).collect::<Result<_>>()?;
    let needs: Vec<_> = outlines.iter().map(|outline| outline.needs(&outlines)).collect::<Result<_>>()?;
    let mut flows = Vec::new();
    for (index, outline) in outlines.iter().enumerate() {
        let chain: Vec<_> = std::iter::successors(needs[index], |&flow| needs[flow]).take(outlines.len()).collect();
        if chain.contains(&index) {
            return Err(outline.section.error(format!("`{}` needs itself, by way of `needs`", outline.section.name)));
        }
        let values = chain.iter().flat_map(|&flow| outlines[flow].given()).collect();
        let fields = chain.iter().chain([&index]).flat_map(|&flow| outlines[flow].fields_known(around.tools)).collect();
        let scope = Scope { steps: &outline.ids, values, fields, ..around.scope.clone() };
        flows.push(outline.flow(names[index], needs[index], &scope, around)?);
    }
    for (flow, outline) in flows.iter().zip(&outlines) {
        if let Some(step) = unreachable_step(flow) {
            let cause = format!("this step of `{}` is unreachable; no earlier step leads to it", flow.name);
            return Err(outline.section.source.error(outline.fields[step].offset, cause));
        }
    }
    for (flow, outline) in flows.iter().zip(&outlines) {
        if let Some((step, id)) = use_of_skipped_step(flow) {
            let cause = format!("this step of `{}` uses `{id}`, which every path to it skips", flow.name);
            return Err(outline.section.source.error(outline.fields[step].offset, cause));
        }
    }
    if let Some((flow, step)) = endless_step(&flows) {
        let cause = format!("this step of `{}` leads back to itself, and no answer or result leads out", names[flow]);
        return Err(outlines[flow].section.source.error(outlines[flow].fields[step].offset, cause));
    }
    match unreachable_flow(&flows, entered) {
        Some(flow) => Err(named[flow].1.error("is unreachable; give it `examples`, or lead to it with `goto`")),
        None => Ok(flows),
    }
}

impl<'a> Outline<'a> {
    fn read(field: &Field<'a>) -> Result<Self> {
        if PLACES.iter().any(|(place, _)| field.name == format!("flows.{place}")) {
            return Err(field.error("has a name that `goto` keeps for itself; choose another"));
        }
        let section = field.section()?.only(FLOW_KEYS)?;
        let steps = section.read("steps", |field| field.items(100))?.filter(|steps| !steps.is_empty());
        let steps = steps.ok_or_else(|| field.error("has no steps; write steps = [{ say = \"...\" }]"))?;
        let mut fields: Vec<_> = section.get("recheck").into_iter().collect();
        let mut ids = vec![None; fields.len()];
        for step in steps {
            if !step.value.is_table() {
                return Err(step.error("must hold tables, such as { say = \"...\" }"));
            }
            ids.push(step_section(&step)?.read("id", |field| id(field, &ids))?);
            fields.push(step);
        }
        let scope = Scope { steps: &ids, ..Scope::default() };
        let given = |item: &Field<'_>| {
            let name = item.filled_text()?;
            scope.step(&name).ok_or_else(|| unknown(item, "step", &name, &scope.step_names()))
        };
        let gives = section.read("gives", |field| field.items(100)?.iter().map(given).collect())?.unwrap_or_default();
        Ok(Self { section, fields, ids, gives })
    }

    fn given(&self) -> impl Iterator<Item = &str> {
        self.gives.iter().filter_map(|&step| self.ids[step].as_deref())
    }

    /// The fields of each value that is a tool's rows, or one of them.
    fn fields_known<'s>(&'s self, tools: &'s Toolset) -> Vec<(&'s str, &'s [String])> {
        let mut known: Vec<(&str, &[String])> = Vec::new();
        for (field, id) in self.fields.iter().zip(&self.ids) {
            let text = |key| field.section().ok()?.get(key)?.text().ok();
            let called = text("call").and_then(|tool| tools.get(&tool)?.columns.as_deref());
            let chosen = || text("from").and_then(|from| Some(known.iter().find(|(id, _)| *id == from)?.1));
            let fields = called.or_else(chosen);
            known.extend(id.as_deref().zip(fields));
        }
        known
    }

    fn needs(&self, all: &[Self]) -> Result<Option<usize>> {
        self.section.read("needs", |field| {
            let name = field.filled_text()?;
            let mut givers = (0..all.len()).filter(|&flow| all[flow].given().any(|given| given == name));
            match (givers.next(), givers.next()) {
                (Some(flow), None) => Ok(flow),
                (Some(_), Some(_)) => Err(field.error(format_args!("`{name}`, which two flows give; rename one"))),
                _ if all.iter().any(|flow| flow.ids.contains(&Some(name.clone()))) => {
                    Err(field.error(format_args!("`{name}`, which no flow gives; add gives = \"{name}\" to its flow")))
                }
                _ => Err(unknown(field, "value", &name, &all.iter().flat_map(Self::given).collect::<Vec<_>>())),
            }
        })
    }

    fn flow<'s>(
        &'s self,
        name: &str,
        needs: Option<usize>,
        outer: &Scope<'s>,
        around: &Surroundings<'_>,
    ) -> Result<Flow> {
        let (mut scope, mut steps) = (outer.clone(), Vec::new());
        let rechecks = self.section.get("recheck").is_some();
        for (at, (field, id)) in self.fields.iter().zip(&self.ids).enumerate() {
            scope.at = Some(at);
            steps.push(if rechecks && at == 0 {
                let needed = self.gives.first().ok_or_else(|| field.error("needs `gives`"))?;
                let scope = self.given().fold(scope.clone(), |scope, given| scope.with(Some(given)));
                recheck(scope.spoken(field)?, *needed)
            } else {
                step::read(step_section(field)?, &scope, id.as_deref(), around)?
            });
            scope = scope.with(id.as_deref());
        }
        Ok(Flow {
            name: name.into(),
            description: self.section.read("description", Field::filled_text)?,
            examples: examples(&self.section, "examples")?,
            cues: examples(&self.section, "cues")?,
            suggest: self.section.read("suggest", spoken)?,
            keys: self.section.read("keys", keys)?,
            needs,
            gives: self.gives.clone(),
            rechecks,
            on_fail: self.section.section("on", &["fail"])?.read("fail", |field| outer.branch(field))?,
            steps,
        })
    }
}

/// A step's keys are named alone in errors, since the line says which step it is.
fn step_section<'a>(field: &Field<'a>) -> Result<Section<'a>> {
    Ok(Section { name: String::new(), ..field.section()? })
}

fn id(field: &Field<'_>, earlier: &[Option<String>]) -> Result<String> {
    let id = field.filled_text()?;
    let kept =
        BUILT_IN.into_iter().chain(PLACES.map(|(place, _)| place)).chain(["item", "options"]).any(|kept| kept == id);
    if !is_name(&id) {
        Err(field.error("must be up to 64 letters, digits, `-` or `_`"))
    } else if kept {
        Err(field.error(format_args!("cannot be `{id}`, which is built in; choose another")))
    } else if earlier.contains(&Some(id.clone())) {
        Err(field.error(format_args!("is `{id}`, as an earlier step's is; choose another")))
    } else {
        Ok(id)
    }
}

fn recheck(ask: Template, needed: usize) -> Step {
    let to = |next| Branch { say: None, outcome: None, next };
    let question = Question {
        expect: Expect::YesNo,
        ask,
        assume: None,
        retry: None,
        keypad: None,
        hear_all: false,
        allow: Vec::new(),
        yes: Vec::new(),
        no: Vec::new(),
        lengths: Vec::new(),
        among: None,
        offer: 1,
        take_one: false,
    };
    let on = vec![
        ("yes".into(), to(Next::End)),
        ("no".into(), to(Next::Again { steps: vec![needed], limit: 1, wrong: false })),
    ];
    Step { id: None, condition: None, say: None, action: Action::Ask(Box::new(question)), on, then: to(Next::Step) }
}

/// The branches that a step can take.
fn branches(step: &Step) -> impl Iterator<Item = &Branch> {
    let named = |result: &str| step.branch(result).is_some();
    let diverted = match &step.action {
        Action::Nothing | Action::Message(_) | Action::SendKeys(_) | Action::StopRecording => false,
        Action::Transfer(_) => true,
        Action::Call { .. } => named("ok") && named("empty"),
        Action::Ask(question) => match &question.among {
            Some(Among::Listed(options)) => options.iter().all(|(name, _)| named(name)),
            _ => named("yes"),
        },
    };
    step.on.iter().map(|(_, branch)| branch).chain((!diverted).then_some(&step.then))
}

/// The first of `count` nodes that no path from `open` leads to.
fn first_unreached(count: usize, mut open: Vec<usize>, onward: impl Fn(usize) -> Vec<usize>) -> Option<usize> {
    let mut reached = vec![false; count];
    while let Some(node) = open.pop() {
        if reached.get_mut(node).is_some_and(|seen| !std::mem::replace(seen, true)) {
            open.extend(onward(node));
        }
    }
    reached.iter().position(|seen| !seen)
}

fn unreachable_step(flow: &Flow) -> Option<usize> {
    first_unreached(flow.steps.len(), vec![0, usize::from(flow.rechecks)], |at| {
        let step = &flow.steps[at];
        let targets = branches(step).chain(&flow.on_fail).filter_map(|branch| match &branch.next {
            Next::Step => Some(at + 1),
            Next::Skip(step) => Some(*step),
            Next::Again { steps, .. } => steps.iter().min().copied(),
            _ => None,
        });
        targets.chain(step.condition.is_some().then_some(at + 1)).collect()
    })
}

fn unreachable_flow(flows: &[Flow], entered: &[usize]) -> Option<usize> {
    let starts = |flow: &Flow| !flow.examples.is_empty() || flow.keys.is_some() || flow.description.is_some();
    let open = (0..flows.len()).filter(|&flow| starts(&flows[flow])).chain(entered.iter().copied()).collect();
    first_unreached(flows.len(), open, |flow| {
        let flow = &flows[flow];
        let all = flow.steps.iter().flat_map(branches).chain(&flow.on_fail);
        all.filter_map(|branch| if let Next::Flow(flow) = branch.next { Some(flow) } else { None })
            .chain(flow.needs)
            .collect()
    })
}

/// A step, and its flow, that comes round again with no branch, condition, question or tool on the way.
fn endless_step(flows: &[Flow]) -> Option<(usize, usize)> {
    let onward = |&(flow, at): &(usize, usize)| {
        let step = flows[flow].steps.get(at).filter(|step| step.on.is_empty() && step.condition.is_none())?;
        let next = match &step.then.next {
            Next::Step => (flow, at + 1),
            Next::Skip(later) => (flow, *later),
            Next::Again { steps, .. } => (flow, *steps.iter().min()?),
            Next::Flow(other) => (*other, usize::from(flows[*other].rechecks)),
            Next::End | Next::Listen | Next::HangUp => return None,
        };
        let repeats_itself = next == (flow, at) && matches!(step.then.next, Next::Again { .. });
        (matches!(step.action, Action::Nothing | Action::StopRecording) || repeats_itself).then_some(next)
    };
    let all: Vec<_> =
        (0..flows.len()).flat_map(|flow| (0..flows[flow].steps.len()).map(move |at| (flow, at))).collect();
    all.iter().copied().find(|step| std::iter::successors(onward(step), onward).take(all.len()).any(|at| at == *step))
}

/// A step that uses the answer of one that is reached only by going back, and that one's id.
fn use_of_skipped_step(flow: &Flow) -> Option<(usize, &str)> {
    let mut reached = vec![0, usize::from(flow.rechecks)];
    for (at, step) in flow.steps.iter().enumerate() {
        if reached.contains(&at) {
            let onward = branches(step).filter_map(|branch| match branch.next {
                Next::Step => Some(at + 1),
                Next::Skip(later) => Some(later),
                _ => None,
            });
            reached.extend(onward.chain(step.condition.is_some().then_some(at + 1)));
        }
    }
    let steps = || flow.steps.iter().enumerate();
    let mut skipped = steps().filter(|(at, _)| !reached.contains(at)).filter_map(|(_, step)| step.id.as_deref());
    skipped.find_map(|id| {
        let user = steps().find(|(at, step)| reached.contains(at) && step.condition.is_none() && step.uses(id));
        Some((user?.0, id))
    })
}
