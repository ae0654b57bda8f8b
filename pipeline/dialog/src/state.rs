//! Where a call stands between two replies.

use crate::Expectation;
use crate::llm::Exchanges;

/// Who is calling, and on what line.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The call's id.
    pub call_id: String,
    /// Their number.
    pub from: String,
    /// When the call began.
    pub now: jiff::Timestamp,
    /// The line can be transferred.
    pub can_transfer: bool,
}

/// Where a call stands between two replies.
#[derive(Clone, Debug)]
pub struct State {
    pub(crate) caller: Caller,
    pub(crate) exchanges: Exchanges,
    pub(crate) heard_all: bool,
}

impl State {
    /// Notes that the reply which led here was not heard to its end.
    pub fn cut_short(&mut self) {
        self.heard_all = false;
    }

    /// What the open question is waiting for.
    pub fn expectation(&self) -> Expectation {
        Expectation::default()
    }

    /// The open step, as `flow.step`.
    pub fn step(&self) -> Option<String> {
        None
    }

    /// What the call has come to, as the agent file names it.
    pub fn outcome(&self) -> Option<String> {
        None
    }
}
