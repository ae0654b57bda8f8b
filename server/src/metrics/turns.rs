//! Latency, stages, ceilings, tools and speculation.

use antiphon_runtime::{SpeculationRecord, TurnRecord};
use prometheus_client::registry::Registry;

use super::families::{Counters, Histograms, counters, histograms, labels};

/// From a dispatch of microseconds to a hard timeout. Every default ceiling is a bound.
const STAGE_SECONDS: &[f64] = &[
    0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14,
    0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.8, 1.0, 2.0, 5.0, 10.0,
];
const TURN_SECONDS: &[f64] =
    &[0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7, 0.8, 0.9, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0];
const VERDICTS: [&str; 4] = ["met", "covered", "held", "missed"];

pub(super) struct TurnMetrics {
    verdicts: Counters,
    causes: Counters,
    faults: Counters,
    outliers: Counters,
    replies: Counters,
    interrupted: Counters,
    cache_hits: Counters,
    tool_runs: Counters,
    tool_time: Histograms,
    latency: Histograms,
    answer: Histograms,
    stages: Histograms,
    actions: Counters,
    hits: Counters,
    saved: Histograms,
    lost: Counters,
    wasted_tokens: Counters,
    wasted_characters: Counters,
    wasted_time: Histograms,
}

impl TurnMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            verdicts: counters(registry, "turns", "Turns, by how they fared against the budget"),
            causes: counters(registry, "turns_not_met", "Turns that were not met, by the stage to blame"),
            faults: counters(registry, "turn_faults", "Turns that were not met, by whose fault it was"),
            outliers: counters(registry, "stage_outliers", "Stages whose Z-score was over 3"),
            replies: counters(registry, "replies", "Replies and prompts, by what made them"),
            interrupted: counters(registry, "replies_interrupted", "Replies that were not played to their end"),
            cache_hits: counters(registry, "cache_hits", "Replies that were a stored or learned answer"),
            tool_runs: counters(registry, "tool_runs", "Runs of tools, by the branch that they took"),
            tool_time: histograms(registry, "tool_duration_seconds", "Each run of a tool", STAGE_SECONDS),
            latency: histograms(registry, "turn_latency_seconds", "Last speech sample to first sound", TURN_SECONDS),
            answer: histograms(registry, "turn_answer_seconds", "Last speech sample to the real answer", TURN_SECONDS),
            stages: histograms(registry, "stage_duration_seconds", "Each stage that ran", STAGE_SECONDS),
            actions: counters(registry, "ceiling_actions", "What was done when a stage was late or failed"),
            hits: counters(registry, "speculation_hits", "Turns whose reply was begun before the commit"),
            saved: histograms(registry, "speculation_saved_seconds", "Work done before the commit", TURN_SECONDS),
            lost: counters(registry, "attempts_lost", "Attempts that did not answer, by reason"),
            wasted_tokens: counters(registry, "speculation_wasted_tokens", "LLM tokens of lost attempts"),
            wasted_characters: counters(registry, "speculation_wasted_characters", "TTS characters of lost attempts"),
            wasted_time: histograms(registry, "speculation_wasted_seconds", "Each lost attempt's run", TURN_SECONDS),
        }
    }

    /// Starts an agent's verdicts at zero, since Prometheus sees no increase in a series' first sample.
    pub(super) fn expect(&self, agent: &str) {
        for verdict in VERDICTS {
            self.verdicts.get_or_create(&labels([("agent", agent), ("budget", verdict)])).inc_by(0);
        }
    }

    pub(super) fn count(&self, agent: &str, turn: &TurnRecord) {
        let by_agent = labels([("agent", agent)]);
        for (family, name, value) in [
            (&self.verdicts, "budget", turn.budget.as_deref()),
            (&self.causes, "cause", turn.cause.as_deref()),
            (&self.faults, "fault", turn.fault.as_deref()),
            (&self.replies, "source", Some(&turn.source)),
        ] {
            if let Some(value) = value {
                family.get_or_create(&labels([("agent", agent), (name, value)])).inc();
            }
        }
        self.interrupted.get_or_create(&by_agent).inc_by(turn.interrupted.into());
        self.cache_hits.get_or_create(&by_agent).inc_by((turn.source == "cache").into());
        for run in &turn.tools {
            let series = labels([("agent", agent), ("tool", &run.name)]);
            self.tool_time.get_or_create(&series).observe(run.duration_ms / 1e3);
            self.tool_runs.get_or_create(&[series, labels([("result", &run.result)])].concat()).inc();
        }
        for (family, milliseconds) in [(&self.latency, turn.latency_ms), (&self.answer, turn.answer_ms)] {
            if let Some(milliseconds) = milliseconds {
                family.get_or_create(&by_agent).observe(milliseconds / 1e3);
            }
        }
        for (name, stage) in &turn.stages {
            if !stage.skipped {
                let provider = stage.provider.as_deref().unwrap_or_default();
                let series = labels([("agent", agent), ("stage", name), ("provider", provider)]);
                self.stages.get_or_create(&series).observe(stage.duration_ms / 1e3);
                self.outliers.get_or_create(&series).inc_by(stage.outlier.into());
            }
            if let Some(action) = &stage.action {
                self.actions.get_or_create(&labels([("agent", agent), ("stage", name), ("action", action)])).inc();
            }
        }
        if let Some(speculation) = &turn.speculation {
            self.count_speculation(agent, speculation);
        }
    }

    fn count_speculation(&self, agent: &str, speculation: &SpeculationRecord) {
        let by_agent = labels([("agent", agent)]);
        self.hits.get_or_create(&by_agent).inc_by(speculation.hit.into());
        self.saved.get_or_create(&by_agent).observe(speculation.saved_ms / 1e3);
        self.wasted_tokens.get_or_create(&by_agent).inc_by(speculation.wasted_tokens.into());
        self.wasted_characters.get_or_create(&by_agent).inc_by(speculation.wasted_characters as u64);
        for lost in &speculation.lost {
            self.lost.get_or_create(&labels([("agent", agent), ("reason", &lost.reason)])).inc();
            self.wasted_time.get_or_create(&by_agent).observe(lost.duration_ms / 1e3);
        }
    }
}
