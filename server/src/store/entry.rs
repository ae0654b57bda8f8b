//! What can wait for the database, and how each kind is written. Writing an entry again changes nothing.

use antiphon_runtime::{CallRecord, MessageRecord};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::spool::Share;
use super::sql::{Done, Sql};
use super::{Delivery, Owed, access_log, ending, messages};

/// Its JSON is the spool's format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Message {
        message: Box<MessageRecord>,
        owed: Vec<Delivery>,
    },
    /// A call as it stood at a time.
    Call {
        node: String,
        at: Timestamp,
        call: Box<CallRecord>,
    },
    Access(Box<access_log::Entry>),
    /// A run is over, so any call that it left live is lost.
    RunOver(String),
}

/// Names sort in the order in which a spool is written: messages first, and a run's end after its calls.
pub(super) fn name_of_call(id: &str) -> String {
    format!("2-call-{id}.json")
}

impl Entry {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Message { message, .. } => format!("1-message-{}.json", message.id),
            Self::Call { call, .. } => name_of_call(&call.id),
            Self::Access(read) => format!("3-access-{}.json", read.id),
            Self::RunOver(node) => format!("4-run-{node}.json"),
        }
    }

    pub(super) fn json(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    pub(super) fn share(&self) -> Share {
        match self {
            Self::Message { .. } => Share::All,
            Self::Access(_) => Share::Half,
            Self::Call { .. } | Self::RunOver(_) => Share::Most,
        }
    }

    pub(super) fn call(&self) -> Option<&CallRecord> {
        if let Self::Call { call, .. } = self { Some(call) } else { None }
    }

    /// If not, a later entry will take its place.
    pub(super) fn is_final(&self) -> bool {
        self.call().is_none_or(|call| call.ended_at.is_some())
    }

    pub(super) fn write(&self, sql: &dyn Sql, owed: &Owed) -> Done<()> {
        match self {
            Self::Message { message, owed } => messages::add(sql, message, owed),
            Self::Call { node, at, call } => ending::keep(sql, call, node, *at, owed),
            Self::Access(read) => access_log::add(sql, read),
            Self::RunOver(node) => ending::end_lost(sql, node, |_| true, owed).map(drop),
        }
    }
}
