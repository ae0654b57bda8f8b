//! How a call begins: the greeting, the prompt, and `[start]`.

use antiphon_tools::{Tool, Toolset};

use super::scope::{Scope, position};
use crate::error::Result;
use crate::field::Field;
use crate::file::spoken;
use crate::section::Section;
use crate::template::Template;

const KEYS: &[&str] = &["tools", "in", "out", "came_back", "voicemail"];
const MAX_TOOLS: usize = 8;

/// How a call begins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Start {
    /// Said first.
    pub greeting: Option<Template>,
    /// The prompt's first lines, which are the same in every call.
    pub fixed_prompt: Option<String>,
    /// The rest of it, from the first line that holds a value.
    pub prompt: Option<Template>,
    /// They run as the call starts, and only read.
    pub tools: Vec<EarlyTool>,
    /// The flow that follows the greeting of a call in.
    pub inbound: Option<usize>,
    /// The flow that takes the greeting's place in a call out.
    pub outbound: Option<usize>,
    /// The same in a call that has come back from our own transfer.
    pub came_back: Option<usize>,
    /// Said to an answering machine.
    pub voicemail: Option<Template>,
}

/// A tool that runs as the call starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EarlyTool {
    /// Its name in the file.
    pub name: String,
    /// Its bound arguments.
    pub with: Vec<(String, Template)>,
}

impl Start {
    /// `scope` does not know what the tools will find.
    pub(super) fn tools(top: &Section<'_>, toolset: &Toolset, scope: &Scope<'_>) -> Result<Vec<EarlyTool>> {
        let names: Vec<_> = toolset.tools.iter().map(|tool| tool.name.as_str()).collect();
        let one = |item: &Field<'_>| early(item, &toolset.tools[position(item, "tool", &names)?], scope);
        let tools =
            top.section("start", KEYS)?.read("tools", |field| field.items(MAX_TOOLS)?.iter().map(one).collect());
        Ok(tools?.unwrap_or_default())
    }

    pub(super) fn read(top: &Section<'_>, tools: Vec<EarlyTool>, scope: &Scope<'_>) -> Result<Self> {
        let section = top.section("start", KEYS)?;
        let flow = |key| section.read(key, |field| position(field, "flow", scope.flows));
        let greeting = |field: &Field<'_>| {
            field.optional_text()?.map(|_| spoken(field)).transpose()?;
            scope.prose(field)
        };
        let greeting = top.read("greeting", |field| scope.by_hours(field, &greeting))?;
        let prompt = top.read("prompt", |field| scope.by_hours(field, &|field| scope.prose(field)))?;
        let (fixed_prompt, prompt) = prompt.unwrap_or_default().parted_at_first_value();
        Ok(Self {
            greeting: greeting.filter(|greeting| !greeting.parts().is_empty()),
            fixed_prompt,
            prompt,
            tools,
            inbound: flow("in")?,
            outbound: flow("out")?,
            came_back: flow("came_back")?,
            voicemail: section.read("voicemail", |field| scope.spoken(field))?,
        })
    }

    pub(super) fn flows(&self) -> impl Iterator<Item = usize> {
        [self.inbound, self.outbound, self.came_back].into_iter().flatten()
    }
}

fn early(field: &Field<'_>, tool: &Tool, scope: &Scope<'_>) -> Result<EarlyTool> {
    if tool.writes {
        return Err(
            field.error(format_args!("names `{}`, which writes; only a tool that reads can run unasked", tool.name))
        );
    }
    let mut with = Vec::new();
    for argument in &tool.arguments {
        match argument.bind.as_deref().and_then(|text| scope.checked(field, Template::parse(text).ok()?).ok()) {
            Some(template) => with.push((argument.name.clone(), template)),
            // One that is bound to what a flow verifies must never be left out.
            None if argument.optional && argument.bind.is_none() => {}
            None => {
                return Err(field.error(format_args!(
                    "names `{}`, whose `{}` is not known as a call starts; `bind` it to {{{{caller}}}} or a variable",
                    tool.name, argument.name
                )));
            }
        }
    }
    Ok(EarlyTool { name: tool.name.clone(), with })
}
