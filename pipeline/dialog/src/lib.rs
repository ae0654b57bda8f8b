//! Decides what an agent says: rules, flows, stored answers, then the LLM.

mod assent;
mod context;
mod expectation;
mod frame;
mod language;
mod link;
mod listener;
mod llm;
mod note;
mod opening;
mod relative;
mod responder;
pub mod router;
mod routing;
mod scene;
mod spanish;
mod state;
mod stored;
mod transfer;
mod turn;
mod values;
mod wording;

pub use antiphon_agent::script::TransferMethod;
pub use context::{Context, ContextError};
pub use expectation::{Expectation, Fit};
pub use link::{Input, Link, Lookup, Message, Sequel, Source, ToolRun};
pub use responder::{DialogError, Options, Reply, Responder};
pub use router::CacheCounts;
pub use state::{Caller, State};
pub use transfer::Transfer;
