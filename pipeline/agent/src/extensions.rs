//! Providers and tools that a program adds in Rust, for agent files to name.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use antiphon_providers::{Endpoint, FailureKind, Llm, ProviderError, Stt, Tts};
use antiphon_tools::{Function, ToolFailure, ToolRun};
use serde_json::Value;

use crate::stage;

static INSTALLED: OnceLock<Extensions> = OnceLock::new();

type Make<T> = Box<dyn Fn(Endpoint) -> Result<Arc<T>, ProviderError> + Send + Sync>;

/// Providers and tools written in Rust. Once installed, any agent file that this process reads can name them.
#[derive(Default)]
pub struct Extensions {
    stt: BTreeMap<&'static str, Make<dyn Stt>>,
    llm: BTreeMap<&'static str, Make<dyn Llm>>,
    tts: BTreeMap<&'static str, Make<dyn Tts>>,
    functions: BTreeMap<&'static str, Function>,
}

impl Extensions {
    /// Adds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `provider = "NAME"` under `[stt]`. `make` gets the section's settings, once for each agent that names it.
    pub fn stt<P: Stt + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(Endpoint) -> Result<P, ProviderError> + Send + Sync + 'static,
    ) -> Self {
        self.stt.insert(name, Box::new(move |endpoint| Ok(Arc::new(make(endpoint)?))));
        self
    }

    /// The same under `[llm]`.
    pub fn llm<P: Llm + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(Endpoint) -> Result<P, ProviderError> + Send + Sync + 'static,
    ) -> Self {
        self.llm.insert(name, Box::new(move |endpoint| Ok(Arc::new(make(endpoint)?))));
        self
    }

    /// The same under `[tts]`.
    pub fn tts<P: Tts + 'static>(
        mut self,
        name: &'static str,
        make: impl Fn(Endpoint) -> Result<P, ProviderError> + Send + Sync + 'static,
    ) -> Self {
        self.tts.insert(name, Box::new(move |endpoint| Ok(Arc::new(make(endpoint)?))));
        self
    }

    /// Adds `function = "NAME"` for tools. An object in its reply is one row, and a list of objects is several.
    pub fn tool<F>(mut self, name: &'static str, function: impl Fn(ToolRun) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, ToolFailure>> + Send + 'static,
    {
        self.functions.insert(name, Function::new(function));
        self
    }

    /// Call it once, before any agent file is read. It fails the second time.
    ///
    /// A provider here wins over a built-in one of the same name, so a later release cannot take a name away.
    pub fn install(self) -> Result<(), String> {
        if [self.stt.keys().collect::<Vec<_>>(), self.llm.keys().collect(), self.tts.keys().collect()]
            .concat()
            .contains(&&stage::LOCAL)
        {
            return Err(format!("`{}` names the embedded models; choose another name", stage::LOCAL));
        }
        INSTALLED.set(self).map_err(|_| "extensions are already installed".into())
    }
}

fn names<T>(of: impl Fn(&Extensions) -> &BTreeMap<&'static str, T>) -> Vec<&'static str> {
    INSTALLED.get().map(|installed| of(installed).keys().copied().collect()).unwrap_or_default()
}

fn make<T: ?Sized>(maker: Option<&Make<T>>, name: &'static str, endpoint: Endpoint) -> Result<Arc<T>, ProviderError> {
    maker.ok_or_else(|| ProviderError::new(name, FailureKind::Refused, "this program has no such provider"))?(endpoint)
}

pub(crate) fn stt_names() -> Vec<&'static str> {
    names(|installed| &installed.stt)
}

pub(crate) fn llm_names() -> Vec<&'static str> {
    names(|installed| &installed.llm)
}

pub(crate) fn tts_names() -> Vec<&'static str> {
    names(|installed| &installed.tts)
}

pub(crate) fn functions() -> Vec<(&'static str, &'static Function)> {
    INSTALLED
        .get()
        .iter()
        .flat_map(|installed| &installed.functions)
        .map(|(name, function)| (*name, function))
        .collect()
}

/// Makes the recogniser that was installed under this name.
pub fn make_stt(name: &'static str, endpoint: Endpoint) -> Result<Arc<dyn Stt>, ProviderError> {
    make(INSTALLED.get().and_then(|installed| installed.stt.get(name)), name, endpoint)
}

/// Makes the LLM that was installed under this name.
pub fn make_llm(name: &'static str, endpoint: Endpoint) -> Result<Arc<dyn Llm>, ProviderError> {
    make(INSTALLED.get().and_then(|installed| installed.llm.get(name)), name, endpoint)
}

/// Makes the synthesiser that was installed under this name.
pub fn make_tts(name: &'static str, endpoint: Endpoint) -> Result<Arc<dyn Tts>, ProviderError> {
    make(INSTALLED.get().and_then(|installed| installed.tts.get(name)), name, endpoint)
}
