//! Decides what an agent says: rules, flows, stored answers, then the LLM.

mod assent;
mod expectation;
mod frame;
mod link;
mod listener;
mod llm;
mod note;
mod relative;
mod responder;
pub mod router;
mod routing;
mod state;
mod stored;
mod turn;
mod values;
mod wording;

pub use expectation::{Expectation, Fit};
pub use link::{Input, Link, Lookup, Sequel, Source, ToolRun};
pub use responder::{DialogError, Options, Reply, Responder};
pub use router::CacheCounts;
pub use state::{Caller, State};
