//! How the runtime places a call, with no word of the transport that carries it.

use std::time::Duration;

use antiphon_audio::Line;
use futures_util::future::BoxFuture;

/// Places calls.
pub trait Dial: Send + Sync {
    /// Checks a request, and sends nothing yet. An error says what is wrong with it.
    fn prepare(&self, request: DialRequest) -> Result<Dialling, String>;
}

/// A call to be placed.
#[derive(Clone, Debug)]
pub struct DialRequest {
    /// A number, an extension or a URI.
    pub target: String,
    /// The trunk that carries it, if not the first.
    pub trunk: Option<String>,
    /// The agent's tenant, which may not use another's trunk.
    pub tenant: String,
    /// The number that is shown, if not the trunk's.
    pub caller_id: Option<String>,
    /// SIP headers.
    pub headers: Vec<(String, String)>,
    /// How long it may ring.
    pub ring: Duration,
}

/// A call that is ready to be placed.
pub struct Dialling {
    /// Its SIP Call-ID.
    pub call_id: String,
    /// Whom it is shown to come from.
    pub from: String,
    /// Rings until there is an answer. Dropping it stops the ringing.
    pub connect: BoxFuture<'static, Result<Line, DialFailure>>,
}

/// Why a call was not answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DialFailure {
    /// They are on another call.
    Busy,
    /// It rang out.
    NoAnswer,
    /// They, or the carrier, turned it down.
    Refused,
    /// It never reached anybody who could say.
    Unreachable,
}

impl DialFailure {
    /// Its name on a call's record.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::NoAnswer => "no_answer",
            Self::Refused => "refused",
            Self::Unreachable => "unreachable",
        }
    }
}
