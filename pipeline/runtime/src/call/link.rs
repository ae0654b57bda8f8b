//! One lane of one attempt, as the dialog sees it.

use std::sync::Arc;
use std::time::Duration;

use antiphon_core::{AttemptId, Event, Source, TurnId, WriterEvent};
use antiphon_dialog::{self as dialog, Link, ToolRun};
use antiphon_providers::{ChatRequest, Job, LlmEvent, LlmSession, Message};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Delivery, request};
use crate::Agent;
use crate::clock::Clock;

/// Tokens that wait for the dialog. When it is full, the model waits.
const TOKEN_QUEUE: usize = 64;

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
    /// `None` when the agent has no language model.
    pub(super) session: Option<Arc<dyn LlmSession>>,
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
    async fn optional_steps(&self, request: &mut ChatRequest) {
        if !self.injected_delay.is_zero() {
            tokio::time::sleep(self.injected_delay).await;
        }
        request::compact(&mut request.messages);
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

    async fn say(&self, sentences: &str) {
        self.report(WriterEvent::Sentences(sentences.to_owned())).await;
    }

    async fn write(&self, token: &str) {
        self.report(WriterEvent::Text(token.to_owned())).await;
    }

    async fn ask(&self, system: Option<String>, mut request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        let (relayed, events) = mpsc::channel(TOKEN_QUEUE);
        // A lane that outlives its attempt does so only to finish a write.
        let Some(session) = self.session.as_ref().filter(|_| !self.cues.dropped.is_cancelled()) else { return events };
        let system = self.agent.file.prompt.iter().cloned().chain(system).reduce(|a, b| format!("{a}\n\n{b}"));
        let earlier = request::system(system).into_iter().chain(self.history.iter().cloned());
        request.messages.splice(0..0, earlier);
        if request.max_tokens == 0 {
            request.max_tokens = self.agent.file.max_tokens;
        }
        tokio::select! {
            biased;
            () = self.optional_steps(&mut request) => {}
            () = self.cues.hurry.cancelled() => {}
        }
        let reply = session.reply(request, self.job.clone());
        self.report(WriterEvent::Prepared).await;
        let (relay, dropped) = (relay(reply, relayed, self.reporter.clone(), self.clock), self.cues.dropped.clone());
        *self.relay.lock() = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            dropped.run_until_cancelled(relay).await;
        })));
        events
    }

    fn llm_is_embedded(&self) -> bool {
        self.agent.llm.get(self.reporter.lane).is_none_or(|llm| llm.info().embedded)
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

    fn traceparent(&self) -> Option<String> {
        self.job.traceparent.clone()
    }
}

/// Passes a model's reply on, and tells the call what the dialog has no use for.
async fn relay(mut reply: mpsc::Receiver<LlmEvent>, dialog: mpsc::Sender<LlmEvent>, reporter: Reporter, clock: Clock) {
    while let Some(event) = reply.recv().await {
        match &event {
            LlmEvent::RequestWritten(at) => reporter.report(WriterEvent::RequestWritten(clock.moment(*at))).await,
            LlmEvent::ToolCallBegun => reporter.report(WriterEvent::Working(Duration::ZERO)).await,
            LlmEvent::Finished { reason, usage } => {
                let written = Delivery::Written { attempt: reporter.attempt, reason: reason.clone(), usage: *usage };
                let _ = reporter.deliver.send(written).await;
            }
            LlmEvent::Failed(error) => tracing::warn!("{error}"),
            LlmEvent::Text(_) | LlmEvent::ToolCall(_) => {}
        }
        if dialog.send(event).await.is_err() {
            return;
        }
    }
}
