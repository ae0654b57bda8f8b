//! What is known of a call before it is answered.

use std::collections::BTreeMap;
use std::time::Instant;

/// Who placed a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// They did.
    #[default]
    In,
    /// We did.
    Out,
}

impl Direction {
    /// Its name in the API.
    pub const fn name(self) -> &'static str {
        match self {
            Self::In => "in",
            Self::Out => "out",
        }
    }
}

/// Who is calling whom, and how.
#[derive(Clone, Debug)]
pub struct CallInfo {
    /// `sip`, `webrtc`, `twilio` or `chat`.
    pub transport: &'static str,
    /// Who placed it.
    pub direction: Direction,
    /// The INVITE's Call-ID.
    pub sip_call_id: Option<String>,
    /// The caller; on a call out, the number that we show.
    pub from: String,
    /// What was dialled.
    pub to: String,
    /// They override the agent file's `[vars]`.
    pub variables: BTreeMap<String, String>,
    /// The value of its [`TRANSFER_HEADER`](crate::TRANSFER_HEADER).
    pub came_from: Option<String>,
    /// Pressed once it is answered, to reach an extension.
    pub keys: String,
    /// The W3C trace context that the call came with.
    pub traceparent: Option<String>,
    /// When it came in, or was placed.
    pub began: Instant,
}

impl Default for CallInfo {
    fn default() -> Self {
        Self {
            transport: "sip",
            direction: Direction::In,
            sip_call_id: None,
            from: String::new(),
            to: String::new(),
            variables: BTreeMap::new(),
            came_from: None,
            keys: String::new(),
            traceparent: None,
            began: Instant::now(),
        }
    }
}

impl CallInfo {
    /// The number of whoever the agent talks to.
    pub(super) fn their_number(&self) -> String {
        super::number::of_caller(if self.direction == Direction::In { &self.from } else { &self.to })
    }
}
