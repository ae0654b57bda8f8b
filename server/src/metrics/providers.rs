//! Each provider's breaker, errors and round trip, read at each scrape.

use std::fmt;
use std::sync::Arc;

use antiphon_runtime::ProviderStatus;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use super::families::{Labels, labels};
use crate::switchboard::Desk;

/// Of the agents that are warm.
fn statuses(desks: &[Arc<Desk>]) -> Vec<(Labels, ProviderStatus)> {
    let mut all = Vec::new();
    for agent in desks.iter().filter_map(|desk| desk.agent.get()) {
        for status in agent.provider_statuses() {
            let (name, lane) = (&*agent.file().name, status.lane.to_string());
            let series = [("agent", name), ("stage", status.stage), ("provider", status.provider), ("lane", &lane)];
            all.push((labels(series), status));
        }
    }
    all
}

pub(super) fn encode(desks: &[Arc<Desk>], mut encoder: DescriptorEncoder) -> fmt::Result {
    let statuses = statuses(desks);
    let mut open = encoder.encode_descriptor("breaker_open", "1 while it is open.", None, MetricType::Gauge)?;
    for (series, status) in &statuses {
        ConstGauge::new(i64::from(status.open.is_some())).encode(open.encode_family(series)?)?;
    }
    let mut trips = encoder.encode_descriptor("breaker_trips", "Its openings.", None, MetricType::Counter)?;
    for (series, status) in &statuses {
        for (reason, &count) in &status.trips {
            let series = [series.clone(), labels([("reason", reason)])].concat();
            ConstCounter::new(count).encode(trips.encode_family(&series)?)?;
        }
    }
    let mut errors = encoder.encode_descriptor("provider_errors", "Failed requests.", None, MetricType::Counter)?;
    for (series, status) in &statuses {
        ConstCounter::new(status.errors).encode(errors.encode_family(series)?)?;
    }
    let name = "provider_round_trip_seconds";
    let mut round_trips = encoder.encode_descriptor(name, "As last measured.", None, MetricType::Gauge)?;
    for (series, round_trip) in statuses.iter().filter_map(|(series, status)| Some((series, status.round_trip?))) {
        ConstGauge::new(round_trip.as_secs_f64()).encode(round_trips.encode_family(series)?)?;
    }
    Ok(())
}
