//! Tries each of an agent's providers from here, and works out a budget that they can meet.

use std::time::Duration;

use antiphon_core::{Budget, Stage};
use antiphon_providers::{Endpoint, Provider, ProviderError, round_trip};

use super::errand::{QUESTION, RATE, Times};
use super::table_of;
use crate::agent::providers;
use crate::stored::synthesize;
use crate::{Agent, Models};

/// Room over the slowest request that was seen, in percent.
const HEADROOM: u128 = 20;
const STEP_MS: u64 = 10;
const VOICING: Duration = Duration::from_secs(10);

/// What was found of one provider.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finding {
    /// `stt`, `llm`, `tts`, or `small` for the gateway's small LLM.
    pub stage: &'static str,
    /// Its name in the agent file.
    pub provider: &'static str,
    /// Its model.
    pub model: String,
    /// `None` for an embedded model.
    pub host: Option<String>,
    /// `None` for an embedded model, or a server that did not answer.
    pub round_trip: Option<Duration>,
    /// The time to each request's first byte, quickest first.
    pub first_bytes: Result<Vec<Duration>, ProviderError>,
    /// It is the first of its stage that works, so calls would use it.
    pub in_use: bool,
    first_phrase: Duration,
}

impl Finding {
    async fn of(
        stage: &'static str,
        provider: &dyn Provider,
        endpoint: &Endpoint,
        requests: usize,
        errand: impl AsyncFn() -> Result<Times, ProviderError>,
    ) -> Self {
        let info = provider.info();
        let timing = async {
            provider.warm().await?;
            if info.embedded {
                // The first run reads the prompt, which a call has done before anybody speaks.
                errand().await?;
            }
            let mut times = Vec::new();
            for _ in 0..requests {
                times.push(errand().await?);
            }
            times.sort_by_key(|times| times.first_byte);
            Ok::<_, ProviderError>(times)
        };
        let times = timing.await;
        Self {
            stage,
            provider: info.name,
            model: info.model.clone(),
            host: endpoint.host(),
            round_trip: match endpoint.address() {
                Some(address) => round_trip(address).await,
                None => None,
            },
            in_use: times.is_ok(),
            first_phrase: times.iter().flatten().map(|times| times.first_phrase).max().unwrap_or_default(),
            first_bytes: times.map(|times| times.iter().map(|times| times.first_byte).collect()),
        }
    }
}

/// What was found of an agent.
#[derive(Debug)]
#[non_exhaustive]
pub struct Examination {
    /// Every provider, by stage and in the order of use.
    pub findings: Vec<Finding>,
    /// `None` if a stage has no provider that works.
    pub budget: Option<Budget>,
}

impl Agent {
    /// Makes this many requests of each provider, one at a time so that none slows another.
    pub async fn examine(&self, models: &Models, requests: usize) -> Result<Examination, ProviderError> {
        let (speech, mut findings) = (self.sample_speech().await, Vec::<Finding>::new());
        for post in &self.health().posts {
            let (stage, errand) = (table_of(post.stage), async || self.run_errand(post, &speech).await);
            let mut finding = Finding::of(stage, &*post.provider, &post.endpoint, requests, errand).await;
            finding.in_use &= !findings.iter().any(|earlier| earlier.stage == stage && earlier.in_use);
            findings.push(finding);
        }
        if let Some(small) = &self.file.gateway.small {
            let llm = providers::llm(&small.choice, models).await?;
            let errand = async || self.ask(&*llm).await;
            findings.push(Finding::of("small", &*llm, &small.choice.endpoint, requests, errand).await);
        }
        Ok(Examination { budget: fitting_budget(&findings, &self.file.budget), findings })
    }

    /// A question in the agent's own voice, or a second of buzz if it has none that works.
    async fn sample_speech(&self) -> Vec<i16> {
        for tts in &self.tts {
            let session = tts.session(RATE);
            let voicing = synthesize(&*session, RATE, tts.info().name, QUESTION.to_owned());
            if let Ok(Ok(speech)) = tokio::time::timeout(VOICING, voicing).await {
                return speech;
            }
        }
        (0..RATE.hz()).map(|sample| (sample % 64) as i16 * 200 - 6_400).collect()
    }
}

/// The file's own settings stand for the stages that no provider fills.
fn fitting_budget(findings: &[Finding], file: &Budget) -> Option<Budget> {
    let slowest = |stage| {
        let mut of_stage = findings.iter().filter(|finding| finding.stage == table_of(stage)).peekable();
        if of_stage.peek().is_none() {
            return Some((Duration::ZERO, Duration::ZERO));
        }
        let used = of_stage.find(|finding| finding.in_use)?;
        Some((*used.first_bytes.as_ref().ok()?.last()?, used.first_phrase))
    };
    let ((stt, _), (ttft, first_phrase), (tts, _)) =
        (slowest(Stage::Stt)?, slowest(Stage::Ttft)?, slowest(Stage::Tts)?);
    let whole = |time: Duration| Duration::from_millis(time.as_micros().div_ceil(1_000) as u64);
    let ceiling = |took: Duration| {
        let milliseconds = (took.as_micros() * (100 + HEADROOM) / 100_000) as u64;
        Duration::from_millis((milliseconds / STEP_MS + 1) * STEP_MS)
    };
    let [pause, vad, dispatch, rtp] = [file.pause, file.vad, file.dispatch, file.rtp].map(whole);
    let [stt, ttft, tts] = [stt, ttft, first_phrase + tts].map(ceiling);
    let turn = (vad.max(pause + stt + dispatch + ttft + tts) + rtp).max(Duration::from_millis(100));
    Some(Budget { turn, pause, vad, stt, dispatch, ttft, tts, rtp })
}
