//! `[gateway]`: what is done to each request on its way to the LLM.

use crate::endpoint;
use crate::error::Result;
use crate::field::Field;
use crate::section::Section;
use crate::stage::{self, Choice, LlmProvider};

pub(crate) const KEYS: &[&str] =
    &["history_tokens", "keys", "quota", "small", "redact", "redact_transcripts", "never_redact", "names_model"];

/// What is done to each request on its way to the LLM.
#[derive(Clone, Debug)]
pub struct GatewayConfig {
    /// What the conversation and the tools' results may take of a prompt.
    pub history_tokens: u32,
    /// The tenant's allowance.
    pub quota: QuotaConfig,
    /// A cheaper model for simple turns.
    pub small: Option<SmallLlm>,
    /// What is kept from hosted LLMs and from the store.
    pub redaction: Redaction,
}

/// What a tenant's agents may ask of their LLMs, together. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QuotaConfig {
    /// Requests, speculative ones included.
    pub requests_per_minute: Option<u32>,
    /// Tokens read and written.
    pub tokens_per_minute: Option<u32>,
}

/// A model that takes the simple turns from the primary.
#[derive(Clone, Debug)]
pub struct SmallLlm {
    /// Who it is.
    pub choice: Choice<LlmProvider>,
    /// A longer turn goes to the primary.
    pub max_words: u32,
    /// So does a turn with one of these phrases.
    pub not_for: Vec<String>,
}

/// Where names, dates of birth and numbers are replaced by placeholders.
#[derive(Clone, Debug, Default)]
pub struct Redaction {
    /// In requests to hosted LLMs.
    pub requests: bool,
    /// In calls' records.
    pub transcripts: bool,
    /// Names and numbers that are no secret.
    pub never: Vec<String>,
    /// The model that finds names: a name on the hub, or an absolute path.
    pub model: Option<String>,
}

impl GatewayConfig {
    pub(crate) fn read(top: &Section<'_>, primary: LlmProvider) -> Result<Self> {
        let section = top.section("gateway", KEYS)?;
        let redacts = section.read("redact", Field::switch)? == Some(true);
        let needs_text = section.get("redact").filter(|_| redacts).or(section.get("small"));
        if let Some(field) = needs_text.filter(|_| primary == LlmProvider::OpenAiRealtime) {
            return Err(field.error("cannot work with `openai-realtime`, which hears the caller's own voice"));
        }
        Ok(Self {
            history_tokens: section.read("history_tokens", |field| field.count(100..=1_000_000))?.unwrap_or(8_000),
            quota: quota(&section)?,
            small: section.read("small", small)?,
            redaction: redaction(&section)?,
        })
    }
}

fn quota(gateway: &Section<'_>) -> Result<QuotaConfig> {
    let section = gateway.section("quota", &["requests_per_minute", "tokens_per_minute"])?;
    let rate = |key| section.read(key, |field| field.count(1..=1_000_000_000));
    Ok(QuotaConfig { requests_per_minute: rate("requests_per_minute")?, tokens_per_minute: rate("tokens_per_minute")? })
}

fn small(field: &Field<'_>) -> Result<SmallLlm> {
    let section = field.section()?.only(&["provider", "url", "key", "model", "extra", "max_words", "not_for"])?;
    if section.get("provider").is_none() {
        return Err(field.error("has no `provider`; name one, as under [llm]"));
    }
    Ok(SmallLlm {
        choice: stage::LLM.choice(&section)?.0,
        max_words: section.read("max_words", |field| field.count(1..=1_000))?.unwrap_or(12),
        not_for: section.read("not_for", phrases)?.unwrap_or_default(),
    })
}

fn redaction(section: &Section<'_>) -> Result<Redaction> {
    let switch = |key| section.read(key, Field::switch).map(Option::unwrap_or_default);
    let is_switched = ["redact", "redact_transcripts"].iter().any(|key| section.get(key).is_some());
    // Whoever wrote these believes that redaction is on.
    if let Some(field) = section.get("never_redact").or(section.get("names_model")).filter(|_| !is_switched) {
        return Err(field.error("does nothing by itself; add `redact = true`"));
    }
    Ok(Redaction {
        requests: switch("redact")?,
        transcripts: switch("redact_transcripts")?,
        never: section.read("never_redact", phrases)?.unwrap_or_default(),
        model: section.read("names_model", endpoint::name_or_path)?.flatten(),
    })
}

fn phrases(field: &Field<'_>) -> Result<Vec<String>> {
    field.items(1_000)?.iter().map(Field::filled_text).collect()
}
