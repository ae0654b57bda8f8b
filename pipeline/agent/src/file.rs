//! The top of the file.

mod trouble;

use std::path::{Path, PathBuf};
use std::time::Duration;

use antiphon_core::Budget;
pub use trouble::{Fallback, Idle};

use crate::budget;
use crate::calls_out::CallsOut;
use crate::error::{AgentFileError, Result};
use crate::field::Field;
use crate::gateway::GatewayConfig;
use crate::languages::{self, Speaking};
use crate::script::Script;
use crate::section::Section;
use crate::sip::Sip;
use crate::source::Source;
use crate::stage::{self, LlmProvider, StageConfig, SttProvider, TtsProvider};
use crate::tenant_keys::TenantKeys;
use crate::webhooks::Webhook;

pub(crate) const TOP_KEYS: &[&str] = &[
    "version",
    "name",
    "greeting",
    "prompt",
    "numbers",
    "sip",
    "tenant",
    "acknowledgements",
    "max_call_length",
    "max_calls",
    "webhooks",
    "trace_text",
    "record_llm_requests",
    "record",
    "recording_notice",
    "replay",
    "calls_out",
    "pinned",
    "stt",
    "llm",
    "tts",
    "budget",
    "gateway",
    "idle",
    "fallback",
    "tools",
    "database",
    "mcp",
    "services",
    "include",
    "languages",
    "translations",
    "pronounce",
    "time_zone",
    "hours",
    "start",
    "vars",
    "rules",
    "flows",
    "answers",
    "unrelated",
    "unmatched",
    "transfers",
    "cache",
    "phrases",
];

// None of these agrees to anything, since each may come before a "no".
const ACKNOWLEDGEMENTS: [&str; 4] = ["One moment.", "Let me see.", "Just a second.", "Let me think."];
const MAX_SPOKEN_CHARACTERS: usize = 2_000;
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3_600);

/// An agent, as its file describes it, with every default filled in.
#[derive(Clone, Debug)]
pub struct AgentFile {
    /// The file, as it was named.
    pub path: PathBuf,
    /// The SHA-256 of its text and that of all it includes, in hexadecimal.
    pub hash: String,
    /// The language of these texts, and how they are said.
    pub speaking: Speaking,
    /// The same agent in each of its other languages.
    pub translations: Vec<Self>,
    /// Each text or list that one of its languages lacks.
    pub gaps: Vec<AgentFileError>,
    /// The user that callers dial, as in `sip:NAME@host`.
    pub name: String,
    /// Said when a call is answered, unless its hours or its variables make [`Script::start`] say otherwise.
    pub greeting: Option<String>,
    /// The part of the LLM's system prompt that is the same in every call.
    pub prompt: Option<String>,
    /// Numbers that also reach the agent, without spaces or punctuation other than `+`, `*` and `#`.
    pub numbers: Vec<String>,
    /// The headers that set variables.
    pub sip: Sip,
    /// The customer who owns the agent.
    pub tenant: String,
    /// What may be said when an answer is late. Empty turns that off.
    pub acknowledgements: Vec<String>,
    /// The turn's ceilings. They pass [`Budget::check`].
    pub budget: Budget,
    /// Speech to text.
    pub stt: StageConfig<SttProvider>,
    /// The language model.
    pub llm: StageConfig<LlmProvider>,
    /// Text to speech.
    pub tts: StageConfig<TtsProvider>,
    /// What is done to each request on its way to the LLM.
    pub gateway: GatewayConfig,
    /// The longest reply, in tokens.
    pub max_tokens: u32,
    /// What happens when the caller says nothing.
    pub idle: Idle,
    /// What is said when there is no answer to give.
    pub fallback: Fallback,
    /// A call is ended when it has lasted this long.
    pub max_call_length: Duration,
    /// The most calls that it may have at once.
    pub max_calls: Option<u32>,
    /// Who is told of its calls and messages.
    pub webhooks: Vec<Webhook>,
    /// What is said goes into spans and logs.
    pub trace_text: bool,
    /// Keeps each request to the LLM on its turn's record.
    pub record_llm_requests: bool,
    /// Calls are to be recorded.
    pub record: bool,
    /// Calls keep what their turn engine saw, for `antiphon replay`.
    pub replay: bool,
    /// Said in full before anything else.
    pub recording_notice: Option<String>,
    /// Whom it may ring, and how.
    pub calls_out: CallsOut,
    /// Its breakers move no traffic: the primaries are always asked first.
    pub pinned: bool,
    /// What flows and the LLM can call.
    pub tools: antiphon_tools::Toolset,
    /// Rules, flows and stored answers.
    pub script: Script,
}

impl AgentFile {
    /// Reads and checks a file, with variables from the process's environment.
    pub fn load(path: &Path) -> std::result::Result<Self, AgentFileError> {
        Self::load_with(path, &|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// Reads and checks a file, with variables from its tenant's keys, and else from `environment`.
    pub fn load_with(
        path: &Path,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> std::result::Result<Self, AgentFileError> {
        let source = Source::read(path, environment)?.with_includes()?;
        let table = source.parse()?;
        let top = Section::top(&source, &table);
        // First, since a later version's keys are not misspellings.
        top.read("version", version)?;
        let Some(keys) = TenantKeys::named_in(&top, environment)? else {
            return languages::read(&source, &table, Self::read);
        };
        let gateway = top.section("gateway", crate::gateway::KEYS)?;
        let own = keys.open().map_err(|cause| gateway.error(cause))?;
        let own_first = |name: &str| own.get(name).map(|key| key.expose().to_owned()).or_else(|| environment(name));
        let source = Source::read(path, &own_first)?.with_includes()?;
        let table = source.parse()?;
        languages::read(&source, &table, Self::read)
    }

    /// Reads only a file's `[budget]`, so that its providers' keys need not be set.
    pub fn load_budget(path: &Path) -> std::result::Result<Budget, AgentFileError> {
        let environment = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let source = Source::read(path, &environment)?.with_includes()?;
        let table = source.parse()?;
        let top = Section::top(&source, &table);
        top.read("version", version)?;
        budget::read(&top.only(TOP_KEYS)?)
    }

    fn read(top: Section<'_>) -> Result<Self> {
        if let Some(field) = top.get("max_tokens") {
            return Err(field.error("belongs under [llm]; did you mean `llm.max_tokens`?"));
        }
        let top = top.only(TOP_KEYS)?;
        let budget = budget::read(&top)?;
        let idle = Idle::read(&top)?;
        let (stt, _) = stage::STT.read(&top)?;
        let (llm, llm_section) = stage::LLM.read(&top)?;
        let (tts, _) = stage::TTS.read(&top)?;
        let name = top.read("name", identifier)?;
        let tools = crate::tools::read(&top)?;
        let script = Script::read(&top, &tools)?;
        let fallback = Fallback::read(&top, &script.transfers)?;
        let gateway = GatewayConfig::read(&top, llm.primary.provider)?;
        Ok(Self {
            path: top.source.path().into(),
            hash: top.source.hash(),
            speaking: Speaking::default(),
            translations: Vec::new(),
            gaps: Vec::new(),
            name: name.ok_or_else(|| top.error("`name` is missing; start the file with name = \"assistant\""))?,
            greeting: script.usual_greeting(),
            prompt: script.start.fixed_prompt.clone(),
            numbers: top.read("numbers", |field| field.items(1_000)?.iter().map(number).collect())?.unwrap_or_default(),
            sip: Sip::read(&top, &script.vars)?,
            tenant: tenant(&top)?,
            replay: top.read("replay", |field| replay(field, &gateway))?.unwrap_or(false),
            gateway,
            acknowledgements: top
                .read("acknowledgements", acknowledgements)?
                .unwrap_or_else(|| ACKNOWLEDGEMENTS.map(String::from).into()),
            max_tokens: llm_section.read("max_tokens", |field| field.count(1..=32_768))?.unwrap_or(120),
            max_call_length: top.read("max_call_length", |field| field.duration(SECOND..=HOUR * 24))?.unwrap_or(HOUR),
            max_calls: top.read("max_calls", |field| field.count(1..=100_000))?,
            webhooks: crate::webhooks::read(&top)?,
            record_llm_requests: top.read("record_llm_requests", Field::switch)?.unwrap_or(false),
            trace_text: top.read("trace_text", Field::switch)?.unwrap_or(false),
            record: top.read("record", Field::switch)?.unwrap_or(false),
            recording_notice: top
                .read("recording_notice", |field| field.optional_text()?.map(|_| spoken(field)).transpose())?
                .flatten(),
            calls_out: CallsOut::read(&top)?,
            pinned: top.read("pinned", Field::switch)?.unwrap_or(false),
            script,
            tools,
            budget,
            stt,
            llm,
            tts,
            idle,
            fallback,
        })
    }
}

pub(crate) fn tenant(top: &Section<'_>) -> Result<String> {
    Ok(top.read("tenant", identifier)?.unwrap_or_else(|| "default".into()))
}

/// The engine decides by the caller's very words, so a redacted file would not replay.
fn replay(field: &Field<'_>, gateway: &GatewayConfig) -> Result<bool> {
    match field.switch()? {
        true if gateway.redaction.transcripts => Err(field.error(
            "keeps what callers say unredacted, which `gateway.redact_transcripts` forbids; turn one of them off",
        )),
        is_on => Ok(is_on),
    }
}

fn version(field: &Field<'_>) -> Result<()> {
    match field.integer()? {
        1 => Ok(()),
        other => Err(field.error(format_args!("is {other}, and this release reads version 1; write version = 1"))),
    }
}

/// A name that is safe in a SIP URI, a URL's path and a file's name.
fn identifier(field: &Field<'_>) -> Result<String> {
    let name = field.filled_text()?;
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        Ok(name)
    } else {
        Err(field.error("must be up to 64 letters, digits, `-`, `_` or `.`; write it like \"front-desk\""))
    }
}

fn number(field: &Field<'_>) -> Result<String> {
    // RFC 3966 §5.1.1: visual separators are no part of a number.
    let number: String = field.text()?.chars().filter(|&c| !c.is_whitespace() && !"-.()".contains(c)).collect();
    let keys = number.strip_prefix('+').unwrap_or(&number);
    if matches!(keys.len(), 1..=32) && keys.chars().all(|c| c.is_ascii_digit() || "*#".contains(c)) {
        Ok(number)
    } else {
        Err(field.error("must hold numbers that can be dialled; write them like \"100\" or \"+15555550100\""))
    }
}

fn acknowledgements(field: &Field<'_>) -> Result<Vec<String>> {
    if field.value.is_bool() {
        return Err(field.error("must be a list of phrases; write [] to turn them off"));
    }
    field.items(32)?.iter().map(spoken).collect()
}

pub(crate) fn spoken(field: &Field<'_>) -> Result<String> {
    field.source.mark_spoken();
    let text = field.filled_text()?;
    if text.chars().count() > MAX_SPOKEN_CHARACTERS {
        Err(field.error(format_args!("may be {MAX_SPOKEN_CHARACTERS} characters at most")))
    } else if !text.contains(char::is_alphanumeric) {
        Err(field.error("has no words to say"))
    } else {
        Ok(text)
    }
}
