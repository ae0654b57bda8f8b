//! A request that has been admitted, on its way to a model.

use std::time::Instant;

use antiphon_providers::{ChatRequest, FailureKind, Job, Message, ProviderError, Role};
use jiff::civil::DateTime;

use crate::compaction::compact;
use crate::reply::{Fallback, Reply};
use crate::tokens::{self, Estimate};
use crate::{GatewayStage, NAME, Session, Stamps};

/// It is sent with every request of a call, so that the cached prefix does not change at the first name.
const ABOUT_PLACEHOLDERS: &str = "Private details appear as placeholders in square brackets: NAME, DOB (a date of \
    birth), PHONE, CARD or NUMBER, then an underscore and a number. Use a placeholder exactly as it is written, in your \
    replies and in tools' arguments, wherever you would use the detail. The caller hears the real one. Never make one up.";

/// A request that has been admitted.
pub struct Dispatch<'a> {
    session: &'a Session,
    lane: usize,
    system: Option<String>,
    request: ChatRequest,
    stamps: Stamps,
    estimate: u32,
}

impl<'a> Dispatch<'a> {
    pub(crate) fn new(
        session: &'a Session,
        lane: usize,
        system: Option<String>,
        mut request: ChatRequest,
        stamps: Stamps,
    ) -> Self {
        if request.max_tokens == 0 {
            request.max_tokens = session.gateway.file.max_tokens;
        }
        Self { session, lane, system, request, stamps, estimate: 0 }
    }

    /// The steps that a request is better for, but can go without: fitting it to its budget, and choosing its model.
    pub fn fit(&mut self) {
        let (gateway, began) = (&self.session.gateway, Instant::now());
        let fixed = gateway.file.prompt.iter().chain(&self.system).map(|text| tokens::text(text)).sum();
        let mut estimate = Estimate::of(&self.request, fixed);
        self.stamps.end(GatewayStage::Tokens, began, None);

        let began = Instant::now();
        let is_cut = compact(&mut self.request, &mut estimate, gateway.file.gateway.history_tokens);
        self.stamps.end(GatewayStage::Compaction, began, is_cut.then_some("compacted"));
        self.estimate = estimate.total();
        self.stamps.note_prompt(self.estimate);

        // The model that called a tool reads its result.
        if let Some(small) = gateway.small.as_ref().filter(|_| self.lane == 0 && self.request.rounds.is_empty()) {
            let began = Instant::now();
            let model = small.takes(&self.request).then(|| small.llm.info().clone());
            self.stamps.end(GatewayStage::Router, began, Some(if model.is_some() { "small" } else { "large" }));
            self.stamps.note_small_model(model);
        }
    }

    /// Redacts the request if it must be, and sends it. If redaction fails, nothing is sent.
    ///
    /// `now` is in the agent's zone, and tells a date of birth from an appointment.
    pub async fn send(self, job: Job, now: DateTime) -> Result<Reply, ProviderError> {
        let Self { session, lane, mut system, mut request, stamps, estimate } = self;
        let (gateway, large) = (&session.gateway, &session.lanes[lane]);
        let small = session.small.as_ref().zip(gateway.small.clone()).filter(|_| stamps.small_model().is_some());

        let mut redactor = None;
        if session.must_redact(large) || small.as_ref().is_some_and(|(to, _)| session.must_redact(to)) {
            let began = Instant::now();
            let redacted = match &session.redactor {
                Some(redactor) => redactor.redact_request(&mut system, &mut request, job.clone(), now).await,
                None => Err(ProviderError::new(NAME, FailureKind::Refused, "there is no model of names")),
            };
            if let Err(error) = redacted {
                stamps.withhold(GatewayStage::Redaction, began, "failed");
                let cause = format!("redaction failed, so the LLM was not asked: {}", error.cause);
                return Err(ProviderError::new(NAME, error.kind, cause));
            }
            stamps.end(GatewayStage::Redaction, began, None);
            redactor.clone_from(&session.redactor);
        }

        let given = request.messages.first().is_some_and(|first| first.role == Role::System);
        let given = given.then(|| request.messages.remove(0).text);
        let about = redactor.as_ref().map(|_| ABOUT_PLACEHOLDERS.to_owned());
        let parts = [gateway.file.prompt.clone(), about, given, system].into_iter().flatten();
        let system = parts.reduce(|a, b| format!("{a}\n\n{b}")).map(|text| Message::new(Role::System, text));
        request.messages.splice(0..0, system);

        if stamps.small_gave_way() {
            request = without_echoes(request);
        }
        if gateway.file.record_llm_requests {
            stamps.note_request(request.clone());
        }
        let fallback = small.as_ref().map(|(_, small)| Fallback {
            small: small.clone(),
            large: large.session.clone(),
            request: without_echoes(request.clone()),
            job: job.clone(),
            due: Instant::now() + gateway.file.llm.timeout / 4,
        });
        let (to, asked) = (small.map_or(large, |(to, _)| to), Instant::now());
        let events = to.session.reply(request, job);
        Ok(Reply::new(events, asked, stamps, fallback, redactor).charging(gateway.quota.clone(), estimate))
    }
}

/// What one provider wants sent back with its tool calls, another may refuse.
fn without_echoes(mut request: ChatRequest) -> ChatRequest {
    request.rounds.iter_mut().flat_map(|round| &mut round.calls).for_each(|(call, _)| call.echo = None);
    request
}
