//! The queue between calls and the collector. Every span that enters it is counted as exported or as dropped.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::{OTelSdkError, OTelSdkResult};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, Span, SpanData, SpanExporter, SpanProcessor};

use super::otlp::variable;

/// Three seconds of 50 calls under `--trace-frames`. When the queue is full, new spans are dropped.
const DEFAULT_CAPACITY: u64 = 16_384;
/// The queue is allocated whole at the start.
const MAX_CAPACITY: u64 = 1 << 20;
/// Short, so that a turn's trace is there by the time somebody clicks on it.
const DEFAULT_DELAY_MS: u64 = 1000;

static WAITING: AtomicU64 = AtomicU64::new(0);
static EXPORTED: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Spans that the collector accepted.
pub fn spans_exported() -> u64 {
    EXPORTED.load(Ordering::Relaxed)
}

/// Spans that found the queue full, or that the collector did not take.
pub fn spans_dropped() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

/// The SDK's batch processor does not tell what it drops, so this turns spans away before it would.
#[derive(Debug)]
pub(super) struct SpanQueue {
    batches: BatchSpanProcessor,
    capacity: u64,
}

impl SpanQueue {
    pub(super) fn new(exporter: impl SpanExporter + 'static, collector: String) -> Result<Self, String> {
        let capacity = number("OTEL_BSP_MAX_QUEUE_SIZE", DEFAULT_CAPACITY, MAX_CAPACITY)?;
        let delay = number("OTEL_BSP_SCHEDULE_DELAY", DEFAULT_DELAY_MS, 3_600_000)?;
        let config = BatchConfigBuilder::default()
            .with_max_queue_size(capacity as usize)
            .with_scheduled_delay(Duration::from_millis(delay))
            .build();
        let exporter = CountingExporter { exporter, collector, warning: Once::new() };
        Ok(Self { batches: BatchSpanProcessor::new(exporter, config), capacity })
    }
}

fn number(name: &str, default: u64, most: u64) -> Result<u64, String> {
    let Some(text) = variable(name) else { return Ok(default) };
    let parsed = text.parse().ok().filter(|number| (1..=most).contains(number));
    parsed.ok_or_else(|| format!("{name} is `{text}`; use a whole number from 1 to {most}"))
}

impl SpanProcessor for SpanQueue {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        let admit = |waiting| (waiting < self.capacity).then_some(waiting + 1);
        if WAITING.fetch_update(Ordering::Relaxed, Ordering::Relaxed, admit).is_ok() {
            self.batches.on_end(span);
        } else {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.batches.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.batches.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.batches.set_resource(resource);
    }
}

#[derive(Debug)]
struct CountingExporter<E> {
    exporter: E,
    collector: String,
    warning: Once,
}

impl<E: SpanExporter> SpanExporter for CountingExporter<E> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len() as u64;
        WAITING.fetch_sub(spans, Ordering::Relaxed);
        let result = self.exporter.export(batch).await;
        if result.is_ok() { &EXPORTED } else { &DROPPED }.fetch_add(spans, Ordering::Relaxed);
        if let Err(error) = &result {
            self.warning.call_once(|| {
                let cause = match error {
                    OTelSdkError::InternalFailure(cause) => cause.clone(),
                    other => other.to_string(),
                };
                tracing::warn!(
                    "traces are dropped until a collector takes them at {}: {cause}. Start one, such as Jaeger; \
                     OTEL_TRACES_EXPORTER=none turns tracing off. This is said only once.",
                    self.collector
                );
            });
        }
        result
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
