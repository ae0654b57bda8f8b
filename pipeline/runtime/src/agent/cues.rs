//! For tests: an LLM that panics when a caller's words ask it to, in each place where a call's work runs.

use std::sync::Arc;

use antiphon_local::Models;
use antiphon_providers::{ChatRequest, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError, ProviderInfo};
use tokio::sync::mpsc;

use super::Agent;

struct Cued<T> {
    inner: T,
    models: Arc<Models>,
}

impl Agent {
    /// A call then panics when its caller says "panic in the call", "panic in a task" or "panic in a model".
    #[doc(hidden)]
    pub fn panic_on_cue(&mut self, models: &Arc<Models>) {
        for llm in &mut self.llm {
            *llm = Arc::new(Cued { inner: llm.clone(), models: models.clone() });
        }
    }
}

#[async_trait::async_trait]
impl Provider for Cued<Arc<dyn Llm>> {
    fn info(&self) -> &ProviderInfo {
        self.inner.info()
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        self.inner.warm().await
    }
}

impl Llm for Cued<Arc<dyn Llm>> {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(Cued { inner: self.inner.session(), models: self.models.clone() })
    }
}

impl LlmSession for Cued<Box<dyn LlmSession>> {
    /// It runs in an attempt's task.
    fn reply(&self, request: ChatRequest, job: Job) -> mpsc::Receiver<LlmEvent> {
        panic_at("panic in a task", &request.messages);
        if words_with("panic in a model", &request.messages).is_some() {
            self.models.panic_on_cue();
        }
        self.inner.reply(request, job)
    }

    /// It runs in the call's own task.
    fn read_ahead(&self, messages: Vec<Message>) {
        panic_at("panic in the call", &messages);
        self.inner.read_ahead(messages);
    }
}

fn words_with<'a>(cue: &str, messages: &'a [Message]) -> Option<&'a str> {
    messages.iter().map(|message| &*message.text).find(|words| words.contains(cue))
}

/// The message quotes the caller, as a real panic's may.
fn panic_at(cue: &str, messages: &[Message]) {
    if let Some(words) = words_with(cue, messages) {
        panic!("on cue: {words}");
    }
}
