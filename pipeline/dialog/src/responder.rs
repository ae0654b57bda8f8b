//! An agent's side of every call.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use antiphon_agent::{AgentFile, LlmProvider};
use antiphon_providers::{Embedder, ProviderError};
use antiphon_tools::{StandIn, ToolError, Toolbox};
use antiphon_understand::{Language, await_in_language};
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::language::Chosen;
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
    /// Takes its place for languages other than English.
    pub multilingual_embedder: Option<Arc<dyn Embedder>>,
    /// Nobody is listening, so a further language may be made ready when it is first spoken.
    pub may_keep_waiting: bool,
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
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) embedder: Option<Arc<dyn Embedder>>,
    pub(crate) router: OnceLock<Arc<Router>>,
    pub(crate) foreseen: Foreseen,
    pub(crate) cache: Option<Cache>,
    /// Something in the file may answer before the LLM does.
    pub(crate) is_scripted: bool,
    /// What is expected when no step is open.
    pub(crate) at_rest: Expectation,
    pub(crate) fixed_clock: Option<DateTime>,
    /// The same agent in each of its other languages. They share its tools.
    pub(crate) translations: Vec<Arc<Self>>,
    pub(crate) may_keep_waiting: bool,
    pub(crate) is_translation: bool,
    /// A translation's prompt, where it is not the first language's.
    pub(crate) own_prompt: Option<String>,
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
        let toolbox = Arc::new(Toolbox::new(file.tools.clone(), &options.data, &file.name, options.stand_in.clone())?);
        let translation = |own: &AgentFile| Self {
            is_translation: true,
            own_prompt: own.prompt.clone().filter(|_| own.prompt != file.prompt),
            ..Self::of_language(own.clone().into(), &file, toolbox.clone(), &options)
        };
        let translations = file.translations.iter().map(translation).map(Arc::new).collect();
        Ok(Self { translations, ..Self::of_language(file.clone(), &file, toolbox, &options) })
    }

    /// `file` is `agent` in one of its languages.
    fn of_language(file: Arc<AgentFile>, agent: &AgentFile, toolbox: Arc<Toolbox>, options: &Options) -> Self {
        let script = &file.script;
        let keys = script.rules.iter().map(|rule| &rule.keys).chain(script.flows.iter().map(|flow| &flow.keys));
        let keys = keys.chain(agent.in_each_language().map(|file| &file.speaking.keys));
        let cues: Vec<_> = script.flows.iter().flat_map(|flow| &flow.cues).map(String::as_str).collect();
        let at_rest = Expectation {
            shortcuts: keys.flatten().cloned().collect(),
            cues: cues.join(" ").into(),
            language: file.language(),
            ..Expectation::default()
        };
        Self {
            toolbox,
            embedder: match file.language() {
                Language::English => options.embedder.clone(),
                _ => options.multilingual_embedder.clone(),
            },
            may_keep_waiting: options.may_keep_waiting,
            router: OnceLock::new(),
            foreseen: Foreseen::default(),
            cache: script.learning.map(|learning| Cache::new(learning.ttl, learning.max_entries)),
            is_scripted: Self::needs_embedder(&file)
                || !(script.rules.is_empty() && script.flows.is_empty() && script.unmatched.is_none()),
            at_rest,
            fixed_clock: options.now,
            translations: Vec::new(),
            is_translation: false,
            own_prompt: None,
            file,
        }
    }

    /// Embeds the examples, and opens the database and the MCP servers. After a failure it may be called again.
    pub async fn warm(&self) -> Result<(), DialogError> {
        self.toolbox.warm(self.local_time(Timestamp::now())).await?;
        Ok(self.embed_examples().await?)
    }

    /// Takes the fitted routers of another responder for the same file, so that [`Responder::warm`] need not fit any.
    pub fn share_router(&self, other: &Self) {
        for (own, other) in self.in_each_language().zip(other.in_each_language()) {
            if let Some(router) = other.router.get() {
                own.router.get_or_init(|| router.clone());
            }
        }
    }

    /// The fixed texts of one language that should never wait for a voice: urgent replies, and those of a switch.
    pub fn pressing_phrases(&self, language: Language) -> Vec<String> {
        stored::pressing_phrases(&self.in_language(language).file)
    }

    /// Every fixed text that a reply may hold, so that it can be voiced ahead.
    pub fn stored_phrases(&self) -> Vec<String> {
        stored::phrases(&self.file.script)
    }

    /// How the cache of the LLM's answers has done, if there is one.
    pub fn cache_counts(&self) -> Option<CacheCounts> {
        let counts = self.in_each_language().filter_map(|responder| responder.cache.as_ref().map(Cache::counts));
        counts.reduce(|a, b| CacheCounts {
            entries: a.entries + b.entries,
            hits: a.hits + b.hits,
            misses: a.misses + b.misses,
        })
    }

    /// The state of a call that has just been answered.
    pub fn start(&self, caller: Caller) -> State {
        self.begin(caller)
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
    pub async fn reply(&self, mut state: State, input: Input, link: &dyn Link) -> Reply {
        let Chosen { responder, was_asked_for } = self.choose_language(&state, &input, link).await;
        responder.be_ready(link).await;
        let speaking = &responder.file.speaking;
        if state.language() != speaking.diction.language {
            state.last_said.clear();
        }
        if !self.translations.is_empty() || speaking.diction != Default::default() {
            link.speak_with(&speaking.diction).await;
        }
        let makes_offers = input == Input::Opening && !state.caller.outbound && !state.caller.came_back;
        let scene = responder.scene(&state);
        let turn = Turn::new(responder, state, scene, link);
        let reply = async { if was_asked_for { turn.go_on_in_its_language().await } else { turn.reply(input).await } };
        let reply = await_in_language(speaking.diction.language, reply).await;
        let offers = self.translations.iter().filter_map(|other| other.file.speaking.offer.as_ref());
        for offer in offers.filter(|_| makes_offers && reply.sequel.is_none()) {
            link.say(offer).await;
        }
        reply
    }

    fn local_time(&self, at: Timestamp) -> DateTime {
        self.fixed_clock.unwrap_or_else(|| self.file.script.time_zone.to_datetime(at))
    }
}
