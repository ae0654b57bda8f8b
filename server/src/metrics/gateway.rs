//! The gateway's stages, for calls and for the text endpoint alike.

use prometheus_client::registry::Registry;

use super::families::{Counters, Histograms, counters, histograms, labels};

/// Every ceiling is a bound.
const SECONDS: &[f64] = &[
    0.00001, 0.000025, 0.00005, 0.0001, 0.0002, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.14, 0.25, 0.5,
    1.0, 2.5, 10.0,
];

pub(super) struct GatewayMetrics {
    durations: Histograms,
    over_ceiling: Counters,
}

impl GatewayMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            durations: histograms(registry, "gateway_stage_duration_seconds", "Each stage that ran", SECONDS),
            over_ceiling: counters(registry, "gateway_over_ceiling", "Stages that took longer than their ceiling"),
        }
    }

    pub(super) fn count(&self, agent: &str, stage: &str, seconds: f64, is_over_ceiling: bool) {
        let series = labels([("agent", agent), ("stage", stage)]);
        self.durations.get_or_create(&series).observe(seconds);
        self.over_ceiling.get_or_create(&series).inc_by(is_over_ceiling.into());
    }
}
