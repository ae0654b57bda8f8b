//! Carries a call's events and actions between the turn engine, the line and the providers, and emits its spans.

mod agent;
mod audition;
mod call;
mod clock;
mod dial;
mod gateway;
mod health;
mod mute;
mod node;
mod record;
mod returns;
mod stored;
mod text;
mod trace;
mod typed;

pub use agent::Agent;
pub use antiphon_core::{Budget, Shedding};
pub use antiphon_gateway::{GatewayStage, Quota, Stamp, Stamps};
pub use antiphon_local::Models;
pub use antiphon_providers::{FailureKind, ProviderError};
pub use call::{Call, CallInfo, Control, ControlError, Direction, Update, sendable_keys};
pub use dial::{Dial, DialFailure, DialRequest, Dialling};
pub use gateway::RecordRedactor;
pub use health::{Examination, Finding, ProviderStatus};
pub use node::{Delays, EmbeddedUse, Node};
pub use record::{
    CallRecord, FirstTokenSplit, GatewayRecord, HandOffs, LostRecord, MediaRecord, MessageRecord, MessageSink,
    ProviderRecord, ScoreRecord, SpeculationRecord, StageRecord, ToolRecord, TransferRecord, TurnRecord, Used,
};
pub use returns::TRANSFER_HEADER;
pub use text::{TextError, TextReply, TextRequest, TextState};
pub use trace::{Backdating, SPAN_TARGET};
pub use typed::{Transfers, TypedAgent, TypedCall, TypedCaller, TypedOptions};
