//! A flow as the dialog runs it, with every name resolved.

use serde_json::Value;

use crate::template::Template;

/// A task done in steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    /// Its name in the file.
    pub name: String,
    /// What a hosted LLM is told that it does.
    pub description: Option<String>,
    /// What callers say to start it.
    pub examples: Vec<String>,
    /// Words that tell it from the other flows, when the meaning is close to several.
    pub cues: Vec<String>,
    /// Asked when the caller may have meant this flow.
    pub suggest: Option<String>,
    /// The keys that start it.
    pub keys: Option<String>,
    /// The flow that must have given its answers first.
    pub needs: Option<usize>,
    /// The steps whose answers last for the call. The first is the one that others need.
    pub gives: Vec<usize>,
    /// Step 0 asks whether what it gave still stands, and is run only when that is needed a second time.
    pub rechecks: bool,
    /// Where a step that fails leads.
    pub on_fail: Option<Branch>,
    /// At least one.
    pub steps: Vec<Step>,
}

impl Flow {
    /// Whether anything that it says or does depends on the value of this name.
    pub fn uses(&self, name: &str) -> bool {
        let branches = self.steps.iter().flat_map(|step| &step.on).map(|(_, branch)| branch).chain(&self.on_fail);
        let questions = self.steps.iter().filter_map(Step::question);
        let others = questions.flat_map(|question| [&question.assume, &question.retry, &question.keypad]);
        let mut paths = branches.map(|branch| &branch.say).chain(others).flatten().flat_map(Template::paths);
        self.steps.iter().any(|step| step.uses(name)) || paths.any(|path| path[0] == name)
    }
}

/// One step: it may say something, then acts, then goes on.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The name of its answer.
    pub id: Option<String>,
    /// It is skipped unless this holds.
    pub condition: Option<Condition>,
    /// Said first.
    pub say: Option<Template>,
    /// What it does.
    pub action: Action,
    /// Where each result leads.
    pub on: Vec<(String, Branch)>,
    /// Where it leads when it succeeds, and no branch is named for that. It says nothing.
    pub then: Branch,
}

impl Step {
    /// The branch for a result.
    pub fn branch(&self, result: &str) -> Option<&Branch> {
        self.on.iter().find_map(|(name, branch)| (name == result).then_some(branch))
    }

    /// What it asks, if it does.
    pub fn question(&self) -> Option<&Question> {
        match &self.action {
            Action::Ask(question) => Some(question),
            _ => None,
        }
    }

    /// Whether what it says or does depends on the value of this name.
    pub fn uses(&self, name: &str) -> bool {
        let mut templates: Vec<_> = self.say.iter().collect();
        match &self.action {
            Action::Ask(question) => {
                if matches!(&question.among, Some(Among::Rows { from, .. }) if from == name) {
                    return true;
                }
                templates.push(&question.ask);
            }
            Action::Call { with, .. } => templates.extend(with.iter().filter_map(|(_, given)| match given {
                Given::Filled(template) => Some(template),
                Given::Fixed(_) => None,
            })),
            Action::Message(message) => {
                templates.extend([&message.text].into_iter().chain(&message.call_back).chain(&message.name));
                templates.extend(if let Given::Filled(urgent) = &message.urgent { Some(urgent) } else { None });
            }
            Action::SendKeys(keys) => templates.push(keys),
            Action::Nothing | Action::Transfer(_) | Action::StopRecording => {}
        }
        let paths = templates.into_iter().flat_map(Template::paths);
        paths.chain(self.condition.iter().map(|condition| &condition.path[..])).any(|path| path[0] == name)
    }
}

/// `if` or `unless`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// The value to look at.
    pub path: Vec<String>,
    /// Whether the value must be there, and be neither false, zero nor empty.
    pub holds: bool,
}

/// What a step does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Nothing but speak or jump.
    Nothing,
    /// It waits for an answer.
    Ask(Box<Question>),
    /// It runs a tool.
    Call {
        /// The tool's name.
        tool: String,
        /// Its arguments, those bound in the tool's definition included.
        with: Vec<(String, Given)>,
    },
    /// It transfers the call to the target of this name.
    Transfer(String),
    /// It stores a message for the staff.
    Message(Box<MessageForm>),
    /// It sends keys, and waits for the other side to speak.
    SendKeys(Template),
    /// It stops the call's recording for good.
    StopRecording,
}

/// What a message is made of.
#[derive(Clone, Debug, PartialEq)]
pub struct MessageForm {
    /// What it says.
    pub text: Template,
    /// The number to call back.
    pub call_back: Option<Template>,
    /// Who left it.
    pub name: Option<Template>,
    /// It is urgent if this holds, as an `if` does.
    pub urgent: Given,
}

/// What a step gives a tool as an argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    /// A number, switch, list or table.
    Fixed(Value),
    /// Text. One that is a lone `{{value}}` keeps that value's type.
    Filled(Template),
}

/// What a step asks, and how it listens.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// The kind of answer.
    pub expect: Expect,
    /// The question.
    pub ask: Template,
    /// An answer that is taken without asking, the first time, if it is of the kind expected.
    pub assume: Option<Template>,
    /// Said in place of the question when that is asked again.
    pub retry: Option<Template>,
    /// Said after the second miss, to ask for keys.
    pub keypad: Option<Template>,
    /// A yes counts only once the question has been played to its end.
    pub hear_all: bool,
    /// Phrases that may stand beside a yes to a `hear_all` question.
    pub allow: Vec<String>,
    /// Phrases that mean yes to this question.
    pub yes: Vec<String>,
    /// Phrases that mean no to it.
    pub no: Vec<String>,
    /// How many characters `digits` or a `code` may have. Empty allows any number. For a `phone`, the lengths of other
    /// numbers that are taken too.
    pub lengths: Vec<usize>,
    /// What a `choice` or a `name` picks from.
    pub among: Option<Among>,
    /// How many options are offered at a time.
    pub offer: usize,
    /// A lone option is taken without asking.
    pub take_one: bool,
}

/// A kind of answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Yes or no.
    YesNo,
    /// Today or a later day.
    Date,
    /// A day that has been, with its year.
    PastDate,
    /// A time of day.
    Time,
    /// Days and times that would suit.
    TimeRange,
    /// A string of digits.
    Digits,
    /// A phone number.
    Phone,
    /// Letters and digits.
    Code,
    /// A person's name.
    Name,
    /// One of some options.
    Choice,
    /// Anything.
    Text,
}

/// Where a question's options come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Among {
    /// The file: each option, and other words for it.
    Listed(Vec<(String, Vec<String>)>),
    /// A tool.
    Rows {
        /// The id of the step that called it.
        from: String,
        /// How a row, which is `item`, is spoken of.
        label: Template,
    },
}

/// What follows a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// Said first.
    pub say: Option<Template>,
    /// What the call is recorded to have come to.
    pub outcome: Option<String>,
    /// Where it leads.
    pub next: Next,
}

/// Where a branch leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// The following step.
    Step,
    /// A later step.
    Skip(usize),
    /// These steps lose their answers, and the flow resumes at the earliest.
    Again {
        /// At least one.
        steps: Vec<usize>,
        /// How often it may be taken before the flow fails.
        limit: u32,
        /// Their answers were wrong, which counts as a miss of each.
        wrong: bool,
    },
    /// Another flow, in place of this one.
    Flow(usize),
    /// The flow ends, and the agent asks whether there is anything else.
    End,
    /// The flow ends, and the agent says no more.
    Listen,
    /// The call ends.
    HangUp,
}
