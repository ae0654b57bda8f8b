//! `[stt]`, `[llm]` and `[tts]`: who fills a stage, and who stands by.

use std::time::Duration;

use antiphon_core::StandbyWhen;
use antiphon_providers::Endpoint;

use crate::endpoint::{self, Service, Vendor};
use crate::error::Result;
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

/// Who can recognise speech.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SttProvider {
    /// The embedded model.
    Local,
    /// Deepgram Listen v1.
    Deepgram,
}

/// Who can write replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LlmProvider {
    /// The embedded model.
    Local,
    /// Any server of OpenAI's chat completions.
    OpenAi,
}

/// Who can speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TtsProvider {
    /// The embedded model.
    Local,
    /// Cartesia Sonic.
    Cartesia,
}

/// What the file may say about one stage.
pub(crate) struct StageRules<P: 'static> {
    key: &'static str,
    timeout: Duration,
    /// Keys of the whole stage, which another module reads.
    own_keys: &'static [&'static str],
    /// The first is the default.
    providers: &'static [(&'static str, (P, Service))],
    embedded_standby: StandbyWhen,
}

pub(crate) const STT: StageRules<SttProvider> = StageRules {
    key: "stt",
    timeout: Duration::from_secs(3),
    own_keys: &[],
    providers: &[
        ("local", (SttProvider::Local, Service { keys: &["model", "language"], vendor: None })),
        ("deepgram", (SttProvider::Deepgram, DEEPGRAM)),
    ],
    embedded_standby: StandbyWhen::Late,
};

pub(crate) const LLM: StageRules<LlmProvider> = StageRules {
    key: "llm",
    timeout: Duration::from_secs(8),
    own_keys: &["max_tokens"],
    providers: &[
        ("local", (LlmProvider::Local, Service { keys: &["model"], vendor: None })),
        ("openai", (LlmProvider::OpenAi, OPENAI)),
    ],
    // Its answers are much worse than a hosted model's: a little lateness is the better bargain.
    embedded_standby: StandbyWhen::Failed,
};

pub(crate) const TTS: StageRules<TtsProvider> = StageRules {
    key: "tts",
    timeout: Duration::from_secs(5),
    own_keys: &[],
    providers: &[
        ("local", (TtsProvider::Local, Service { keys: &["model", "voice"], vendor: None })),
        ("cartesia", (TtsProvider::Cartesia, CARTESIA)),
    ],
    embedded_standby: StandbyWhen::Late,
};

const DEEPGRAM: Service = Service {
    keys: &["url", "key", "model", "language", "extra"],
    vendor: Some(Vendor { host: "api.deepgram.com", scheme: "ws", variable: "DEEPGRAM_API_KEY", has_body: false }),
};

const OPENAI: Service = Service {
    keys: &["url", "key", "model", "extra"],
    vendor: Some(Vendor { host: "api.openai.com", scheme: "http", variable: "OPENAI_API_KEY", has_body: true }),
};

const CARTESIA: Service = Service {
    keys: &["url", "key", "model", "voice", "language", "extra"],
    vendor: Some(Vendor { host: "api.cartesia.ai", scheme: "ws", variable: "CARTESIA_API_KEY", has_body: true }),
};

impl<P: Copy> StageRules<P> {
    /// Reads the stage, and returns its table for the keys that are its own.
    pub fn read<'a>(&self, top: &Section<'a>) -> Result<(StageConfig<P>, Section<'a>)> {
        let section =
            top.section(self.key, &[endpoint::KEYS, &["provider", "timeout", "standby"], self.own_keys].concat())?;
        let (primary, _) = self.choice(&section)?;
        let timeout =
            section.read("timeout", |field| field.duration(Duration::from_millis(100)..=Duration::from_secs(120)))?;
        let standbys = section.read("standby", |field| field.items(MAX_STANDBYS))?.unwrap_or_default();
        let standbys = standbys.iter().map(|field| self.standby(field.section()?)).collect::<Result<_>>()?;
        Ok((StageConfig { primary, standbys, timeout: timeout.unwrap_or(self.timeout) }, section))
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

    fn choice(&self, section: &Section<'_>) -> Result<(Choice<P>, Service)> {
        let (provider, service) =
            section.read("provider", |field| field.choice(self.providers))?.unwrap_or(self.providers[0].1);
        let foreign = |key: &str| endpoint::KEYS.contains(&key) && !service.keys.contains(&key);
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
