//! A call that is waiting to be answered.

use std::net::SocketAddr;
use std::time::Instant;

use antiphon_audio::Line;
use rsipstack::sip::Request;
use rsipstack::sip::headers::make_header;
use rsipstack::sip::prelude::HeadersExt;
use tokio::sync::oneshot;

use super::address::{bare, dialled_user, uri_in, user_of};
use super::dialog::callers_domain;
use super::reply::Reply;
use super::target::target_uri;
use super::trunk::Trunk;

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
    #[error("the caller accepted none of the audio that was offered")]
    NoAgreement,
}

pub(super) enum Decision {
    Answer(oneshot::Sender<Result<Line, AnswerError>>),
    /// The sender is dropped once the response has left.
    Reject(Reply, oneshot::Sender<()>),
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
    /// The user in the request URI, unescaped and with no parameters. Empty if it has none.
    pub dialled_user: String,
    /// Whom the call may be meant for, likeliest first: the users in the request URI, `P-Called-Party-ID` and `To`,
    /// and the agent of the trunk that it came by. A registered contact says little, so it comes after the headers.
    pub called: Vec<String>,
    /// The only tenants that it may reach: those of the trunks that it can have come by. `None` if it may reach any.
    pub tenants: Option<Vec<String>>,
    /// Where the INVITE came from, by the socket and whatever its headers say. IPv4 is never mapped into IPv6.
    pub source: SocketAddr,
    /// The W3C `traceparent` header.
    pub traceparent: Option<String>,
    /// When the INVITE arrived.
    pub invited_at: Instant,
    invite: Request,
    decision: oneshot::Sender<Decision>,
}

impl IncomingCall {
    pub(super) fn new(invite: &Request, source: SocketAddr, trunks: &[&Trunk]) -> (Self, oneshot::Receiver<Decision>) {
        let tenants: Option<Vec<_>> = trunks.iter().map(|trunk| trunk.tenant().map(String::from)).collect();
        // Among several tenants' trunks, a guess could hand the call to the wrong one's agent.
        let trunk = trunks.first().copied().filter(|first| trunks.iter().all(|other| other.tenant() == first.tenant()));
        let (decision, decided) = oneshot::channel();
        let address = |name| uri_in(&invite.header_value(name).unwrap_or_default()).to_owned();
        let dialled_user = dialled_user(invite);
        let mut called = vec![dialled_user.clone(), user_of(&address("P-Called-Party-ID")), user_of(&address("To"))];
        if trunk.and_then(Trunk::user) == Some(&dialled_user) {
            called.rotate_left(1);
        }
        called.extend(trunk.and_then(Trunk::agent).map(String::from));
        called.retain(|user| !user.is_empty());
        let call = Self {
            call_id: invite.header_value("Call-ID").unwrap_or_default(),
            from: bare(&address("From")),
            to: bare(&address("To")),
            dialled_user,
            called,
            tenants: tenants.filter(|tenants| !tenants.is_empty()),
            source,
            traceparent: invite.header_value("traceparent"),
            invited_at: Instant::now(),
            invite: invite.clone(),
            decision,
        };
        (call, decided)
    }

    /// The first value of one of the INVITE's headers, by its long or short name in any case. It has no line break.
    pub fn header(&self, name: &str) -> Option<String> {
        self.invite.header_value(make_header(name, String::new()).name())
    }

    /// Sends the 200 and starts the audio. If the INVITE had no offer, this waits for the ACK, for up to 32 s.
    pub async fn answer(self) -> Result<Line, AnswerError> {
        let (result, answered) = oneshot::channel();
        let _ = self.decision.send(Decision::Answer(result));
        answered.await.unwrap_or(Err(AnswerError::Cancelled))
    }

    /// Turns the call away.
    pub async fn reject(self, refusal: Refusal) {
        self.respond(refusal.reply()).await;
    }

    /// Sends the call elsewhere with a 302: to a URI, or to a number in the caller's domain. A target that cannot be
    /// dialled refuses it as [`Refusal::NotReady`].
    pub async fn redirect(self, target: &str) {
        let Some(uri) = target_uri(target, &callers_domain(&self.invite, self.source)) else {
            return self.reject(Refusal::NotReady).await;
        };
        // RFC 5806: a carrier bills the new leg to the number that was called.
        let diversion = format!("<{}>;reason=unavailable;counter=1", self.to);
        self.respond(Reply::new(302).with("Contact", format!("<{uri}>")).with("Diversion", diversion)).await;
    }

    async fn respond(self, reply: Reply) {
        let (sent, done) = oneshot::channel();
        let _ = self.decision.send(Decision::Reject(reply, sent));
        let _ = done.await;
    }
}
