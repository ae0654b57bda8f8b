//! The events that a browser gets for its own call, and the dashboard for all calls.

use std::sync::Arc;

use antiphon_runtime::{CallRecord, TurnRecord, Update};
use serde::Serialize;
use tokio::sync::broadcast;
use utoipa::ToSchema;

pub type Feed = broadcast::Sender<Arc<Notice>>;

/// An event on its way to the dashboards that may see it.
pub struct Notice {
    pub tenant: String,
    pub json: String,
}

impl Notice {
    pub fn post(feed: &Feed, tenant: &str, event: &Event, has_details: bool) {
        if feed.receiver_count() > 0 {
            let json = if has_details { event.to_json() } else { event.to_json_without_details() };
            let _ = feed.send(Arc::new(Self { tenant: tenant.to_owned(), json }));
        }
    }
}

/// The `data` of one server-sent event.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schema(as = LiveEvent)]
pub enum Event<'a> {
    Call { call: &'a CallRecord },
    CallerWords { call_id: &'a str, turn: u32, text: &'a str },
    AgentWords { call_id: &'a str, turn: u32, text: &'a str },
    Discarded { call_id: &'a str, turn: u32 },
    Turn { call_id: &'a str, r#final: bool, turn: &'a TurnRecord },
    Ended { call: &'a CallRecord },
}

impl<'a> Event<'a> {
    pub fn of(call_id: &'a str, update: &Update<'a>) -> Self {
        match *update {
            Update::CallerWords(turn, text) => Self::CallerWords { call_id, turn, text },
            Update::AgentWords(turn, text) => Self::AgentWords { call_id, turn, text },
            Update::Discarded(turn) => Self::Discarded { call_id, turn },
            Update::Answering(turn) => Self::Turn { call_id, r#final: false, turn },
            Update::Finished(turn) => Self::Turn { call_id, r#final: true, turn },
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn to_json_without_details(&self) -> String {
        match *self {
            Self::Call { call } => Event::Call { call: &call.without_details() }.to_json(),
            Self::Ended { call } => Event::Ended { call: &call.without_details() }.to_json(),
            Self::Turn { call_id, r#final, turn } => {
                Event::Turn { call_id, r#final, turn: &turn.without_details() }.to_json()
            }
            Self::CallerWords { .. } | Self::AgentWords { .. } | Self::Discarded { .. } => self.to_json(),
        }
    }
}
