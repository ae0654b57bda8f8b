//! Carries a call's events and actions between the turn engine, the line and the providers, and emits its spans.

mod agent;
mod call;
mod clock;
mod gateway;
mod health;
mod mute;
mod node;
mod record;
mod stored;
mod text;
mod trace;
mod typed;

pub use agent::Agent;
pub use antiphon_core::{Budget, Shedding};
pub use antiphon_gateway::{GatewayStage, Quota, Stamp, Stamps};
pub use antiphon_local::Models;
pub use antiphon_providers::{FailureKind, ProviderError};
pub use call::{Call, CallInfo, Update};
pub use gateway::RecordRedactor;
pub use health::{Examination, Finding, ProviderStatus};
pub use node::{Delays, Node};
pub use record::{
    CallRecord, FirstTokenSplit, GatewayRecord, HandOffs, LostRecord, MediaRecord, ProviderRecord, SpeculationRecord,
    StageRecord, ToolRecord, TurnRecord, Used,
};
pub use text::{TextError, TextReply, TextRequest, TextState};
pub use trace::{Backdating, SPAN_TARGET};
pub use typed::{Transfers, TypedAgent, TypedCall, TypedOptions};
