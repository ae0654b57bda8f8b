//! A call as the API returns it and the store keeps it. A field that is added needs a default, so that old rows open.

mod bounds;
mod decision;
mod detail;
mod ending;
mod explanation;
mod fault;
mod message;
mod notes;
mod provider;
mod redaction;
mod tool;
mod turn;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use antiphon_audio::MediaQuality;
use antiphon_core::Moment;
pub(crate) use bounds::Allowance;
pub use decision::ScoreRecord;
pub use detail::{FirstTokenSplit, GatewayRecord, HandOffs};
pub(crate) use message::MessageTaker;
pub use message::{MessageRecord, MessageSink};
pub use provider::{ProviderRecord, Used};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use tool::ToolRecord;
pub use turn::{LostRecord, SpeculationRecord, StageRecord, TurnRecord};
use utoipa::ToSchema;

/// One call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct CallRecord {
    /// A UUID. Later calls have greater ones.
    pub id: String,
    /// The INVITE's Call-ID.
    pub sip_call_id: Option<String>,
    /// The agent's name.
    pub agent: String,
    /// Who owns the agent.
    pub tenant: String,
    /// In a cluster, the name of the node that carried it.
    pub node: Option<String>,
    /// Where the agent's file was.
    pub agent_file: Option<String>,
    /// The SHA-256 of that file and all that it includes, in hex.
    pub agent_hash: Option<String>,
    /// `sip`, `webrtc`, `twilio` or `chat`.
    pub transport: String,
    /// `in` or `out`.
    pub direction: String,
    /// The caller. On a call out, our caller ID.
    pub from: String,
    /// What was dialled.
    pub to: String,
    /// When the call came in.
    pub started_at: jiff::Timestamp,
    /// The same on the agent's own clock, in its time zone.
    #[schema(value_type = Option<String>)]
    pub local_time: Option<jiff::civil::DateTime>,
    /// `None` while it is live.
    pub ended_at: Option<jiff::Timestamp>,
    /// Why it ended.
    pub end_cause: Option<String>,
    /// The last outcome that it reached, as the agent's file names it.
    pub outcome: Option<String>,
    /// The step, as `flow.step`, whose question the caller never got past.
    pub gave_up_at: Option<String>,
    /// What the flows have collected.
    #[serde(default)]
    pub values: BTreeMap<String, Value>,
    /// The variables that the call came with.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// On a call out, `person` or `machine`.
    pub answered_by: Option<String>,
    /// Its line could be transferred.
    #[serde(default)]
    pub can_transfer: bool,
    /// It came back from a transfer of ours.
    #[serde(default)]
    pub came_back: bool,
    /// The transfers that were tried, in order.
    #[serde(default)]
    pub transfers: Vec<TransferRecord>,
    /// The ids of the messages that it left for staff.
    #[serde(default)]
    pub messages: Vec<String>,
    /// Names and numbers in it have been replaced by placeholders.
    #[serde(default)]
    pub redacted: bool,
    /// The trace rooted at `call`. `None` when tracing is off.
    pub trace_id: Option<String>,
    /// Its sound was recorded.
    pub recorded: bool,
    /// How the media fared, once the call has ended.
    pub media: Option<MediaRecord>,
    /// The turns, in order.
    pub turns: Vec<TurnRecord>,
    /// What each provider did, up to the last turn that is over.
    #[serde(default)]
    pub providers: Vec<ProviderRecord>,
}

impl CallRecord {
    /// A copy with no variable, value, tool's data or request: one that the caller may be shown.
    pub fn without_details(&self) -> Self {
        let mut call = self.clone();
        (call.agent_file, call.values, call.variables, call.transfers) = Default::default();
        call.turns.iter_mut().for_each(TurnRecord::drop_details);
        call
    }
}

/// One try at a transfer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct TransferRecord {
    /// The SIP or `tel:` URI.
    pub target: String,
    /// Its name in the agent's file.
    pub name: Option<String>,
    /// `refer`, `bridge` or `twilio`.
    pub method: String,
    /// `answered`, `busy`, `no_answer`, `refused` or `failed`. `None` while it rings, or if the call ended first.
    pub result: Option<String>,
    /// When it began, counted from the answer of the call.
    pub offset_ms: f64,
}

/// How a call's media fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct MediaRecord {
    /// The codec's name in SDP.
    pub codec: String,
    /// Audio packets received.
    pub packets_received: u64,
    /// Packets that never came, or came too late.
    pub packets_lost: u64,
    /// Packets dropped as malformed, duplicated or from a stranger.
    pub packets_dropped: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Interarrival jitter.
    pub jitter_ms: f64,
    /// By RTCP. `None`, like the next two, if the far end sent no report.
    pub round_trip_ms: Option<f64>,
    /// The share of our packets that the far end lost, from 0 to 1.
    pub far_loss: Option<f64>,
    /// The jitter of our packets at the far end.
    pub far_jitter_ms: Option<f64>,
    /// The SRTP suite. `None` for plain RTP.
    pub encryption: Option<String>,
}

impl From<MediaQuality> for MediaRecord {
    fn from(quality: MediaQuality) -> Self {
        Self {
            codec: quality.codec,
            packets_received: quality.packets_received,
            packets_lost: quality.packets_lost,
            packets_dropped: quality.packets_dropped,
            packets_sent: quality.packets_sent,
            jitter_ms: milliseconds(quality.jitter),
            round_trip_ms: quality.round_trip.map(milliseconds),
            far_loss: quality.far_loss,
            far_jitter_ms: quality.far_jitter.map(milliseconds),
            encryption: quality.encryption,
        }
    }
}

/// To the microsecond.
pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}

/// Negative if `at` comes first.
fn milliseconds_after(zero: Moment, at: Moment) -> f64 {
    milliseconds(at - zero) - milliseconds(zero - at)
}

/// To the millisecond.
pub(crate) fn timestamp(time: SystemTime) -> jiff::Timestamp {
    let exact = jiff::Timestamp::try_from(time).unwrap_or_default();
    jiff::Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or(exact)
}
