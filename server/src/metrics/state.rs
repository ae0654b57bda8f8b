//! How the server stands, read off its switchboard at each scrape.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::gauge::ConstGauge;

use super::providers;
use crate::switchboard::Switchboard;

/// The switchboard owns the metrics, and is made after them.
#[derive(Clone, Debug, Default)]
pub(super) struct State(pub(super) Arc<OnceLock<Weak<Switchboard>>>);

impl Collector for State {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(board) = self.0.get().and_then(Weak::upgrade) else { return Ok(()) };
        let store = board.store.health();
        let gauges = [
            ("live_calls", "Calls in progress, of all agents.", board.live_calls() as i64),
            ("max_calls", "The most calls that the server takes.", board.max_calls.into()),
            ("draining", "1 after SIGTERM.", board.is_draining().into()),
            ("agents_retired", "Agents that a reload replaced and calls still use.", board.retired_agents() as i64),
            ("database_up", "1 while the database takes writes.", store.is_up.into()),
            ("spool_records", "Records that wait on disk for the database.", store.spooled as i64),
            ("spool_bytes", "Their size.", store.spooled_bytes as i64),
        ];
        for (name, help, value) in gauges {
            let gauge = ConstGauge::new(value);
            gauge.encode(encoder.encode_descriptor(name, help, None, gauge.metric_type())?)?;
        }
        providers::encode(&board.desks(), encoder)
    }
}
