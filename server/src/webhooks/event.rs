//! What a webhook's body holds.

use antiphon_agent::WebhookEvent;
use antiphon_runtime::{CallRecord, MessageRecord, TurnRecord};
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

/// What happened.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", content = "data")]
#[schema(as = WebhookEvent)]
pub enum Event<'a> {
    /// A call came in, or is being placed.
    #[serde(rename = "call.started")]
    CallStarted(&'a CallRecord),
    /// A turn is over.
    #[serde(rename = "call.turn")]
    Turn(TurnOfCall<'a>),
    /// A call is over, and this is its whole record.
    #[serde(rename = "call.ended")]
    CallEnded(&'a CallRecord),
    /// A caller left a message.
    #[serde(rename = "message.taken")]
    Message(&'a MessageRecord),
}

/// A turn, and the call that it is part of.
#[derive(Serialize, ToSchema)]
pub struct TurnOfCall<'a> {
    call_id: &'a str,
    agent: &'a str,
    turn: &'a TurnRecord,
    #[serde(skip)]
    at: Timestamp,
}

impl<'a> TurnOfCall<'a> {
    /// A turn that is told late is dated at its call's end, so that events sort as they happened.
    pub fn new(call: &'a CallRecord, turn: &'a TurnRecord) -> Self {
        let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
        Self { call_id: &call.id, agent: &call.agent, turn, at: call.ended_at.unwrap_or(now) }
    }
}

/// A webhook's body.
#[derive(Serialize, ToSchema)]
#[schema(as = WebhookBody)]
pub struct Body<'a> {
    #[serde(flatten)]
    pub(super) event: &'a Event<'a>,
    /// When it happened. A retry does not change it.
    pub(super) timestamp: Timestamp,
}

impl Event<'_> {
    pub(super) fn kind(&self) -> WebhookEvent {
        match self {
            Self::CallStarted(_) => WebhookEvent::CallStarted,
            Self::Turn(_) => WebhookEvent::Turn,
            Self::CallEnded(_) => WebhookEvent::CallEnded,
            Self::Message(_) => WebhookEvent::MessageTaken,
        }
    }

    /// The agent's name and the call's id.
    pub(super) fn origin(&self) -> (&str, &str) {
        match self {
            Self::CallStarted(call) | Self::CallEnded(call) => (&call.agent, &call.id),
            Self::Turn(turn) => (turn.agent, turn.call_id),
            Self::Message(message) => (&message.agent, &message.call_id),
        }
    }

    /// Tells it from every other event of its kind.
    pub(super) fn subject(&self) -> String {
        match self {
            Self::CallStarted(call) | Self::CallEnded(call) => call.id.clone(),
            Self::Turn(turn) => format!("{} {}", turn.call_id, turn.turn.id),
            Self::Message(message) => message.id.clone(),
        }
    }

    pub(super) fn time(&self) -> Timestamp {
        match self {
            Self::CallStarted(call) => call.started_at,
            Self::Turn(turn) => turn.at,
            Self::CallEnded(call) => call.ended_at.unwrap_or(call.started_at),
            Self::Message(message) => message.taken_at,
        }
    }
}
