//! A call as the API returns it and the store keeps it. A field that is added needs a default, so that old rows open.

mod detail;
mod explanation;
mod fault;
mod notes;
mod provider;
mod tool;
mod turn;

use std::time::{Duration, SystemTime};

use antiphon_audio::MediaQuality;
use antiphon_core::Moment;
pub use detail::{FirstTokenSplit, GatewayRecord, HandOffs};
pub use provider::{ProviderRecord, Used};
use serde::{Deserialize, Serialize};
pub use tool::ToolRecord;
pub use turn::{LostRecord, SpeculationRecord, StageRecord, TurnRecord};

/// One call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// `sip`, `webrtc` or `chat`.
    pub transport: String,
    /// `in`.
    pub direction: String,
    /// The caller.
    pub from: String,
    /// What they dialled.
    pub to: String,
    /// When the call came in.
    pub started_at: jiff::Timestamp,
    /// `None` while it is live.
    pub ended_at: Option<jiff::Timestamp>,
    /// Why it ended.
    pub end_cause: Option<String>,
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

/// How a call's media fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
}

impl From<MediaQuality> for MediaRecord {
    fn from(quality: MediaQuality) -> Self {
        let MediaQuality { codec, packets_received, packets_lost, packets_dropped, packets_sent, jitter } = quality;
        Self { codec, packets_received, packets_lost, packets_dropped, packets_sent, jitter_ms: milliseconds(jitter) }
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
