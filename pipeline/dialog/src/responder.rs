//! An agent's side of every call.

use std::path::PathBuf;
use std::sync::Arc;

use antiphon_agent::{AgentFile, LlmProvider};
use antiphon_providers::{Embedder, ProviderError};
use antiphon_tools::{StandIn, ToolError, Toolbox};
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::llm::{self, Ending, Exchanges, Offer, Scene};
use crate::{Caller, Input, Link, Sequel, State};

/// What a [`Responder`] needs besides the agent file.
#[derive(Clone, Default)]
pub struct Options {
    /// The folder of the agent's own SQLite file.
    pub data: PathBuf,
    /// Needed when [`Responder::needs_embedder`] says so.
    pub embedder: Option<Arc<dyn Embedder>>,
    /// Answers in place of real tools.
    pub stand_in: Option<Arc<dyn StandIn>>,
    /// A fixed clock, in the agent's zone.
    pub now: Option<DateTime>,
}

/// Why an agent cannot be made ready.
#[derive(Debug, thiserror::Error)]
pub enum DialogError {
    /// A tool does not work.
    #[error(transparent)]
    Tool(#[from] ToolError),
    /// The examples could not be embedded.
    #[error(transparent)]
    Embedder(#[from] ProviderError),
}

/// How a reply ended. Its words went to the [`Link`].
#[derive(Debug)]
pub struct Reply {
    /// Where the call stands after it.
    pub state: State,
    /// What to do once it has been played.
    pub sequel: Option<Sequel>,
    /// The LLM broke off or said nothing, so an apology is due.
    pub failed: bool,
}

/// An agent's side of every call. Its calls share one.
pub struct Responder {
    pub(crate) file: Arc<AgentFile>,
    pub(crate) toolbox: Toolbox,
    fixed_clock: Option<DateTime>,
}

impl Responder {
    /// Whether anything in the file is found by meaning.
    pub fn needs_embedder(file: &AgentFile) -> bool {
        let script = &file.script;
        script.learning.is_some()
            || !script.answers.is_empty()
            || script.flows.iter().any(|flow| !flow.examples.is_empty())
            || script.rules.iter().any(|rule| !rule.examples.is_empty())
    }

    /// Whether a language model can ever be asked.
    pub fn needs_llm(file: &AgentFile) -> bool {
        file.script.unmatched.is_none() || file.llm.primary.provider != LlmProvider::Local
    }

    /// Opens nothing yet.
    pub async fn new(file: Arc<AgentFile>, options: Options) -> Result<Self, DialogError> {
        let toolbox = Toolbox::new(file.tools.clone(), &options.data, &file.name, options.stand_in)?;
        Ok(Self { file, toolbox, fixed_clock: options.now })
    }

    /// Embeds the examples, and opens the database and the MCP servers. After a failure it may be called again.
    pub async fn warm(&self) -> Result<(), DialogError> {
        Ok(self.toolbox.warm(self.local_time(Timestamp::now())).await?)
    }

    /// Every fixed text that a reply may hold, so that it can be voiced ahead.
    pub fn stored_phrases(&self) -> Vec<String> {
        Vec::new()
    }

    /// The state of a call that has just been answered.
    pub fn start(&self, caller: Caller) -> State {
        State { caller, exchanges: Exchanges::default(), heard_all: true }
    }

    /// Replies to one input.
    pub async fn reply(&self, mut state: State, _input: Input, link: &dyn Link) -> Reply {
        let Caller { call_id, from, now, .. } = state.caller.clone();
        let scene = Scene { call_id, caller: from, now: self.local_time(now) };
        let offer = Offer {
            system: None,
            bound: &|_| None,
            flows: Vec::new(),
            step: None,
            transfers: Vec::new(),
            hang_up: false,
        };
        let ending = llm::reply(&self.toolbox, link, &scene, &mut state.exchanges, offer).await;
        Reply { state, sequel: None, failed: ending != Ending::Spoke }
    }

    fn local_time(&self, at: Timestamp) -> DateTime {
        self.fixed_clock.unwrap_or_else(|| self.file.script.time_zone.to_datetime(at))
    }
}
