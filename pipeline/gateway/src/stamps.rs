//! When each stage of the gateway ran for one reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_providers::{ChatRequest, ProviderInfo};
use parking_lot::Mutex;

/// A stage of the gateway, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GatewayStage {
    /// Finding a rule, flow or stored answer by meaning, and choosing between the small and the large model.
    Router,
    /// Looking among the answers that were learned.
    Cache,
    /// The tenant's quota.
    Admission,
    /// Estimating the prompt's tokens.
    Tokens,
    /// Fitting the history to its budget.
    Compaction,
    /// Replacing names and numbers.
    Redaction,
    /// Until the request is written to a connection.
    Connect,
    /// From then to the first token.
    FirstToken,
    /// The work after the last token.
    AfterStream,
}

impl GatewayStage {
    /// Its name in records, spans and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Router => "gateway.router",
            Self::Cache => "gateway.cache",
            Self::Admission => "gateway.admission",
            Self::Tokens => "gateway.tokens",
            Self::Compaction => "gateway.compaction",
            Self::Redaction => "gateway.redaction",
            Self::Connect => "gateway.connect",
            Self::FirstToken => "gateway.first_token",
            Self::AfterStream => "gateway.after_stream",
        }
    }
}

/// One stage's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The stage.
    pub stage: GatewayStage,
    /// When it began.
    pub began: Instant,
    /// How long it took.
    pub took: Duration,
    /// How long it should take at most.
    pub ceiling: Duration,
    /// What came of it: `hit`, `miss`, `small`, `large`, `refused`, `compacted` or `failed`.
    pub note: Option<&'static str>,
}

/// The stamps of one reply's first request. Clones share them.
#[derive(Clone, Debug)]
pub struct Stamps(Arc<Mutex<Slots>>);

#[derive(Debug, Default)]
struct Slots {
    stamps: [Option<Stamp>; GatewayStage::AfterStream as usize + 1],
    connect_ceiling: Duration,
    first_token_ceiling: Duration,
    prompt_tokens: Option<u32>,
    small_model: Option<ProviderInfo>,
    small_gave_way: bool,
    withheld: bool,
    requests: Vec<ChatRequest>,
}

impl Stamps {
    pub(crate) fn new(connect_ceiling: Duration, first_token_ceiling: Duration) -> Self {
        Self(Arc::new(Mutex::new(Slots { connect_ceiling, first_token_ceiling, ..Slots::default() })))
    }

    /// The stages that have run.
    pub fn all(&self) -> Vec<Stamp> {
        self.0.lock().stamps.iter().flatten().copied().collect()
    }

    /// The estimate of the whole prompt.
    pub fn prompt_tokens(&self) -> Option<u32> {
        self.0.lock().prompt_tokens
    }

    /// The small model, if it took the primary's place.
    pub fn small_model(&self) -> Option<ProviderInfo> {
        self.0.lock().small_model.clone()
    }

    /// The quota or redaction stopped a request, so its failure is not the provider's.
    pub fn withheld(&self) -> bool {
        self.0.lock().withheld
    }

    /// Every request of the reply as it was sent, if the agent's file asks for them to be recorded.
    pub fn requests(&self) -> Vec<ChatRequest> {
        self.0.lock().requests.clone()
    }

    pub(crate) fn note_request(&self, request: ChatRequest) {
        self.0.lock().requests.push(request);
    }

    /// Notes that a stage has just ended.
    pub fn end(&self, stage: GatewayStage, began: Instant, note: Option<&'static str>) {
        self.put(stage, began, began.elapsed(), note);
    }

    /// A stamp is set once, but the router works in several parts, which add up.
    pub(crate) fn put(&self, stage: GatewayStage, began: Instant, took: Duration, note: Option<&'static str>) {
        let mut slots = self.0.lock();
        let ceiling = match stage {
            GatewayStage::Router => Duration::from_millis(5),
            GatewayStage::Cache => Duration::from_micros(100),
            GatewayStage::Admission | GatewayStage::Tokens => Duration::from_micros(500),
            GatewayStage::Compaction => Duration::from_millis(1),
            GatewayStage::Redaction => Duration::from_millis(50),
            GatewayStage::Connect => slots.connect_ceiling,
            GatewayStage::FirstToken => slots.first_token_ceiling,
            GatewayStage::AfterStream => Duration::from_micros(200),
        };
        match &mut slots.stamps[stage as usize] {
            Some(stamp) if stage == GatewayStage::Router => {
                (stamp.took, stamp.note) = (stamp.took + took, note.or(stamp.note));
            }
            Some(_) => {}
            empty => *empty = Some(Stamp { stage, began, took, ceiling, note }),
        }
    }

    pub(crate) fn withhold(&self, stage: GatewayStage, began: Instant, note: &'static str) {
        self.end(stage, began, Some(note));
        let mut slots = self.0.lock();
        slots.withheld = true;
        slots.stamps[stage as usize].iter_mut().for_each(|stamp| stamp.note = Some(note));
    }

    pub(crate) fn note_prompt(&self, tokens: u32) {
        self.0.lock().prompt_tokens.get_or_insert(tokens);
    }

    /// The large model has taken over from the small one.
    pub(crate) fn note_giving_way(&self) {
        let mut slots = self.0.lock();
        (slots.small_model, slots.small_gave_way) = (None, true);
    }

    pub(crate) fn small_gave_way(&self) -> bool {
        self.0.lock().small_gave_way
    }

    pub(crate) fn note_small_model(&self, model: Option<ProviderInfo>) {
        self.0.lock().small_model = model;
    }
}
