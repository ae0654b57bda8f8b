//! Carries a call's events and actions between the turn engine, the line and the providers, and emits its spans.

mod agent;
mod call;
mod clock;
mod mute;
mod node;
mod record;
mod stored;
mod trace;
mod typed;

pub use agent::Agent;
pub use antiphon_core::Shedding;
pub use antiphon_local::Models;
pub use antiphon_providers::{FailureKind, ProviderError};
pub use call::{Call, CallInfo, Update};
pub use node::{Delays, Node};
pub use record::{CallRecord, LostRecord, MediaRecord, SpeculationRecord, StageRecord, ToolRecord, TurnRecord};
pub use trace::{Backdating, SPAN_TARGET};
pub use typed::{Transfers, TypedAgent, TypedCall, TypedOptions};
