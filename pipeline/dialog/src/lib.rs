//! Decides what an agent says: rules, flows, stored answers, then the LLM.

mod expectation;
mod link;
mod llm;
mod responder;
pub mod router;
mod state;

pub use expectation::{Expectation, Fit};
pub use link::{Input, Link, Sequel, Source, ToolRun};
pub use responder::{DialogError, Options, Reply, Responder};
pub use state::{Caller, State};
