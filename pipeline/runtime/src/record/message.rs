//! A message for staff, and its way from a call to the store.

use std::sync::Arc;
use std::time::SystemTime;

use antiphon_dialog::Message;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CallRecord, timestamp};
use crate::Agent;

/// A message for staff.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct MessageRecord {
    /// A UUID.
    pub id: String,
    /// Who owns the agent.
    pub tenant: String,
    /// The agent's name.
    pub agent: String,
    /// The call that left it. Empty for a conversation through `/v1/chat/completions`.
    pub call_id: String,
    /// When it was taken.
    pub taken_at: jiff::Timestamp,
    /// `caller`, or `unknown_write` for a change that may or may not have been made.
    pub kind: String,
    /// The other party's number, as the network gave it.
    pub from: String,
    /// The number to call back. It may be empty.
    pub call_back: String,
    /// That number was read back to the caller, who agreed.
    pub confirmed: bool,
    /// Who it is from or about.
    pub name: Option<String>,
    /// What it says.
    pub text: String,
    /// It should not wait.
    pub urgent: bool,
    /// When it was marked done.
    pub done_at: Option<jiff::Timestamp>,
}

/// Where messages are kept.
pub trait MessageSink: Send + Sync {
    /// Resolves once the message would survive a crash. Only then is the caller told that it was taken.
    fn keep(&self, message: MessageRecord) -> BoxFuture<'static, Result<(), String>>;
}

/// Takes one conversation's messages.
#[derive(Clone, Default)]
pub(crate) struct MessageTaker {
    pub(crate) sink: Option<Arc<dyn MessageSink>>,
    pub(crate) from: String,
    pub(crate) call: Option<Arc<Mutex<CallRecord>>>,
}

impl MessageTaker {
    /// Whether the message is safe.
    pub(crate) async fn take(&self, agent: &Agent, message: Message) -> bool {
        let Some(sink) = &self.sink else { return false };
        let id = uuid::Uuid::now_v7().to_string();
        let record = MessageRecord {
            id: id.clone(),
            tenant: agent.file.tenant.clone(),
            agent: agent.file.name.clone(),
            call_id: self.call.as_ref().map(|call| call.lock().id.clone()).unwrap_or_default(),
            taken_at: timestamp(SystemTime::now()),
            kind: message.kind.to_owned(),
            from: self.from.clone(),
            call_back: message.call_back.unwrap_or_default(),
            confirmed: message.confirmed,
            name: message.name,
            text: message.text,
            urgent: message.urgent,
            done_at: None,
        };
        let kept = sink.keep(record).await.inspect_err(|error| tracing::warn!("a message was not taken: {error}"));
        if let (Ok(()), Some(call)) = (&kept, &self.call) {
            call.lock().messages.push(id);
        }
        kept.is_ok()
    }
}
