//! The call's requests to language models.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antiphon_core::{AttemptId, Event, Said, WriterEvent};
use antiphon_providers::{ChatRequest, Job, LlmEvent, LlmSession, Urgency};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Delivery, request};
use crate::Agent;
use crate::clock::Clock;

/// One attempt's requests, by lane. Dropping one cancels it.
struct Requests {
    job: Job,
    skip_optional: CancellationToken,
    lanes: HashMap<usize, AbortOnDropHandle<()>>,
}

pub(super) struct Writers {
    agent: Arc<Agent>,
    sessions: Vec<Arc<dyn LlmSession>>,
    attempts: HashMap<AttemptId, Requests>,
    injected_delay: Duration,
    clock: Clock,
    deliver: mpsc::Sender<Delivery>,
}

impl Writers {
    pub(super) fn new(
        agent: Arc<Agent>,
        injected_delay: Duration,
        clock: Clock,
        deliver: mpsc::Sender<Delivery>,
    ) -> Self {
        let sessions = agent.llm.iter().map(|llm| Arc::from(llm.session())).collect();
        let writers = Self { agent, sessions, attempts: HashMap::new(), injected_delay, clock, deliver };
        writers.read_ahead(Vec::new());
        writers
    }

    pub(super) fn read_ahead(&self, conversation: Vec<Said>) {
        let mut messages = request::messages(self.agent.file.prompt.as_deref(), conversation);
        request::compact(&mut messages);
        self.sessions.iter().take(1).for_each(|primary| primary.read_ahead(messages.clone()));
    }

    pub(super) fn ask(
        &mut self,
        attempt: AttemptId,
        lane: usize,
        conversation: Vec<Said>,
        traceparent: Option<String>,
    ) {
        let requests = self.attempts.entry(attempt).or_insert_with(|| Requests {
            job: Job::new(Urgency::Attempt, traceparent),
            skip_optional: CancellationToken::new(),
            lanes: HashMap::new(),
        });
        let (session, job, skip) = (self.sessions[lane].clone(), requests.job.clone(), requests.skip_optional.clone());
        let messages = request::messages(self.agent.file.prompt.as_deref(), conversation);
        let mut request = ChatRequest { messages, max_tokens: self.agent.file.max_tokens, ..ChatRequest::default() };
        let (deliver, clock, delay) = (self.deliver.clone(), self.clock, self.injected_delay);
        let task = tokio::spawn(async move {
            let report = async |event| _ = deliver.send(Delivery::Engine(Event::Writer(attempt, lane, event))).await;
            tokio::select! {
                biased;
                () = optional_steps(&mut request, delay) => {}
                () = skip.cancelled() => {}
            }
            let mut events = session.reply(request, job);
            report(WriterEvent::Prepared).await;
            while let Some(event) = events.recv().await {
                match event {
                    LlmEvent::RequestWritten(at) => report(WriterEvent::RequestWritten(clock.moment(at))).await,
                    LlmEvent::Text(token) => report(WriterEvent::Text(token)).await,
                    LlmEvent::ToolCallBegun | LlmEvent::ToolCall(_) => {}
                    LlmEvent::Finished { reason, usage } => {
                        let _ = deliver.send(Delivery::Written { attempt, reason, usage }).await;
                        return report(WriterEvent::Finished).await;
                    }
                    LlmEvent::Failed(error) => {
                        tracing::warn!("{error}");
                        break;
                    }
                }
            }
            report(WriterEvent::Failed).await;
        });
        requests.lanes.insert(lane, AbortOnDropHandle::new(task));
    }

    /// The attempt's urgency and trace context, which its speech shares.
    pub(super) fn job(&self, attempt: AttemptId) -> Job {
        self.attempts.get(&attempt).map_or_else(|| Job::new(Urgency::Attempt, None), |requests| requests.job.clone())
    }

    pub(super) fn commit(&self, attempt: AttemptId) {
        self.job(attempt).raise(Urgency::Committed);
    }

    pub(super) fn skip_optional(&self, attempt: AttemptId) {
        self.attempts.get(&attempt).into_iter().for_each(|requests| requests.skip_optional.cancel());
    }

    pub(super) fn stop(&mut self, attempt: AttemptId, lane: usize) {
        self.attempts.get_mut(&attempt).and_then(|requests| requests.lanes.remove(&lane));
    }

    pub(super) fn drop_attempt(&mut self, attempt: AttemptId) {
        self.attempts.remove(&attempt);
    }
}

/// What a request is better for, but can go without when the `dispatch` ceiling comes.
async fn optional_steps(request: &mut ChatRequest, injected_delay: Duration) {
    if !injected_delay.is_zero() {
        tokio::time::sleep(injected_delay).await;
    }
    request::compact(&mut request.messages);
}
