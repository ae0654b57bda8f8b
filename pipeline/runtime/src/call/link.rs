//! One lane of one attempt, as the dialog sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_core::{AttemptId, Event, Source, TurnId, WriterEvent};
use antiphon_dialog::{self as dialog, Link, Lookup, ToolRun};
use antiphon_gateway::{Dispatch, Reply, Session, Stamps};
use antiphon_providers::{ChatRequest, Job, LlmEvent, Message};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Delivery;
use crate::Agent;
use crate::clock::Clock;
use crate::gateway::stamp_lookup;
use crate::record::MessageTaker;

/// Tokens that wait for the dialog. When it is full, the model waits.
const TOKEN_QUEUE: usize = 64;
/// A store that is locked gives up sooner.
const LONGEST_STORING: Duration = Duration::from_secs(10);

/// What the engine can tell a lane while it runs. Each happens once.
#[derive(Clone, Default)]
pub(super) struct Cues {
    pub(super) hurry: CancellationToken,
    pub(super) may_write: CancellationToken,
    pub(super) dropped: CancellationToken,
}

/// Where a lane's news goes.
#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) turn: TurnId,
    pub(super) attempt: AttemptId,
    pub(super) lane: usize,
    pub(super) deliver: mpsc::Sender<Delivery>,
}

impl Reporter {
    pub(super) async fn report(&self, event: WriterEvent) {
        let _ = self.deliver.send(Delivery::Engine(Event::Writer(self.attempt, self.lane, event))).await;
    }
}

pub(super) struct AttemptLink {
    pub(super) agent: Arc<Agent>,
    pub(super) session: Arc<Session>,
    pub(super) stamps: Stamps,
    pub(super) messages: MessageTaker,
    pub(super) history: Vec<Message>,
    pub(super) job: Job,
    pub(super) cues: Cues,
    pub(super) reporter: Reporter,
    pub(super) clock: Clock,
    pub(super) injected_delay: Duration,
    /// The source that was named, until the engine has been told.
    pub(super) source: Mutex<Option<Source>>,
    pub(super) relay: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl AttemptLink {
    pub(super) async fn report(&self, event: WriterEvent) {
        let source = self.source.lock().take();
        if let Some(source) = source {
            self.reporter.report(WriterEvent::Source(source)).await;
        }
        self.reporter.report(event).await;
    }

    /// What a request is better for, but can go without when the `dispatch` ceiling comes.
    async fn optional_steps(&self, dispatch: &mut Dispatch<'_>) {
        if !self.injected_delay.is_zero() {
            tokio::time::sleep(self.injected_delay).await;
        }
        dispatch.fit();
    }
}

#[async_trait::async_trait]
impl Link for AttemptLink {
    fn source(&self, source: dialog::Source) {
        *self.source.lock() = Some(match source {
            dialog::Source::Rule => Source::Rule,
            dialog::Source::Flow => Source::Flow,
            dialog::Source::Cache => Source::Cache,
            dialog::Source::Llm => Source::Llm,
            dialog::Source::Fallback => Source::Fallback,
        });
    }

    async fn speak_with(&self, diction: &antiphon_core::speech::Diction) {
        self.reporter.report(WriterEvent::Diction(diction.clone())).await;
    }

    async fn say(&self, sentences: &str) {
        self.report(WriterEvent::Sentences(sentences.to_owned())).await;
    }

    async fn write(&self, token: &str) {
        self.report(WriterEvent::Text(token.to_owned())).await;
    }

    async fn ask(&self, system: Option<String>, mut request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        let (relayed, events) = mpsc::channel(TOKEN_QUEUE);
        // A lane that outlives its attempt does so only to finish a write.
        if self.cues.dropped.is_cancelled() {
            return events;
        }
        request.messages.splice(0..0, self.history.iter().cloned());
        let Ok(mut dispatch) = self.session.admit(self.reporter.lane, system, request, &self.stamps) else {
            return events;
        };
        tokio::select! {
            biased;
            () = self.optional_steps(&mut dispatch) => {}
            () = self.cues.hurry.cancelled() => {}
        }
        // Redaction is never skipped, so the engine has nothing left to hurry.
        self.report(WriterEvent::Prepared).await;
        let sent = dispatch.send(self.job.clone(), self.agent.responder.now()).await;
        let Ok(reply) = sent.inspect_err(|error| tracing::warn!("{error}")) else { return events };
        let (relay, dropped) = (relay(reply, relayed, self.reporter.clone(), self.clock), self.cues.dropped.clone());
        *self.relay.lock() = Some(AbortOnDropHandle::new(antiphon_providers::spawn_in_call(async move {
            dropped.run_until_cancelled(relay).await;
        })));
        events
    }

    fn llm_is_embedded(&self) -> bool {
        self.agent.llm.get(self.reporter.lane).is_none_or(|llm| llm.info().embedded)
    }

    fn looked_up(&self, lookup: Lookup, began: Instant) {
        stamp_lookup(&self.stamps, lookup, began);
    }

    async fn hurried(&self) {
        self.cues.hurry.cancelled().await;
    }

    async fn settle(&self) {
        if !self.cues.may_write.is_cancelled() {
            self.report(WriterEvent::WantsToWrite).await;
            self.cues.may_write.cancelled().await;
        }
    }

    async fn working(&self, at_most: Duration) {
        self.report(WriterEvent::Working(at_most)).await;
    }

    async fn ran(&self, run: ToolRun) {
        let Reporter { turn, attempt, ref deliver, .. } = self.reporter;
        let _ = deliver.send(Delivery::Ran { turn, attempt, run }).await;
    }

    async fn keep_message(&self, message: dialog::Message) -> bool {
        self.working(LONGEST_STORING).await;
        self.messages.take(&self.agent, message).await
    }

    fn traceparent(&self) -> Option<String> {
        self.job.traceparent.clone()
    }
}

/// Passes a model's reply on, and tells the call what the dialog has no use for.
async fn relay(mut reply: Reply, dialog: mpsc::Sender<LlmEvent>, reporter: Reporter, clock: Clock) {
    while let Some(event) = reply.next().await {
        match &event {
            LlmEvent::RequestWritten(at) => reporter.report(WriterEvent::RequestWritten(clock.moment(*at))).await,
            LlmEvent::ToolCallBegun => reporter.report(WriterEvent::Working(Duration::ZERO)).await,
            LlmEvent::Finished { reason, usage } => {
                let Reporter { attempt, lane, .. } = reporter;
                let written = Delivery::Written { attempt, lane, reason: reason.clone(), usage: *usage };
                let _ = reporter.deliver.send(written).await;
            }
            LlmEvent::Timing(timing) => {
                let _ = reporter.deliver.send(Delivery::Timed { attempt: reporter.attempt, timing: *timing }).await;
            }
            LlmEvent::Failed(error) => tracing::warn!("{error}"),
            LlmEvent::Text(_) | LlmEvent::ToolCall(_) => {}
        }
        if dialog.send(event).await.is_err() {
            return;
        }
    }
}
