//! Chat with a small model of the Llama architecture, such as SmolLM2.

mod chat;
mod generate;
mod network;
mod perplexity;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_providers::{
    ChatRequest, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError, ProviderInfo, Role, Urgency,
};
pub use generate::Generator;
use generate::{DRAFT, Memory};
pub use network::Config;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::scheduler::{Priority, Running, Scheduler, Stage, unless};

/// The longest reply, whatever the request allows.
const REPLY_TOKENS: usize = 1_024;

/// A chat model.
#[derive(Clone)]
pub struct Llama {
    info: ProviderInfo,
    model: Arc<Generator>,
    scheduler: Scheduler,
}

struct Session {
    llama: Llama,
    memory: Arc<tokio::sync::Mutex<Memory>>,
    reading_ahead: Mutex<Option<Running<()>>>,
}

impl Llama {
    /// Serves `model` on `scheduler`.
    pub fn new(name: &str, model: Arc<Generator>, scheduler: Scheduler) -> Self {
        Self { info: crate::info(name), model, scheduler }
    }

    /// Reads `messages` and drafts the reply's opening, when there is nothing else to do.
    fn rehearse(&self, memory: Arc<tokio::sync::Mutex<Memory>>, messages: Vec<Message>) -> Running<()> {
        let model = self.model.clone();
        self.scheduler.run(Priority::new(Stage::Llm, Urgency::Partial), async move {
            let is_asked = messages.last().is_some_and(|last| last.role == Role::User && !last.text.is_empty());
            if let Ok(prompt) = model.chat.prompt(&messages) {
                model.generate(&mut *memory.lock().await, &prompt, if is_asked { DRAFT } else { 1 }, |_| {}).await;
            }
        })
    }
}

#[async_trait::async_trait]
impl Provider for Llama {
    fn info(&self) -> &ProviderInfo {
        &self.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        self.rehearse(Arc::default(), vec![Message { role: Role::User, text: "Hello.".into() }]).await
    }
}

impl Llm for Llama {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(Session { llama: self.clone(), memory: Arc::default(), reading_ahead: Mutex::default() })
    }
}

/// How long after a reply's first token the one after `written` is needed: the first phrase at once, the second
/// while the first plays, and the rest somewhat faster than speech.
fn needed_after(written: u32) -> Duration {
    Duration::from_millis(30) * written.saturating_sub(10) + Duration::from_millis(120) * written.saturating_sub(32)
}

impl LlmSession for Session {
    fn reply(&self, request: ChatRequest, job: Job) -> mpsc::Receiver<LlmEvent> {
        self.reading_ahead.lock().take();
        let most = (request.max_tokens as usize).min(REPLY_TOKENS);
        // It holds a whole reply, so it is never full.
        let (events, receiver) = mpsc::channel(most + 2);
        let _ = events.try_send(LlmEvent::RequestWritten(Instant::now()));
        let (model, memory, priority) = (self.llama.model.clone(), self.memory.clone(), Priority::of(Stage::Llm, job));
        self.llama.scheduler.spawn(priority.clone(), async move {
            let (mut held, mut first, mut written) = (Vec::new(), None, 0);
            let emit = |token| {
                held.push(token);
                if let Some(text) = model.chat.take_text(&mut held) {
                    let _ = events.try_send(LlmEvent::Text(text));
                }
                written += 1;
                priority.relax_until(*first.get_or_insert_with(Instant::now) + needed_after(written));
            };
            let reply = async {
                let prompt = model.chat.prompt(&request.messages)?;
                let usage = model.generate(&mut *memory.lock().await, &prompt, most, emit).await;
                let reason = if usage.output_tokens as usize == most { "length" } else { "stop" };
                Ok(LlmEvent::Finished { reason: reason.into(), usage: Some(usage) })
            };
            if let Some(last) = unless(events.closed(), reply).await {
                let _ = events.try_send(last.unwrap_or_else(LlmEvent::Failed));
            }
        });
        receiver
    }

    fn read_ahead(&self, messages: Vec<Message>) {
        *self.reading_ahead.lock() = Some(self.llama.rehearse(self.memory.clone(), messages));
    }
}
