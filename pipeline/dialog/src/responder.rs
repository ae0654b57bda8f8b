//! An agent's side of every call.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use antiphon_agent::{AgentFile, LlmProvider};
use antiphon_providers::{Embedder, ProviderError};
use antiphon_tools::{StandIn, ToolError, Toolbox};
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::llm::Scene;
use crate::router::{Cache, CacheCounts, Foreseen, Router};
use crate::turn::Turn;
use crate::{Caller, Expectation, Input, Link, Sequel, State, routing, stored};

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
    pub(crate) embedder: Option<Arc<dyn Embedder>>,
    pub(crate) router: OnceLock<Arc<Router>>,
    pub(crate) foreseen: Foreseen,
    pub(crate) cache: Option<Cache>,
    /// Something in the file may answer before the LLM does.
    pub(crate) is_scripted: bool,
    /// What is expected when no step is open.
    pub(crate) at_rest: Expectation,
    fixed_clock: Option<DateTime>,
}

impl Responder {
    /// Whether anything in the file is found by meaning.
    pub fn needs_embedder(file: &AgentFile) -> bool {
        file.script.learning.is_some() || !routing::topics(&file.script).is_empty()
    }

    /// Whether a language model can ever be asked.
    pub fn needs_llm(file: &AgentFile) -> bool {
        file.script.unmatched.is_none() || file.llm.primary.provider != LlmProvider::Local
    }

    /// Opens nothing yet.
    pub async fn new(file: Arc<AgentFile>, options: Options) -> Result<Self, DialogError> {
        let script = &file.script;
        let keys = script.rules.iter().map(|rule| &rule.keys).chain(script.flows.iter().map(|flow| &flow.keys));
        let cues: Vec<_> = script.flows.iter().flat_map(|flow| &flow.cues).map(String::as_str).collect();
        let at_rest = Expectation {
            shortcuts: keys.flatten().cloned().collect(),
            cues: cues.join(" ").into(),
            ..Expectation::default()
        };
        Ok(Self {
            toolbox: Toolbox::new(file.tools.clone(), &options.data, &file.name, options.stand_in)?,
            embedder: options.embedder,
            router: OnceLock::new(),
            foreseen: Foreseen::default(),
            cache: script.learning.map(|learning| Cache::new(learning.ttl, learning.max_entries)),
            is_scripted: Self::needs_embedder(&file)
                || !(script.rules.is_empty() && script.flows.is_empty() && script.unmatched.is_none()),
            at_rest,
            fixed_clock: options.now,
            file,
        })
    }

    /// Embeds the examples, and opens the database and the MCP servers. After a failure it may be called again.
    pub async fn warm(&self) -> Result<(), DialogError> {
        self.toolbox.warm(self.local_time(Timestamp::now())).await?;
        Ok(self.embed_examples().await?)
    }

    /// Takes the fitted router of another responder for the same file, so that [`Responder::warm`] need not fit one.
    pub fn share_router(&self, other: &Self) {
        if let Some(router) = other.router.get() {
            self.router.get_or_init(|| router.clone());
        }
    }

    /// Every fixed text that a reply may hold, so that it can be voiced ahead.
    pub fn stored_phrases(&self) -> Vec<String> {
        stored::phrases(&self.file.script)
    }

    /// How the cache of the LLM's answers has done, if there is one.
    pub fn cache_counts(&self) -> Option<CacheCounts> {
        self.cache.as_ref().map(Cache::counts)
    }

    /// The state of a call that has just been answered.
    pub fn start(&self, caller: Caller) -> State {
        State { caller, began: Some(Instant::now()), expectation: self.at_rest.clone(), ..State::default() }
    }

    /// The state of a conversation whose earlier turns were not ours. Its answers may rest on them, so none is learned.
    pub fn join(&self, caller: Caller) -> State {
        State { turns: 1, ..self.start(caller) }
    }

    /// The time in the agent's zone.
    pub fn now(&self) -> DateTime {
        self.local_time(Timestamp::now())
    }

    /// Replies to one input.
    pub async fn reply(&self, state: State, input: Input, link: &dyn Link) -> Reply {
        let Caller { call_id, from, now, .. } = state.caller.clone();
        let now = now.checked_add(state.began.map(|began| began.elapsed()).unwrap_or_default()).unwrap_or(now);
        Turn::new(self, state, Scene { call_id, caller: from, now: self.local_time(now) }, link).reply(input).await
    }

    fn local_time(&self, at: Timestamp) -> DateTime {
        self.fixed_clock.unwrap_or_else(|| self.file.script.time_zone.to_datetime(at))
    }
}
