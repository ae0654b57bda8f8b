//! One reply to a conversation that someone else keeps: the same dialog and gateway as a call's, with no turn engine.

mod link;

use std::sync::Arc;

use antiphon_dialog::{Caller, Input, Sequel, Source, State};
use antiphon_gateway::{Redactor, Stamps};
use antiphon_providers::{Message, Usage};
use link::TextLink;
use tokio::sync::mpsc;

use crate::{Agent, MessageSink};

/// What a conversation's messages do not say: where its flow stands, what its tools have done, and its placeholders.
pub struct TextState {
    dialog: State,
    redactor: Option<Redactor>,
}

/// A conversation that ends with the caller's words.
#[derive(Clone, Default)]
pub struct TextRequest {
    /// Speakers alternate. A first message from the system is added to the agent's prompt.
    pub messages: Vec<Message>,
    /// The caller's number.
    pub from: String,
    /// In place of the agent's own.
    pub max_tokens: Option<u32>,
    /// The W3C trace context to pass to the LLM and the tools.
    pub traceparent: Option<String>,
    /// Where messages for staff are kept.
    pub messages_to: Option<Arc<dyn MessageSink>>,
}

/// How a reply ended.
pub struct TextReply {
    /// `rule`, `flow`, `cache`, `llm` or `fallback`.
    pub source: &'static str,
    /// The LLM ran out of tokens.
    pub is_cut: bool,
    /// Over all its requests.
    pub usage: Usage,
    /// The names of the tools that ran.
    pub tools: Vec<String>,
    /// The flow's open step.
    pub step: Option<String>,
    /// The outcome that it reached.
    pub outcome: Option<String>,
    /// `hang_up` or `transfer`.
    pub then: Option<&'static str>,
    /// What the next reply starts from.
    pub state: TextState,
}

/// Why there is no whole reply.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TextError {
    /// It has room again after this long.
    #[error("the tenant is over its quota")]
    OverQuota(std::time::Duration),
    /// No LLM answered, or one broke off.
    #[error("{0}")]
    Failed(String),
}

impl Agent {
    /// Replies to the last message, from the state that the reply before it left. The words go to `words` as they come.
    /// Closing that cancels the reply, unless a tool has begun to write.
    pub async fn reply_to_text(
        &self,
        earlier: Option<&TextState>,
        request: TextRequest,
        words: mpsc::Sender<String>,
    ) -> (Result<TextReply, TextError>, Stamps) {
        let (state, redactor) = match earlier {
            Some(earlier) => (earlier.dialog.clone(), earlier.redactor.as_ref().map(Redactor::fork)),
            None => {
                let (call_id, from) = (uuid::Uuid::now_v7().to_string(), request.from.clone());
                let caller = Caller { call_id, from, now: jiff::Timestamp::now(), ..Caller::default() };
                let is_opening = request.messages.len() == 1;
                let state = if is_opening { self.responder.start(caller) } else { self.responder.join(caller) };
                (state, self.gateway.redactor())
            }
        };
        let said = request.messages.last().map(|message| message.text.clone()).unwrap_or_default();
        let link = TextLink::new(self, self.gateway.session(&self.llm, redactor), request, words);
        let reply = tokio::select! {
            reply = self.responder.reply(state, Input::Words(said), &link) => Some(reply),
            () = link.abandoned() => None,
        };
        let notes = std::mem::take(&mut *link.notes.lock());
        let Some(reply) = reply.filter(|reply| !reply.failed) else {
            let error = notes.error.unwrap_or_else(|| TextError::Failed("the LLM gave no answer".into()));
            return (Err(error), link.stamps);
        };
        let reply = TextReply {
            source: match notes.source {
                Some(Source::Rule) => "rule",
                Some(Source::Flow) => "flow",
                Some(Source::Cache) => "cache",
                Some(Source::Llm) => "llm",
                Some(Source::Fallback) | None => "fallback",
            },
            is_cut: notes.is_cut,
            usage: notes.usage,
            tools: notes.tools,
            step: reply.state.step(),
            outcome: reply.state.outcome(),
            then: reply.sequel.map(|sequel| if sequel == Sequel::HangUp { "hang_up" } else { "transfer" }),
            state: TextState { dialog: reply.state, redactor: link.session.redactor().map(Redactor::fork) },
        };
        (Ok(reply), link.stamps)
    }
}
