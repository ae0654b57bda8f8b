//! One run of a flow: where it stands, and what each step has come to.

use antiphon_agent::script::{Expect, Flow};
use antiphon_understand::TimeRange;
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub flow: usize,
    pub at: usize,
    /// The step at `at` has said its `say`, and has had its chance to be answered unasked.
    pub arrived: bool,
    /// What it `needs` has been seen to.
    pub begun: bool,
    /// It runs to give the frame below what that needs.
    pub serves: bool,
    pub steps: Vec<Progress>,
    /// The step after the last write. No correction reaches back past it.
    pub floor: usize,
    pub corrections: u32,
    /// The last `time_range` answered.
    pub range: Option<TimeRange>,
    /// The row that the caller meant before the flow began.
    pub meant: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub answer: Option<Value>,
    /// The later step that its answer skipped to.
    pub skipped_to: Option<usize>,
    /// Its last answer, which may be the one that a tool found wrong.
    pub doubted: Option<Value>,
    pub asked: bool,
    pub assumed: bool,
    pub misses: u32,
    /// How often the question has been put aside for something else.
    pub asides: u32,
    /// How many turns that did not answer it have not been counted as misses.
    pub excuses: u32,
    /// The caller has been asked whether an urgent rule applies.
    pub queried: bool,
    /// How often a branch of this step has gone back.
    pub returns: u32,
    /// How many sets of options have been turned down.
    pub page: usize,
}

impl Frame {
    pub fn new(index: usize, flow: &Flow) -> Self {
        Self {
            flow: index,
            at: usize::from(flow.rechecks),
            arrived: false,
            begun: false,
            serves: false,
            steps: vec![Progress::default(); flow.steps.len()],
            floor: 0,
            corrections: 0,
            range: None,
            meant: None,
        }
    }

    pub fn go_to(&mut self, step: usize) {
        (self.at, self.arrived) = (step, false);
    }

    /// Clears these steps and all that rests on them, and resumes at the earliest. Every later yes is asked again,
    /// since it was given to something else.
    pub fn reopen(&mut self, flow: &Flow, named: &[usize]) {
        let first = named.iter().copied().min().unwrap_or(self.at);
        let mut cleared: Vec<&str> = Vec::new();
        for (at, step) in flow.steps.iter().enumerate().skip(first) {
            let is_yes_no = step.question().is_some_and(|question| question.expect == Expect::YesNo);
            let rests_on_them = cleared.iter().any(|id| step.uses(id));
            if named.contains(&at) || at == self.at || is_yes_no || rests_on_them {
                let progress = &mut self.steps[at];
                (progress.answer, progress.skipped_to, progress.page) = (None, None, 0);
                if !named.contains(&at) {
                    (progress.asked, progress.misses) = (false, 0);
                }
                cleared.extend(step.id.as_deref());
            }
        }
        self.go_to(first);
    }
}
