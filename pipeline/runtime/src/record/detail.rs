//! The finer times of a turn: our hand-offs, the gateway's stages, and the parts of the first token's wait.

use antiphon_providers::UpstreamTiming;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::milliseconds;

/// The four waits that are ours alone, in milliseconds. One that did not happen is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct HandOffs {
    /// From the arrival of the packet that completed the pause until the final transcript was asked for.
    pub finalize: Option<f64>,
    /// From the transcript until the request was written, or a flow had its reply.
    pub request: Option<f64>,
    /// From the first phrase's words being in hand until they were sent to be voiced.
    pub speak: Option<f64>,
    /// From sound being ready, and the turn committed, until its packet was sent.
    pub packet: Option<f64>,
}

/// One of the gateway's stages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct GatewayRecord {
    /// When it began.
    pub start_ms: f64,
    /// How long it took.
    pub duration_ms: f64,
    /// Its ceiling.
    pub ceiling_ms: f64,
    /// What came of it, such as `hit` or `refused`.
    pub note: Option<String>,
}

/// Where the wait for the first token went, in milliseconds. What the vendor did not say is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct FirstTokenSplit {
    /// The part that the vendor does not account for.
    pub network: Option<f64>,
    /// The part that it does, queue and prefill included.
    pub vendor: Option<f64>,
    /// The wait in its queue.
    pub queue: Option<f64>,
    /// The reading of the prompt.
    pub prefill: Option<f64>,
}

impl FirstTokenSplit {
    pub(crate) fn of(timing: &UpstreamTiming) -> Option<Self> {
        let parts = [timing.network(), timing.at_vendor, timing.queue, timing.prefill];
        let [network, vendor, queue, prefill] = parts.map(|part| part.map(milliseconds));
        parts.iter().any(Option::is_some).then_some(Self { network, vendor, queue, prefill })
    }
}
