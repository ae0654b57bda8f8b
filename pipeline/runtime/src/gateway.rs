//! Joins the gateway to an agent: its tenant's quota, the dialog's stamps, and the redaction of records.

use std::sync::Arc;
use std::time::Instant;

use antiphon_dialog::Lookup;
use antiphon_gateway::{GatewayStage, Quota, Redactor, Stamps};
use antiphon_providers::{Message, Role};

use crate::{Agent, CallRecord};

/// What is stored for words that could not be redacted.
const WITHHELD: &str = "[WITHHELD]";
/// Fewer keys are a choice from a menu.
const FEWEST_SECRET_KEYS: usize = 3;

pub(crate) fn stamp_lookup(stamps: &Stamps, lookup: Lookup, began: Instant) {
    match lookup {
        Lookup::Route => stamps.end(GatewayStage::Router, began, None),
        Lookup::Cache { hit } => stamps.end(GatewayStage::Cache, began, Some(if hit { "hit" } else { "miss" })),
    }
}

impl Agent {
    /// Draws on a quota that its tenant's other agents share.
    pub fn share_quota(&mut self, quota: Arc<Quota>) {
        self.gateway.share_quota(quota);
    }

    /// What one call's record goes through before it is stored, if the agent's file asks for that.
    pub fn record_redactor(self: &Arc<Self>) -> Option<RecordRedactor> {
        let redactor = self.gateway.redactor().filter(|_| self.file.gateway.redaction.transcripts)?;
        Some(RecordRedactor { agent: self.clone(), redactor: Arc::new(redactor) })
    }
}

/// Takes names and numbers out of one call's transcript.
#[derive(Clone)]
pub struct RecordRedactor {
    agent: Arc<Agent>,
    redactor: Arc<Redactor>,
}

impl RecordRedactor {
    /// If the model of names fails, no words are kept.
    pub async fn redact(self, mut record: CallRecord) -> CallRecord {
        let texts =
            record.turns.iter().flat_map(|turn| [(Role::User, &turn.caller_text), (Role::Assistant, &turn.agent_text)]);
        let messages = texts.map(|(role, text)| Message::new(role, text)).collect();
        let redacted = self.redactor.redact(messages, self.agent.responder.now()).await;
        let redacted = redacted.inspect_err(|error| tracing::warn!("a transcript is withheld from the store: {error}"));
        let mut redacted = redacted.unwrap_or_default().into_iter();
        for turn in &mut record.turns {
            for text in [&mut turn.caller_text, &mut turn.agent_text] {
                *text = redacted.next().map_or_else(|| WITHHELD.into(), |message| message.text);
            }
            if turn.keys.len() >= FEWEST_SECRET_KEYS {
                turn.keys = "[KEYS]".into();
            }
        }
        record
    }
}
