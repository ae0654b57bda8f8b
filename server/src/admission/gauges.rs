//! Admission's figures in `/metrics`, read at each scrape.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use super::Admission;
use super::footprint::PARTS;

pub struct Gauges(pub Arc<Admission>);

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let state = self.0.state.lock();
        let (ledger, tasks) = (&state.ledger, tokio::runtime::Handle::try_current().ok());
        let free_bytes = ledger.capacity.free_memory.map(|megabytes| megabytes * 1_048_576.0);
        for (name, help, value) in [
            ("tasks", "Asynchronous tasks that are alive.", tasks.map(|it| it.metrics().num_alive_tasks() as f64)),
            ("admission_cores_allowed", "The cores that calls may fill.", Some(ledger.allowed_cores())),
            ("admission_memory_free_bytes", "What the machine and its cgroups have left.", free_bytes),
        ] {
            if let Some(value) = value {
                ConstGauge::new(value).encode(encoder.encode_descriptor(name, help, None, MetricType::Gauge)?)?;
            }
        }
        for (name, help, values) in [
            ("admission_cores_used", "The cores lately used while calls were live.", ledger.accounts.map(|it| it.load)),
            ("admission_cores_expected", "The cores that the live calls will use.", ledger.expected(None)),
            ("admission_cores_per_call", "The cores that one more call takes.", ledger.accounts.map(|it| it.cost)),
        ] {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (part, value) in PARTS.iter().zip(values) {
                ConstGauge::new(value).encode(family.encode_family(&[("part", part.name)])?)?;
            }
        }
        let help = "Calls refused for want of headroom.";
        let mut family = encoder.encode_descriptor("admission_refused", help, None, MetricType::Counter)?;
        for (resource, calls) in [("cpu", state.short_of_cpu), ("memory", state.short_of_memory)] {
            ConstCounter::new(calls).encode(family.encode_family(&[("short_of", resource)])?)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Gauges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Gauges").finish_non_exhaustive()
    }
}
