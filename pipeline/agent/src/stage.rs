//! `[stt]`, `[llm]` and `[tts]`: who fills a stage, and who stands by.

mod providers;

use std::time::Duration;

use antiphon_core::StandbyWhen;
use antiphon_providers::Endpoint;

pub(crate) use self::providers::LOCAL;
pub use self::providers::{LlmProvider, SttProvider, TtsProvider};
use crate::endpoint::{self, Service};
use crate::error::Result;
use crate::extensions;
use crate::section::Section;

const MAX_STANDBYS: usize = 8;

/// One stage of the pipeline.
#[derive(Clone, Debug)]
pub struct StageConfig<P> {
    /// Who is asked first.
    pub primary: Choice<P>,
    /// Who is asked next, in order.
    pub standbys: Vec<Standby<P>>,
    /// The hard timeout, after which the stage has failed.
    pub timeout: Duration,
}

/// A provider and its settings.
#[derive(Clone, Debug)]
pub struct Choice<P> {
    /// The provider.
    pub provider: P,
    /// Its settings. For an embedded model, `model` and `voice` are each a name on the hub or an absolute path.
    pub endpoint: Endpoint,
}

/// A provider that stands in for the primary.
#[derive(Clone, Debug)]
pub struct Standby<P> {
    /// Who it is.
    pub choice: Choice<P>,
    /// When it is used.
    pub when: StandbyWhen,
}

/// What the file may say about one stage.
pub(crate) struct StageRules<P: 'static> {
    key: &'static str,
    timeout: Duration,
    /// Keys of the whole stage, which another module reads.
    own_keys: &'static [&'static str],
    /// The first is the default.
    providers: &'static [(&'static str, (P, Service))],
    /// The names of those that the program has added.
    added: fn() -> Vec<&'static str>,
    added_as: fn(&'static str) -> P,
    /// Who fills the stage when it names nobody and the LLM hears and speaks for itself.
    speech_to_speech: Option<P>,
    embedded_standby: StandbyWhen,
}

pub(crate) const STT: StageRules<SttProvider> = StageRules {
    key: "stt",
    timeout: Duration::from_secs(3),
    own_keys: &[],
    providers: providers::STT,
    added: extensions::stt_names,
    added_as: SttProvider::Added,
    speech_to_speech: Some(SttProvider::OpenAiRealtime),
    embedded_standby: StandbyWhen::Late,
};

pub(crate) const LLM: StageRules<LlmProvider> = StageRules {
    key: "llm",
    timeout: Duration::from_secs(8),
    own_keys: &["max_tokens"],
    providers: providers::LLM,
    added: extensions::llm_names,
    added_as: LlmProvider::Added,
    speech_to_speech: None,
    // Its answers are much worse than a hosted model's: a little lateness is the better bargain.
    embedded_standby: StandbyWhen::Failed,
};

pub(crate) const TTS: StageRules<TtsProvider> = StageRules {
    key: "tts",
    timeout: Duration::from_secs(5),
    own_keys: &[],
    providers: providers::TTS,
    added: extensions::tts_names,
    added_as: TtsProvider::Added,
    speech_to_speech: Some(TtsProvider::OpenAiRealtime),
    embedded_standby: StandbyWhen::Late,
};

impl<P: Copy> StageRules<P> {
    /// Reads the stage, and returns its table for the keys that are its own.
    pub fn read<'a>(&self, top: &Section<'a>) -> Result<(StageConfig<P>, Section<'a>)> {
        let section =
            top.section(self.key, &[endpoint::KEYS, &["provider", "timeout", "standby"], self.own_keys].concat())?;
        let primary = match self.left_to_the_llm(top, &section)? {
            Some(choice) => choice,
            None => self.choice(&section)?.0,
        };
        let timeout =
            section.read("timeout", |field| field.duration(Duration::from_millis(100)..=Duration::from_secs(120)))?;
        let standbys = section.read("standby", |field| field.items(MAX_STANDBYS))?.unwrap_or_default();
        let standbys = standbys.iter().map(|field| self.standby(field.section()?)).collect::<Result<_>>()?;
        Ok((StageConfig { primary, standbys, timeout: timeout.unwrap_or(self.timeout) }, section))
    }

    fn left_to_the_llm(&self, top: &Section<'_>, section: &Section<'_>) -> Result<Option<Choice<P>>> {
        let Some(provider) = self.speech_to_speech.filter(|_| section.get("provider").is_none()) else {
            return Ok(None);
        };
        let llm = LLM.read(top)?.0.primary;
        if llm.provider != LlmProvider::OpenAiRealtime {
            return Ok(None);
        }
        match section.fields().find(|(key, _)| endpoint::KEYS.contains(key)) {
            Some((_, field)) => {
                Err(field.error("has no provider, since `openai-realtime` fills this stage; move it to [llm]"))
            }
            None => Ok(Some(Choice { provider, endpoint: llm.endpoint })),
        }
    }

    fn standby(&self, section: Section<'_>) -> Result<Standby<P>> {
        if let Some(field) = ["timeout"].iter().chain(self.own_keys).find_map(|key| section.get(key)) {
            return Err(field.error(format_args!("is for the whole stage; move it up, under [{}]", self.key)));
        }
        let section = section.only(&[endpoint::KEYS, &["provider", "when"]].concat())?;
        let (choice, service) = self.choice(&section)?;
        let when = section
            .read("when", |field| field.choice(&[("late", StandbyWhen::Late), ("failed", StandbyWhen::Failed)]))?;
        let default = if service.vendor.is_some() { StandbyWhen::Late } else { self.embedded_standby };
        Ok(Standby { choice, when: when.unwrap_or(default) })
    }

    /// Reads one provider and its settings.
    pub fn choice(&self, section: &Section<'_>) -> Result<(Choice<P>, Service)> {
        let added = (self.added)().into_iter().map(|name| (name, ((self.added_as)(name), providers::ADDED)));
        let known: Vec<_> = added.chain(self.providers.iter().copied()).collect();
        let (provider, service) =
            section.read("provider", |field| field.choice(&known))?.unwrap_or(self.providers[0].1);
        let hosted_keys = if service.vendor.is_some() { endpoint::HOSTED_KEYS } else { &[] };
        let foreign =
            |key: &str| endpoint::KEYS.contains(&key) && !service.keys.contains(&key) && !hosted_keys.contains(&key);
        if let Some((key, field)) = section.fields().find(|(key, _)| foreign(key)) {
            let name = section.read("provider", |field| field.text())?.unwrap_or_else(|| "local".into());
            let remedy = match self.providers.iter().find(|(_, (_, other))| other.keys.contains(&key)) {
                Some((other, _)) => format!("remove it, or set provider = \"{other}\""),
                None => "remove it".into(),
            };
            return Err(field.error(format_args!("means nothing to the `{name}` provider; {remedy}")));
        }
        Ok((Choice { provider, endpoint: service.endpoint(section)? }, service))
    }
}
