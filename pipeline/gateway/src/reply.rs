//! A model's reply on its way back: timed, charged for, and with what was redacted put back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use antiphon_providers::{ChatRequest, FailureKind, Job, LlmEvent, LlmSession, ProviderError, Usage};
use tokio::sync::mpsc;

use crate::small::Small;
use crate::{GatewayStage, NAME, Quota, Redactor, Stamps};

/// How to ask the large model, if the small one fails or has not begun when it is `due`.
pub(crate) struct Fallback {
    pub small: Arc<Small>,
    pub large: Arc<dyn LlmSession>,
    pub request: ChatRequest,
    pub job: Job,
    pub due: Instant,
}

/// A model's reply. Dropping it cancels the request.
pub struct Reply {
    events: mpsc::Receiver<LlmEvent>,
    /// At most the text that was held back, and the event that let it go.
    ready: VecDeque<LlmEvent>,
    stamps: Stamps,
    asked: Instant,
    written: Option<Instant>,
    tokens: u32,
    fallback: Option<Fallback>,
    redactor: Option<Arc<Redactor>>,
    /// Text that may be the start of a placeholder.
    held: String,
    /// With what has been taken from it.
    quota: Option<(Arc<Quota>, u32)>,
}

impl Reply {
    pub(crate) fn new(
        events: mpsc::Receiver<LlmEvent>,
        asked: Instant,
        stamps: Stamps,
        fallback: Option<Fallback>,
        redactor: Option<Arc<Redactor>>,
    ) -> Self {
        let (ready, held) = (VecDeque::new(), String::new());
        Self { events, ready, stamps, asked, written: None, tokens: 0, fallback, redactor, held, quota: None }
    }

    /// Takes the estimate at once, since a request that is cancelled never says what it cost.
    pub(crate) fn charging(mut self, quota: Option<Arc<Quota>>, estimate: u32) -> Self {
        quota.iter().for_each(|quota| quota.charge(estimate.into(), self.asked));
        self.quota = quota.map(|quota| (quota, estimate));
        self
    }

    /// The next event, as from [`LlmSession::reply`].
    pub async fn next(&mut self) -> Option<LlmEvent> {
        while self.ready.is_empty() {
            let event = self.receive().await?;
            self.take(event);
        }
        self.ready.pop_front()
    }

    async fn receive(&mut self) -> Option<LlmEvent> {
        if let Some(Fallback { due, .. }) = self.fallback {
            match tokio::time::timeout_at(due.into(), self.events.recv()).await {
                Ok(Some(LlmEvent::Failed(error))) => tracing::warn!("{error}; the large LLM stands in for the small"),
                Ok(Some(LlmEvent::Finished { .. }) | None) | Err(_) => {
                    tracing::warn!("the small LLM gave no answer; the large LLM stands in");
                }
                Ok(event) => return event,
            }
            let Fallback { small, large, request, job, .. } = self.fallback.take()?;
            small.rest();
            self.stamps.note_giving_way();
            self.events = large.reply(request, job);
        }
        self.events.recv().await
    }

    fn take(&mut self, mut event: LlmEvent) {
        match &mut event {
            LlmEvent::RequestWritten(at) => {
                self.written.get_or_insert(*at);
                self.stamps.put(GatewayStage::Connect, self.asked, at.saturating_duration_since(self.asked), None);
            }
            LlmEvent::Text(token) => {
                self.count_token();
                if self.redactor.is_some() {
                    self.held.push_str(token);
                    return self.release(false);
                }
            }
            LlmEvent::ToolCallBegun => {
                self.count_token();
                self.release(true);
            }
            LlmEvent::ToolCall(call) => {
                self.fallback = None;
                if self.redactor.as_ref().is_some_and(|redactor| !redactor.restore_arguments(&mut call.arguments)) {
                    let cause = "the LLM gave a tool a placeholder that stands for nothing";
                    event = LlmEvent::Failed(ProviderError::new(NAME, FailureKind::Garbled, cause));
                    self.events = mpsc::channel(1).1;
                }
            }
            LlmEvent::Finished { usage, .. } => {
                let began = Instant::now();
                self.release(true);
                self.settle(*usage, began);
                self.stamps.end(GatewayStage::AfterStream, began, None);
            }
            _ => {}
        }
        self.ready.push_back(event);
    }

    fn count_token(&mut self) {
        if self.tokens == 0 {
            self.stamps.end(GatewayStage::FirstToken, self.written.unwrap_or(self.asked), None);
            self.fallback = None;
        }
        self.tokens += 1;
    }

    fn release(&mut self, is_whole: bool) {
        let text = self.redactor.as_ref().map(|redactor| redactor.restore_speech(&mut self.held, is_whole));
        self.ready.extend(text.filter(|text| !text.is_empty()).map(LlmEvent::Text));
    }

    fn settle(&mut self, usage: Option<Usage>, now: Instant) {
        if let Some((quota, estimate)) = self.quota.take() {
            let (read, wrote) =
                usage.map_or((estimate, self.tokens), |usage| (usage.input_tokens, usage.output_tokens));
            quota.charge(i64::from(read) + i64::from(wrote) - i64::from(estimate), now);
        }
    }
}
