//! Where a call stands between two replies.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde_json::{Map, Value};

use crate::frame::Frame;
use crate::llm::Exchanges;
use crate::note::Note;
use crate::router::Target;
use crate::values::Candidate;
use crate::{Context, Expectation, Transfer};

/// Who is calling, and on what line.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The call's id.
    pub call_id: String,
    /// Their number, also when we called them.
    pub from: String,
    /// When the call began.
    pub now: jiff::Timestamp,
    /// The line can be transferred.
    pub can_transfer: bool,
    /// What the call brought for the file's `[vars]`. Other names are disregarded.
    pub variables: BTreeMap<String, String>,
    /// We made the call.
    pub outbound: bool,
    /// It has come back from our own transfer.
    pub came_back: bool,
}

/// Where a call stands between two replies.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub(crate) caller: Caller,
    pub(crate) began: Option<Instant>,
    pub(crate) exchanges: Exchanges,
    pub(crate) turns: u32,
    /// The flows under way. The last is the one that speaks.
    pub(crate) stack: Vec<Frame>,
    /// What flows have given, by name.
    pub(crate) given: BTreeMap<String, Value>,
    /// The flows whose gift has served a whole task, and is checked before it serves another.
    pub(crate) used: BTreeSet<usize>,
    /// The other rows that a given `name` was picked from, by the flow that gave it.
    pub(crate) namesakes: BTreeMap<usize, Vec<Candidate>>,
    /// A given value that the caller has just turned down.
    pub(crate) disowned: Option<Value>,
    /// The last flow that ran on something given.
    pub(crate) last_task: Option<usize>,
    /// The caller's own row that the last task was about.
    pub(crate) picked: Option<Picked>,
    /// The tasks that follow this one, in order.
    pub(crate) encores: Vec<Encore>,
    /// How often each flow has failed.
    pub(crate) failures: BTreeMap<usize, u32>,
    /// What the caller has said in this task, which may answer steps to come.
    pub(crate) notes: Vec<Note>,
    pub(crate) pending: Pending,
    /// The turns that have matched nothing, since one matched or an outcome was reached.
    pub(crate) unmatched: u32,
    /// What "say that again" repeats.
    pub(crate) last_said: String,
    /// What the last reply said of a write.
    pub(crate) news: String,
    /// The same of the last task, for a caller who asks later.
    pub(crate) old_news: String,
    pub(crate) news_outcome: Option<String>,
    /// Free text that was put aside to ask whether an urgent rule applies.
    pub(crate) queried_text: Option<String>,
    pub(crate) reply_cut: bool,
    pub(crate) question_cut: bool,
    pub(crate) waiting: bool,
    pub(crate) tried_transfer: bool,
    pub(crate) expectation: Expectation,
    pub(crate) step: Option<String>,
    pub(crate) outcome: Option<String>,
    pub(crate) context: Context,
    /// The tools of `[start]` have all ended.
    pub(crate) has_start: bool,
    /// The LLM has been told what they found.
    pub(crate) is_briefed: bool,
    pub(crate) transfer: Option<Transfer>,
    pub(crate) keys: Option<String>,
    pub(crate) is_recording_stopped: bool,
    pub(crate) values: BTreeMap<String, Value>,
    pub(crate) insight: Insight,
}

/// What the last reply made of what it answered.
#[derive(Clone, Debug, Default)]
pub(crate) struct Insight {
    pub flow: Option<String>,
    pub asked: Option<String>,
    pub understood: Map<String, Value>,
    pub scores: Vec<(String, f32)>,
}

/// One of the caller's rows, and those that it was picked from.
#[derive(Clone, Debug)]
pub(crate) struct Picked {
    pub task: usize,
    pub row: Value,
    pub others: Vec<Value>,
}

/// A task that the caller has asked to have done once more.
#[derive(Clone, Debug)]
pub(crate) struct Encore {
    pub task: usize,
    pub subject: Subject,
    /// The words that asked for it.
    pub note: Note,
}

/// What a task is done for, the second time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Subject {
    /// Another of the same person's rows.
    Row(Value),
    /// Another of the rows that the given name was picked from.
    Namesake(Value),
    /// Somebody who has yet to be identified.
    Stranger,
}

/// What the last reply asked, besides a step's own question.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Pending {
    #[default]
    Nothing,
    AnythingElse,
    /// Whether the caller meant this.
    Suggestion(Target),
    /// The rest of an answer that began so.
    Rest(String),
    /// Whether the LLM was right to restate the answer so.
    Restatement(String),
    /// Nothing: keys were sent, and the flow goes on at whatever is heard.
    Resume,
}

impl State {
    /// Notes that the reply which led here was not heard to its end.
    pub fn cut_short(&mut self) {
        self.reply_cut = true;
        self.question_cut |= !self.waiting;
    }

    /// What the open question is waiting for.
    pub fn expectation(&self) -> Expectation {
        self.expectation.clone()
    }

    /// The caller has asked for a moment, so their silence is no reason to prompt them.
    pub fn is_waiting(&self) -> bool {
        self.waiting
    }

    /// The open step, as `flow.step`. A step with no `id` goes by its number, from 1.
    pub fn step(&self) -> Option<String> {
        self.step.clone()
    }

    /// The outcome that the last reply reached, as the agent file names it.
    pub fn outcome(&self) -> Option<String> {
        self.outcome.clone()
    }

    /// The transfer that the last reply asked for.
    pub fn transfer(&self) -> Option<&Transfer> {
        self.transfer.as_ref()
    }

    /// The name of its target.
    pub fn target(&self) -> Option<String> {
        self.transfer.as_ref().map(|transfer| transfer.name.clone())
    }

    /// The keys to send once the last reply, which may have had no words, has been played.
    pub fn keys_to_send(&self) -> Option<&str> {
        self.keys.as_deref()
    }

    /// A step has stopped the recording.
    pub fn is_recording_stopped(&self) -> bool {
        self.is_recording_stopped
    }

    /// Where notes for the LLM are added.
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    /// The latest answer to each question of the call that has an `id`, by `flow.id`.
    pub fn values(&self) -> &BTreeMap<String, Value> {
        &self.values
    }

    /// The flow that was open before the last reply, or else the first that it began.
    pub fn flow(&self) -> Option<String> {
        self.insight.flow.clone()
    }

    /// The step that was open before the last reply.
    pub fn asked(&self) -> Option<String> {
        self.insight.asked.clone()
    }

    /// What the last reply made of the caller's words: a `topic`, a `guess`, `answers` by step, a `request`, or `missed`.
    pub fn understood(&self) -> Option<Value> {
        (!self.insight.understood.is_empty()).then(|| self.insight.understood.clone().into())
    }

    /// The topics that were nearest to those words, the best first.
    pub fn scores(&self) -> Vec<(String, f32)> {
        self.insight.scores.clone()
    }
}
