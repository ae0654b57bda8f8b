//! What all the calls of an agent know of its stages and providers: Z-scores, breakers and round trips.

mod doctor;
mod errand;
mod probes;
mod regions;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use antiphon_agent::StageConfig;
use antiphon_core::{Baseline, Lanes, Moment, Stage, StageHealth, Standing, Thresholds, Trial, Trip};
use antiphon_providers::{Endpoint, HealthCheck, Provider};
pub use doctor::{Examination, Finding};
use parking_lot::Mutex;
pub(crate) use regions::choose_regions;

use crate::Agent;
use crate::clock::Clock;

/// The stages that providers fill.
pub(crate) const PROVIDED: [Stage; 3] = [Stage::Stt, Stage::Ttft, Stage::Tts];

/// The stage's table in the agent file.
pub(crate) fn table_of(stage: Stage) -> &'static str {
    if stage == Stage::Ttft { "llm" } else { stage.key() }
}

/// How one provider is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProviderStatus {
    /// `stt`, `llm` or `tts`.
    pub stage: &'static str,
    /// Its place in the stage. The primary is 0.
    pub lane: usize,
    /// Its name in the agent file.
    pub provider: &'static str,
    /// Why its breaker is open, if it is.
    pub open: Option<&'static str>,
    /// How often it has opened, for each reason.
    pub trips: BTreeMap<&'static str, u64>,
    /// Calls' requests that failed.
    pub errors: u64,
    /// As last measured.
    pub round_trip: Option<Duration>,
}

/// One provider of one stage.
pub(crate) struct Post {
    stage: Stage,
    lane: usize,
    provider: Arc<dyn Provider>,
    endpoint: Endpoint,
    pub(crate) host: Option<String>,
    status: Mutex<ProviderStatus>,
}

impl Post {
    pub(crate) fn round_trip(&self) -> Option<Duration> {
        self.status.lock().round_trip
    }

    fn check(&self) -> HealthCheck {
        self.endpoint.watch.health.clone().unwrap_or_default()
    }
}

pub(crate) struct Health {
    agent: String,
    clock: Clock,
    posts: Vec<Post>,
    stages: BTreeMap<Stage, Mutex<(StageHealth, Standing)>>,
    /// Rises when any standing changes, so that a call can check at no cost.
    version: AtomicU64,
    baselines: [Mutex<Baseline>; 6],
}

impl Agent {
    pub(crate) fn health(&self) -> &Health {
        self.health.get_or_init(|| Health::new(self))
    }

    /// The LLM's lanes, in the order in which its breakers would have them tried.
    pub(crate) fn llm_lineup(&self) -> Vec<usize> {
        self.health().standing(Stage::Ttft).lineup
    }

    /// How each provider is doing.
    pub fn provider_statuses(&self) -> Vec<ProviderStatus> {
        self.health().posts.iter().map(|post| post.status.lock().clone()).collect()
    }
}

impl Health {
    fn new(agent: &Agent) -> Self {
        let (file, settings) = (&agent.file, agent.settings());
        let stt = posts(Stage::Stt, &file.stt, agent.stt.iter().map(|stt| stt.clone() as _));
        let llm = posts(Stage::Ttft, &file.llm, agent.llm.iter().map(|llm| llm.clone() as _));
        // A typed agent has no ears, and its voice is not the file's.
        let tts =
            posts(Stage::Tts, &file.tts, agent.tts.iter().filter(|_| !stt.is_empty()).map(|tts| tts.clone() as _));
        let health = |posts: &[Post], lanes: &Lanes| {
            let thresholds = posts.iter().map(Post::check).map(|check| Thresholds {
                interval: check.interval,
                failures: check.failures,
                always_probe: check.page.is_some(),
            });
            let health = StageHealth::new(lanes.lanes.iter().copied().zip(thresholds), file.pinned);
            let standing = health.standing();
            Mutex::new((health, standing))
        };
        let stages = [health(&stt, &settings.stt), health(&llm, &settings.llm), health(&tts, &settings.tts)];
        Self {
            agent: file.name.clone(),
            clock: Clock::since(Instant::now()),
            stages: PROVIDED.into_iter().zip(stages).collect(),
            posts: [stt, llm, tts].into_iter().flatten().collect(),
            version: AtomicU64::new(0),
            baselines: Stage::ALL.map(|stage| Mutex::new(Baseline::of(stage))),
        }
    }

    pub(crate) fn post(&self, stage: Stage, lane: usize) -> Option<&Post> {
        self.posts.iter().find(|post| (post.stage, post.lane) == (stage, lane))
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    pub(crate) fn standing(&self, stage: Stage) -> Standing {
        self.stages.get(&stage).map(|stage| stage.lock().1.clone()).unwrap_or_default()
    }

    /// Takes what became of a request.
    pub(crate) fn record(&self, trial: Trial) {
        let Some(post) = self.post(trial.stage, trial.lane) else { return };
        post.status.lock().errors += u64::from(trial.outcome == antiphon_core::Outcome::Failed);
        self.update(post, "", |stage, now| stage.record(now, trial.lane, trial.outcome));
    }

    /// Where a stage's duration lies among those of the last five minutes. It joins them if it is to be `kept`.
    pub(crate) fn z_score(&self, stage: Stage, took: Duration, kept: bool) -> Option<f64> {
        let mut baseline = self.baselines[stage as usize].lock();
        let now = self.clock.now();
        let z_score = baseline.z_score(now, took);
        if kept {
            baseline.add(now, took);
        }
        z_score
    }

    /// Changes a provider's breaker, and makes known what that leads to. `cause` is for the log.
    fn update<T>(&self, post: &Post, cause: &str, change: impl FnOnce(&mut StageHealth, Moment) -> T) -> T {
        let (stage, known) = &mut *self.stages[&post.stage].lock();
        let result = change(stage, self.clock.now());
        let standing = stage.standing();
        if standing != *known {
            *known = standing;
            self.version.fetch_add(1, Ordering::Release);
        }
        let trip = stage.breaker(post.lane).and_then(|breaker| breaker.trip());
        let mut status = post.status.lock();
        if std::mem::replace(&mut status.open, trip.map(Trip::name)) != status.open {
            trip.into_iter().for_each(|trip| *status.trips.entry(trip.name()).or_default() += 1);
            self.announce(post, trip, cause);
        }
        result
    }

    fn announce(&self, post: &Post, trip: Option<Trip>, cause: &str) {
        let news = match trip {
            None => "is closed again",
            Some(Trip::Failures) => "is open: its requests keep failing",
            Some(Trip::Probes) => "is open: its probes keep failing",
            Some(Trip::Slow) => "is open: it has become slow",
            Some(Trip::Queue) => "is open: its queue is too deep",
        };
        let (name, host) = (post.provider.info().name, post.host.as_deref().unwrap_or("this machine"));
        let cause = if cause.is_empty() { String::new() } else { format!(" ({cause})") };
        tracing::warn!(
            "agent `{}`: the breaker of {} `{name}` at {host} {news}{cause}",
            self.agent,
            table_of(post.stage)
        );
    }
}

fn posts<P>(stage: Stage, config: &StageConfig<P>, providers: impl Iterator<Item = Arc<dyn Provider>>) -> Vec<Post> {
    let choices = std::iter::once(&config.primary).chain(config.standbys.iter().map(|standby| &standby.choice));
    let post = |(lane, (provider, endpoint)): (usize, (Arc<dyn Provider>, Endpoint))| {
        let status = ProviderStatus {
            stage: table_of(stage),
            lane,
            provider: provider.info().name,
            open: None,
            trips: BTreeMap::new(),
            errors: 0,
            round_trip: None,
        };
        Post { stage, lane, provider, host: endpoint.host(), endpoint, status: Mutex::new(status) }
    };
    providers.zip(choices.map(|choice| choice.endpoint.clone())).enumerate().map(post).collect()
}
