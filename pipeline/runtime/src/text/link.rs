//! A typed reply, as the dialog sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_dialog::{Link, Lookup, Message, Source, ToolRun};
use antiphon_gateway::{Reply, Session, Stamps};
use antiphon_providers::{ChatRequest, Job, LlmEvent, Urgency, Usage};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{TextError, TextRequest};
use crate::Agent;
use crate::gateway::stamp_lookup;
use crate::record::MessageTaker;

/// Tokens that wait for the dialog. When it is full, the model waits.
const TOKEN_QUEUE: usize = 64;

/// What has happened in the reply.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) source: Option<Source>,
    pub(super) is_cut: bool,
    pub(super) usage: Usage,
    pub(super) tools: Vec<String>,
    pub(super) error: Option<TextError>,
    /// The lane that answered each request.
    authors: Vec<usize>,
    is_writing: bool,
    /// What goes before the next words.
    gap: &'static str,
    has_spoken: bool,
    relay: Option<AbortOnDropHandle<()>>,
}

pub(super) struct TextLink<'a> {
    agent: &'a Agent,
    pub(super) session: Session,
    pub(super) stamps: Stamps,
    pub(super) notes: Arc<Mutex<Notes>>,
    /// The LLM's lanes, in the order that their breakers give. The breakers are not told how they did, so that a
    /// client's odd request cannot move live calls to a standby.
    lanes: Vec<usize>,
    request: TextRequest,
    words: mpsc::Sender<String>,
}

impl<'a> TextLink<'a> {
    pub(super) fn new(agent: &'a Agent, session: Session, request: TextRequest, words: mpsc::Sender<String>) -> Self {
        let lanes = agent.llm_lineup();
        Self { agent, stamps: session.stamps(), session, notes: Arc::default(), lanes, request, words }
    }

    /// Resolves when nobody wants the reply, and nothing would be left half done.
    pub(super) async fn abandoned(&self) {
        self.words.closed().await;
        if self.notes.lock().is_writing {
            std::future::pending().await
        }
    }

    async fn send(&self, text: &str, gap_after: &'static str) {
        let gap = {
            let mut notes = self.notes.lock();
            notes.has_spoken = true;
            std::mem::replace(&mut notes.gap, gap_after)
        };
        let _ = self.words.send(if gap.is_empty() { text.into() } else { format!("{gap}{}", text.trim_start()) }).await;
    }

    /// Asks one lane, and waits until it has begun to answer.
    async fn begin(
        &self,
        lane: usize,
        system: Option<String>,
        mut request: ChatRequest,
    ) -> Result<(LlmEvent, Reply), TextError> {
        // What one provider wants sent back with its tool calls, another may refuse.
        for (round, _) in
            request.rounds.iter_mut().zip(&self.notes.lock().authors).filter(|(_, author)| **author != lane)
        {
            round.calls.iter_mut().for_each(|(call, _)| call.echo = None);
        }
        let mut dispatch = self.session.admit(lane, system, request, &self.stamps).map_err(TextError::OverQuota)?;
        dispatch.fit();
        let job = Job::new(Urgency::Attempt, self.request.traceparent.clone());
        let beginning = async {
            let mut reply = dispatch.send(job, self.agent.responder.now()).await.map_err(failed)?;
            loop {
                match reply.next().await.ok_or_else(|| failed("the LLM's reply broke off"))? {
                    LlmEvent::RequestWritten(_) => {}
                    LlmEvent::Failed(error) => return Err(failed(error)),
                    first => return Ok((first, reply)),
                }
            }
        };
        tokio::time::timeout(self.agent.file.llm.timeout, beginning).await.unwrap_or_else(|_| Err(timed_out()))
    }
}

fn failed(cause: impl ToString) -> TextError {
    let cause = cause.to_string();
    tracing::warn!("{cause}");
    TextError::Failed(cause)
}

fn timed_out() -> TextError {
    failed("the LLM was silent for the whole of `llm.timeout`")
}

#[async_trait::async_trait]
impl Link for TextLink<'_> {
    fn source(&self, source: Source) {
        self.notes.lock().source = Some(source);
    }

    async fn say(&self, sentences: &str) {
        if self.notes.lock().has_spoken {
            self.notes.lock().gap = " ";
        }
        self.send(sentences, " ").await;
    }

    async fn write(&self, token: &str) {
        self.send(token, "").await;
    }

    async fn ask(&self, system: Option<String>, mut request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        let (relayed, events) = mpsc::channel(TOKEN_QUEUE);
        request.messages.splice(0..0, self.request.messages.iter().cloned());
        request.max_tokens = self.request.max_tokens.unwrap_or(request.max_tokens);
        for &lane in self.lanes.iter().take_while(|_| !self.words.is_closed()) {
            match self.begin(lane, system.clone(), request.clone()).await {
                Ok((first, reply)) => {
                    self.notes.lock().error = None;
                    self.notes.lock().authors.push(lane);
                    let relay = relay(first, reply, relayed, self.notes.clone(), self.agent.file.llm.timeout);
                    self.notes.lock().relay = Some(AbortOnDropHandle::new(tokio::spawn(relay)));
                    break;
                }
                Err(error) => self.notes.lock().error = Some(error),
            }
        }
        events
    }

    fn llm_is_embedded(&self) -> bool {
        self.lanes.first().and_then(|&lane| self.agent.llm.get(lane)).is_none_or(|llm| llm.info().embedded)
    }

    fn looked_up(&self, lookup: Lookup, began: Instant) {
        stamp_lookup(&self.stamps, lookup, began);
    }

    async fn hurried(&self) {
        std::future::pending().await
    }

    async fn settle(&self) {
        self.notes.lock().is_writing = true;
    }

    async fn working(&self, _: Duration) {}

    async fn ran(&self, run: ToolRun) {
        self.notes.lock().tools.push(run.name);
    }

    async fn keep_message(&self, message: Message) -> bool {
        let taker =
            MessageTaker { sink: self.request.messages_to.clone(), from: self.request.from.clone(), call: None };
        taker.take(self.agent, message).await
    }

    fn traceparent(&self) -> Option<String> {
        self.request.traceparent.clone()
    }
}

async fn relay(
    first: LlmEvent,
    mut reply: Reply,
    dialog: mpsc::Sender<LlmEvent>,
    notes: Arc<Mutex<Notes>>,
    patience: Duration,
) {
    let mut next = Some(first);
    while let Some(event) = next {
        match &event {
            LlmEvent::Finished { reason, usage } => {
                let (mut notes, usage) = (notes.lock(), usage.unwrap_or_default());
                notes.is_cut = reason == "length";
                notes.usage.input_tokens = notes.usage.input_tokens.saturating_add(usage.input_tokens);
                notes.usage.cached_tokens = notes.usage.cached_tokens.saturating_add(usage.cached_tokens);
                notes.usage.output_tokens = notes.usage.output_tokens.saturating_add(usage.output_tokens);
            }
            LlmEvent::Failed(error) => notes.lock().error = Some(failed(error)),
            _ => {}
        }
        if dialog.send(event).await.is_err() {
            return;
        }
        next = tokio::time::timeout(patience, reply.next()).await.unwrap_or_else(|_| {
            notes.lock().error = Some(timed_out());
            None
        });
    }
}
