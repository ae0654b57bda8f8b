//! An agent's gateway, and one call's use of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use antiphon_local::Models;
use antiphon_providers::{ChatRequest, FailureKind, Llm, LlmSession, Message, ProviderError, Role};

use crate::compaction::compact;
use crate::small::Small;
use crate::tokens::Estimate;
use crate::{Dispatch, GatewayStage, Names, Quota, Redactor, Stamps};

/// What all of an agent's requests pass through.
#[derive(Clone)]
pub struct Gateway {
    pub(crate) file: Arc<AgentFile>,
    pub(crate) quota: Option<Arc<Quota>>,
    pub(crate) small: Option<Arc<Small>>,
    names: Option<Arc<dyn Names>>,
}

impl Gateway {
    /// Fetches and loads the model of names, only if the file asks for redaction. `small` is its `[gateway.small]`.
    pub async fn load(file: &AgentFile, models: &Models, small: Option<Arc<dyn Llm>>) -> Result<Self, ProviderError> {
        let redaction = &file.gateway.redaction;
        let names = match redaction.requests || redaction.transcripts {
            true => Some(Arc::new(models.name_finder(redaction.model.as_deref()).await?) as Arc<dyn Names>),
            false => None,
        };
        Ok(Self::new(file, names, small))
    }

    /// The same with a model of names that is at hand. If the file asks for redaction and there is none, no request
    /// reaches a hosted LLM.
    pub fn new(file: &AgentFile, names: Option<Arc<dyn Names>>, small: Option<Arc<dyn Llm>>) -> Self {
        Self {
            file: Arc::new(file.clone()),
            quota: Quota::new(file.gateway.quota, Instant::now()).map(Arc::new),
            small: file.gateway.small.as_ref().zip(small).map(|(config, llm)| Arc::new(Small::new(config, llm))),
            names,
        }
    }

    /// Draws on a quota that the tenant's other agents share, in place of its own.
    pub fn share_quota(&mut self, quota: Arc<Quota>) {
        self.quota = Some(quota);
    }

    /// Tries the small model. Only a wrong key or name is an error, since the large model can stand in.
    pub async fn warm(&self) -> Result<(), ProviderError> {
        let Some(small) = &self.small else { return Ok(()) };
        match small.llm.warm().await {
            Err(error) if error.kind != FailureKind::Refused => tracing::warn!("{error}; the large LLM will stand in"),
            warmed => warmed?,
        }
        Ok(())
    }

    /// A redactor that knows nobody yet, if the agent has any use for one.
    pub fn redactor(&self) -> Option<Redactor> {
        self.names.clone().map(|names| Redactor::new(names, &self.file.gateway.redaction.never))
    }

    /// Opens a session with each of the agent's models. `redactor` is one from [`Self::redactor`], or a fork of one.
    pub fn session(&self, models: &[Arc<dyn Llm>], redactor: Option<Redactor>) -> Session {
        let open = |llm: &Arc<dyn Llm>| Upstream { session: llm.session().into(), is_hosted: !llm.info().embedded };
        Session {
            gateway: self.clone(),
            lanes: models.iter().map(open).collect(),
            small: self.small.as_ref().map(|small| open(&small.llm)),
            redactor: redactor.filter(|_| self.file.gateway.redaction.requests).map(Arc::new),
        }
    }
}

pub(crate) struct Upstream {
    pub session: Arc<dyn LlmSession>,
    pub is_hosted: bool,
}

/// One call's way to its language models.
pub struct Session {
    pub(crate) gateway: Gateway,
    pub(crate) lanes: Vec<Upstream>,
    pub(crate) small: Option<Upstream>,
    pub(crate) redactor: Option<Arc<Redactor>>,
}

impl Session {
    /// Empty stamps, for one reply.
    pub fn stamps(&self) -> Stamps {
        let budget = &self.gateway.file.budget;
        Stamps::new(budget.dispatch, budget.ttft)
    }

    /// What stands for the call's names and numbers in its requests.
    pub fn redactor(&self) -> Option<&Redactor> {
        self.redactor.as_deref()
    }

    /// Says how the next request is likely to begin, so that names are found and connections are open before it comes.
    pub fn read_ahead(&self, conversation: Vec<Message>) {
        let Some(primary) = self.lanes.first() else { return };
        let mut request = ChatRequest { messages: conversation, ..ChatRequest::default() };
        let mut estimate = Estimate::of(&request, 0);
        compact(&mut request, &mut estimate, self.gateway.file.gateway.history_tokens);
        if let Some(redactor) =
            self.redactor.as_ref().filter(|_| self.lanes.iter().chain(&self.small).any(|to| to.is_hosted))
        {
            redactor.read_ahead(&request.messages);
        }
        let prompt = self.gateway.file.prompt.iter().map(|prompt| Message::new(Role::System, prompt));
        let messages: Vec<_> = prompt.chain(request.messages).collect();
        let hint =
            |to: &Upstream, messages| to.session.read_ahead(if self.must_redact(to) { Vec::new() } else { messages });
        self.small.iter().for_each(|small| hint(small, messages.clone()));
        hint(primary, messages);
    }

    /// Takes a request for a lane from the tenant's quota. `system` follows the agent's prompt.
    ///
    /// The error is how long it is until the quota has room, or zero if there is no such lane.
    pub fn admit(
        &self,
        lane: usize,
        system: Option<String>,
        request: ChatRequest,
        stamps: &Stamps,
    ) -> Result<Dispatch<'_>, Duration> {
        self.lanes.get(lane).ok_or(Duration::ZERO)?;
        if let Some(quota) = &self.gateway.quota {
            let began = Instant::now();
            quota.admit(began).inspect_err(|_| {
                stamps.withhold(GatewayStage::Admission, began, "refused");
                tracing::warn!("the tenant `{}` is over its quota, so the LLM was not asked", self.gateway.file.tenant);
            })?;
            stamps.end(GatewayStage::Admission, began, None);
        }
        Ok(Dispatch::new(self, lane, system, request, stamps.clone()))
    }

    pub(crate) fn must_redact(&self, to: &Upstream) -> bool {
        to.is_hosted && self.gateway.file.gateway.redaction.requests
    }
}
