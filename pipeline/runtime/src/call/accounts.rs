//! Adds up what a call asks of each provider, and what of that came to nothing.

use std::sync::Arc;
use std::time::Duration;

use antiphon_core::{AttemptId, Loss, Outcome, Stage, Timing, Trial};
use antiphon_providers::{ProviderInfo, Usage};

use crate::health::table_of;
use crate::record::{ProviderRecord, Used, milliseconds};
use crate::{Agent, Stamps};

/// One lane's work on one attempt, until it is known whether the attempt played.
struct Bill {
    attempt: AttemptId,
    stage: Stage,
    lane: usize,
    /// An LLM's.
    stamps: Option<Stamps>,
    /// What the provider has reported, or the characters that it was sent.
    used: Used,
    unreported_requests: u64,
    streamed_tokens: u64,
    /// It lost a race, or failed.
    stopped: bool,
}

impl Bill {
    fn small_model(&self) -> Option<ProviderInfo> {
        self.stamps.as_ref()?.small_model()
    }

    fn total(&self) -> Used {
        let sent = self.stamps.as_ref().filter(|stamps| !stamps.withheld());
        let estimated_tokens = self.unreported_requests * u64::from(sent.and_then(Stamps::prompt_tokens).unwrap_or(0));
        let output_tokens = self.used.output_tokens.max(self.streamed_tokens);
        Used { input_tokens: self.used.input_tokens + estimated_tokens, estimated_tokens, output_tokens, ..self.used }
    }
}

/// Whose account it is: a stage's lane, or the small model that answered in its place.
type Holder = (Stage, usize, bool);

pub(super) struct Accounts {
    agent: Arc<Agent>,
    accounts: Vec<(Holder, ProviderRecord)>,
    bills: Vec<Bill>,
    /// The recognisers that have failed since they last worked. One outage is one error, however often it is retried.
    failing: Vec<usize>,
}

impl Accounts {
    pub(super) fn new(agent: Arc<Agent>) -> Self {
        Self { agent, accounts: Vec::new(), bills: Vec::new(), failing: Vec::new() }
    }

    pub(super) fn records(&self) -> Vec<ProviderRecord> {
        self.accounts.iter().map(|(_, record)| record.clone()).collect()
    }

    /// The gateway's stamps for a lane of an attempt whose turn is not over.
    pub(super) fn stamps(&self, attempt: AttemptId, lane: usize) -> Option<&Stamps> {
        let bills = self.bills.iter().filter(|bill| (bill.attempt, bill.lane) == (attempt, lane));
        bills.filter_map(|bill| bill.stamps.as_ref()).next()
    }

    pub(super) fn on_audio(&mut self, lane: usize, length: Duration) {
        self.account(Stage::Stt, lane, None).into_iter().for_each(|it| it.used.audio_seconds += length.as_secs_f64());
    }

    pub(super) fn on_asked(&mut self, attempt: AttemptId, lane: usize, stamps: Stamps) {
        self.bill(attempt, Stage::Ttft, lane).stamps = Some(stamps);
    }

    pub(super) fn on_request(&mut self, attempt: AttemptId, lane: usize) {
        self.known(attempt, Stage::Ttft, lane).into_iter().for_each(|bill| bill.unreported_requests += 1);
    }

    pub(super) fn on_token(&mut self, attempt: AttemptId, lane: usize) {
        self.known(attempt, Stage::Ttft, lane).into_iter().for_each(|bill| bill.streamed_tokens += 1);
    }

    pub(super) fn on_usage(&mut self, attempt: AttemptId, lane: usize, usage: Usage) {
        let Some(bill) = self.known(attempt, Stage::Ttft, lane) else { return };
        bill.unreported_requests = bill.unreported_requests.saturating_sub(1);
        let [input_tokens, cached_tokens, output_tokens] =
            [usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(u64::from);
        bill.used += Used { input_tokens, cached_tokens, output_tokens, ..Used::default() };
    }

    pub(super) fn on_phrase(&mut self, attempt: AttemptId, lane: usize, text: &str) {
        self.bill(attempt, Stage::Tts, lane).used.characters += text.chars().count() as u64;
    }

    /// Openings that were voiced while a question was playing, in case they were needed.
    pub(super) fn on_rehearsed(&mut self, characters: u64) {
        let used = Used { characters, ..Used::default() };
        if let Some(account) = (characters > 0).then(|| self.account(Stage::Tts, 0, None)).flatten() {
            account.used += used;
            account.speculation += used;
        }
    }

    pub(super) fn on_trial(&mut self, Trial { stage, attempt, lane, outcome }: Trial) {
        match (stage, outcome) {
            (Stage::Stt, Outcome::Failed) if self.failing.contains(&lane) => return,
            (Stage::Stt, Outcome::Failed) => self.failing.push(lane),
            (Stage::Stt, Outcome::Whole) => self.failing.retain(|&other| other != lane),
            _ => {}
        }
        let mut small_model = None;
        if let Some(bill) = attempt.and_then(|attempt| self.known(attempt, stage, lane)) {
            bill.stopped |= matches!(outcome, Outcome::Outrun(_) | Outcome::Spare | Outcome::Failed);
            small_model = bill.small_model();
        }
        let Some(account) = self.account(stage, lane, small_model) else { return };
        match outcome {
            Outcome::FirstByte(took) => account.first_byte_ms.push(milliseconds(took)),
            Outcome::Outrun(waited) => account.outrun_ms.push(milliseconds(waited)),
            Outcome::Failed => account.errors += 1,
            Outcome::Spare | Outcome::Whole => {}
        }
    }

    /// Enters the bills of a turn that is over.
    pub(super) fn settle(&mut self, timing: &Timing) {
        let loss = |attempt| timing.lost.iter().find(|lost| lost.id == attempt).map(|lost| lost.loss);
        let played = |attempt| timing.winner.as_ref().is_some_and(|winner| winner.id == attempt);
        let over = |bill: &mut Bill| played(bill.attempt) || loss(bill.attempt).is_some();
        for bill in self.bills.extract_if(.., over).collect::<Vec<_>>() {
            self.enter(&bill, loss(bill.attempt));
        }
    }

    /// What is left belongs to turns that proved to be noise.
    pub(super) fn close(&mut self) {
        std::mem::take(&mut self.bills).iter().for_each(|bill| self.enter(bill, Some(Loss::CallEnded)));
    }

    fn enter(&mut self, bill: &Bill, loss: Option<Loss>) {
        let total = bill.total();
        if total == Used::default() {
            return;
        }
        let Some(account) = self.account(bill.stage, bill.lane, bill.small_model()) else { return };
        account.used += total;
        if bill.stopped || loss == Some(Loss::Failed) {
            account.failover += total;
        } else if loss.is_some() {
            account.speculation += total;
        }
    }

    fn known(&mut self, attempt: AttemptId, stage: Stage, lane: usize) -> Option<&mut Bill> {
        self.bills.iter_mut().rfind(|bill| (bill.attempt, bill.stage, bill.lane) == (attempt, stage, lane))
    }

    fn bill(&mut self, attempt: AttemptId, stage: Stage, lane: usize) -> &mut Bill {
        if self.known(attempt, stage, lane).is_none() {
            let (used, stamps) = (Used::default(), None);
            let bill =
                Bill { attempt, stage, lane, stamps, used, unreported_requests: 0, streamed_tokens: 0, stopped: false };
            self.bills.push(bill);
        }
        self.known(attempt, stage, lane).expect("it was just made")
    }

    /// `None` where the stage has no provider, as in a typed call.
    fn account(&mut self, stage: Stage, lane: usize, small_model: Option<ProviderInfo>) -> Option<&mut ProviderRecord> {
        let holder = (stage, lane, small_model.is_some());
        if !self.accounts.iter().any(|(known, _)| *known == holder) {
            let (file, post) = (&self.agent.file, self.agent.health().post(stage, lane)?);
            let info = small_model.as_ref().or(self.agent.provider(stage, lane))?;
            let small = file.gateway.small.as_ref().filter(|_| small_model.is_some());
            let record = ProviderRecord {
                stage: table_of(stage).to_owned(),
                provider: info.name.to_owned(),
                model: info.model.clone(),
                host: small.map_or_else(|| post.host.clone(), |small| small.choice.endpoint.host()),
                ceiling_ms: milliseconds(file.budget.ceiling(stage)),
                ..ProviderRecord::default()
            };
            self.accounts.push((holder, record));
        }
        self.accounts.iter_mut().find(|(known, _)| *known == holder).map(|(_, record)| record)
    }
}
