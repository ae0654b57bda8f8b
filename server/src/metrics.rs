//! What `/metrics` serves. It is read off the same records as the API, and no label holds anything a caller chose.

mod families;
mod gateway;
mod gen_ai;
mod providers;
mod state;
mod totals;
mod turns;

use std::sync::Arc;

use antiphon_runtime::{CallRecord, Stamps, TurnRecord};
use antiphon_telephony::Media;
use families::{Counters, Histograms, Labels, counters, histograms, labels};
use gateway::GatewayMetrics;
use gen_ai::GenAiMetrics;
use prometheus_client::collector::Collector;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use state::State;
use turns::TurnMetrics;

use crate::switchboard::Switchboard;

/// The type of what [`Metrics::render`] returns.
pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const CALL_SECONDS: &[f64] = &[1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0];
const JITTER_SECONDS: &[f64] = &[0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2];
const LOSS_RATIOS: &[f64] = &[0.0, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];

/// The server's metrics.
pub struct Metrics {
    registry: Registry,
    live: Family<Labels, Gauge>,
    started: Counters,
    ended: Counters,
    refused: Counters,
    diverted: Counters,
    webhooks: Counters,
    reloads: Counters,
    length: Histograms,
    jitter: Histograms,
    loss: Histograms,
    records_dropped: Counter,
    turns: TurnMetrics,
    gen_ai: GenAiMetrics,
    gateway: GatewayMetrics,
    state: State,
}

impl Metrics {
    /// The counters of `media` are read at each scrape.
    pub fn new(media: Media) -> Self {
        let mut registry = Registry::default();
        let gen_ai = GenAiMetrics::new(registry.sub_registry_with_prefix("gen_ai_client"));
        let own = registry.sub_registry_with_prefix("antiphon");
        let (live, records_dropped) = (Family::default(), Counter::default());
        own.register("calls_active", "Calls in progress", live.clone());
        own.register("records_dropped", "Call records that could not be stored", records_dropped.clone());
        own.register_collector(Box::new(totals::Totals(media)));
        let state = State::default();
        own.register_collector(Box::new(state.clone()));
        Self {
            started: counters(own, "calls_started", "Calls taken"),
            ended: counters(own, "calls_ended", "Calls that ended, by cause"),
            refused: counters(own, "calls_refused", "Calls turned away, by reason"),
            diverted: counters(own, "calls_diverted", "Calls sent to an agent's fallback number"),
            webhooks: counters(own, "webhooks", "Webhooks delivered, retried and dropped"),
            reloads: counters(own, "reloads", "Reloads of the agents' files, by result"),
            length: histograms(own, "call_duration_seconds", "The length of each call", CALL_SECONDS),
            jitter: histograms(own, "rtp_jitter_seconds", "Each call's interarrival jitter at its end", JITTER_SECONDS),
            loss: histograms(own, "rtp_loss_ratio", "The share of each call's packets that were lost", LOSS_RATIOS),
            turns: TurnMetrics::new(own),
            gateway: GatewayMetrics::new(own),
            state,
            registry,
            live,
            records_dropped,
            gen_ai,
        }
    }

    /// Reads these at each scrape too.
    pub fn and(mut self, more: impl Collector) -> Self {
        self.registry.sub_registry_with_prefix("antiphon").register_collector(Box::new(more));
        self
    }

    /// Each call that is counted here must be counted by [`call_ended`](Self::call_ended) too.
    pub fn call_started(&self, call: &CallRecord) {
        self.started.get_or_create(&call_labels(call)).inc();
        self.live.get_or_create(&call_labels(call)).inc();
        self.turns.expect(&call.agent);
    }

    /// Counts a turn, once it is over.
    pub fn turn_finished(&self, agent: &str, turn: &TurnRecord) {
        self.turns.count(agent, turn);
        self.gen_ai.count(turn);
        for (name, stage) in &turn.gateway {
            self.gateway.count(agent, name, stage.duration_ms / 1e3, stage.duration_ms > stage.ceiling_ms);
        }
    }

    /// Counts the gateway's stages of a request that is part of no call.
    pub fn gateway_stages(&self, agent: &str, stamps: &Stamps) {
        for stamp in stamps.all() {
            self.gateway.count(agent, stamp.stage.name(), stamp.took.as_secs_f64(), stamp.took > stamp.ceiling);
        }
    }

    /// Reads its calls, its store and its agents' breakers at each scrape.
    pub fn watch(&self, board: &Arc<Switchboard>) {
        let _ = self.state.0.set(Arc::downgrade(board));
    }

    /// Counts a SIGHUP.
    pub fn reloaded(&self, has_worked: bool) {
        self.reloads.get_or_create(&labels([("result", if has_worked { "ok" } else { "failed" })])).inc();
    }

    /// Counts a call's end and how its media fared.
    pub fn call_ended(&self, call: &CallRecord) {
        let series = call_labels(call);
        self.live.get_or_create(&series).dec();
        let cause = labels([("cause", call.end_cause.as_deref().unwrap_or_default())]);
        self.ended.get_or_create(&[series.clone(), cause].concat()).inc();
        if let Some(ended_at) = call.ended_at {
            self.length.get_or_create(&series).observe(ended_at.duration_since(call.started_at).as_secs_f64());
        }
        if let Some(media) = call.media.as_ref().filter(|media| media.packets_received > 0) {
            let expected = media.packets_received + media.packets_lost;
            self.jitter.get_or_create(&series).observe(media.jitter_ms / 1e3);
            self.loss.get_or_create(&series).observe(media.packets_lost as f64 / expected as f64);
        }
    }

    /// Counts a call that was turned away.
    pub fn call_refused(&self, reason: &'static str) {
        self.refused.get_or_create(&labels([("reason", reason)])).inc();
    }

    /// Counts a call that was turned away, and sent to its agent's fallback number.
    pub fn call_diverted(&self, agent: &str) {
        self.diverted.get_or_create(&labels([("agent", agent)])).inc();
    }

    /// Counts what came of an attempt at a webhook.
    pub fn webhook(&self, agent: &str, event: &str, result: &str) {
        self.webhooks.get_or_create(&labels([("agent", agent), ("event", event), ("result", result)])).inc();
    }

    /// Counts a call whose record was not stored.
    pub fn record_dropped(&self) {
        self.records_dropped.inc();
    }

    /// Everything, in the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a `String` does not fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn call_labels(call: &CallRecord) -> Labels {
    labels([("agent", &call.agent), ("transport", &call.transport)])
}
