//! Joins the gateway to an agent: its tenant's quota, the dialog's stamps, and the redaction of records.

use std::sync::Arc;
use std::time::Instant;

use antiphon_dialog::Lookup;
use antiphon_gateway::{GatewayStage, Quota, Redactor, Stamps};

use crate::{Agent, CallRecord};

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

/// Takes names and numbers out of one call's record.
#[derive(Clone)]
pub struct RecordRedactor {
    agent: Arc<Agent>,
    redactor: Arc<Redactor>,
}

impl RecordRedactor {
    /// If the model of names fails, no words are kept.
    pub async fn redact(self, mut record: CallRecord) -> CallRecord {
        record.redact(&self.redactor, self.agent.responder.now()).await;
        record
    }
}
