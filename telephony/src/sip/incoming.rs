//! A call that is waiting to be answered.

use std::net::SocketAddr;
use std::time::Instant;

use antiphon_audio::Line;
use rsipstack::sip::prelude::{HeadersExt, ToTypedHeader};
use rsipstack::sip::{Request, Scheme, Uri};
use tokio::sync::oneshot;

use super::reply::Reply;

/// Why a call is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The caller may not call here: 403.
    Forbidden,
    /// Nobody answers to the dialled user: 404.
    NotFound,
    /// This node is full: 503, with `Retry-After`.
    Busy,
    /// This node is starting or stopping: 503, with `Retry-After`.
    NotReady,
}

impl Refusal {
    pub(super) fn reply(self) -> Reply {
        match self {
            Self::Forbidden => Reply::new(403),
            Self::NotFound => Reply::new(404),
            Self::Busy => Reply::busy().because("all lines are busy"),
            Self::NotReady => Reply::busy().because("not ready for calls"),
        }
    }
}

/// Why a call could not be answered. The caller has been told.
#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    /// The caller gave up, the call waited too long, or the listener was closed.
    #[error("the call was cancelled before it was answered")]
    Cancelled,
    /// No UDP port could be opened for the audio.
    #[error("cannot open a port for the call's audio: {0}")]
    NoMediaPort(std::io::Error),
    /// The INVITE left the offer to us, and no ACK brought an answer that we can use.
    #[error("the caller did not accept PCMU, PCMA or Opus")]
    NoAgreement,
}

pub(super) enum Decision {
    Answer(oneshot::Sender<Result<Line, AnswerError>>),
    /// The sender is dropped once the response has left.
    Reject(Refusal, oneshot::Sender<()>),
}

/// An INVITE that we could take. Dropping it refuses it as [`Refusal::NotReady`].
///
/// The text in it is the caller's, and is not to be trusted.
pub struct IncomingCall {
    /// The SIP `Call-ID`.
    pub call_id: String,
    /// The address in `From`, with no name or parameters: `sip:+15550100@example.com`.
    pub from: String,
    /// The address in `To`, in the same form.
    pub to: String,
    /// The user in the request URI, unescaped. Empty if it has none.
    pub dialled_user: String,
    /// Where the INVITE came from, by the socket and whatever its headers say. IPv4 is never mapped into IPv6.
    pub source: SocketAddr,
    /// The W3C `traceparent` header.
    pub traceparent: Option<String>,
    /// When the INVITE arrived.
    pub invited_at: Instant,
    decision: oneshot::Sender<Decision>,
}

impl IncomingCall {
    pub(super) fn new(invite: &Request, source: SocketAddr) -> (Self, oneshot::Receiver<Decision>) {
        let (decision, decided) = oneshot::channel();
        let call = Self {
            call_id: invite.header_value("Call-ID").unwrap_or_default(),
            from: invite.from_header().and_then(|from| from.typed()).map(|from| bare(&from.uri)).unwrap_or_default(),
            to: invite.to_header().and_then(|to| to.typed()).map(|to| bare(&to.uri)).unwrap_or_default(),
            dialled_user: match invite.uri.scheme {
                Some(Scheme::Other(_)) => unescape(&invite.uri.host().to_string()),
                _ => unescape(invite.uri.user().unwrap_or_default()),
            },
            source: SocketAddr::new(source.ip().to_canonical(), source.port()),
            traceparent: invite.header_value("traceparent"),
            invited_at: Instant::now(),
            decision,
        };
        (call, decided)
    }

    /// Sends the 200 and starts the audio. If the INVITE had no offer, this waits for the ACK, for up to 32 s.
    pub async fn answer(self) -> Result<Line, AnswerError> {
        let (result, answered) = oneshot::channel();
        let _ = self.decision.send(Decision::Answer(result));
        answered.await.unwrap_or(Err(AnswerError::Cancelled))
    }

    /// Turns the call away.
    pub async fn reject(self, refusal: Refusal) {
        let (sent, done) = oneshot::channel();
        let _ = self.decision.send(Decision::Reject(refusal, sent));
        let _ = done.await;
    }
}

/// The URI as it was written, less its password and parameters. rsipstack's `Display` would escape it again.
fn bare(uri: &Uri) -> String {
    let user = uri.user().map(|user| format!("{user}@")).unwrap_or_default();
    format!("{}:{user}{}", uri.scheme.clone().unwrap_or_default(), uri.host_with_port)
}

/// Undoes `%2B` and the like. Control characters stay escaped.
pub(super) fn unescape(text: &str) -> String {
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let digits = text.get(at + 1..at + 3).filter(|_| byte == b'%');
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(|b| !b.is_ascii_control());
        bytes.push(escaped.unwrap_or(byte));
        at += if escaped.is_some() { 3 } else { 1 };
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
