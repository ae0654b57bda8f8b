//! Logs to standard error, and spans to an OTLP collector. Neither can hold up a call.

mod call_scope;
mod export;
mod format;
mod log_queue;
mod otlp;
mod panics;

use std::io::{self, IsTerminal};
use std::time::Duration;

use antiphon_runtime::{Backdating, SPAN_TARGET};
pub use call_scope::{CallScope, call_fields};
pub use export::{spans_dropped, spans_exported};
pub use format::{Fields, LogFormat, complain, json_line};
pub use log_queue::{LogQueue, lines_dropped};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
pub use panics::panics;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, Registry};

/// Dependencies log each malformed packet, which would let a stranger fill the log. We count those instead.
const DEFAULT_LOG_FILTER: &str = "antiphon=warn";
/// How long a stopping server waits for the collector.
const FLUSH: Duration = Duration::from_secs(3);

/// The process's logs and traces.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    logs: Option<LogQueue>,
}

impl Telemetry {
    /// Logs by `RUST_LOG` and traces by the `OTEL_*` variables. It needs the tokio runtime and a rustls provider.
    pub fn start() -> Result<Self, String> {
        let traces = otlp::Destination::from_environment()?.map(tracer_provider).transpose()?;
        let spans = traces.as_ref().map(|provider| {
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("antiphon"))
                .with_location(false)
                .with_threads(false)
                .with_target(false)
                .with_tracked_inactivity(false)
                .with_context_activation(false)
                .with_filter(
                    filter_fn(|metadata| metadata.target() == SPAN_TARGET).with_max_level_hint(LevelFilter::INFO),
                )
        });
        let logs = LogQueue::start(io::stderr())?;
        let subscriber = tracing_subscriber::registry().with(log_layer(logs.clone())).with(spans);
        subscriber.try_init().map_err(|error| format!("cannot start logging: {error}"))?;
        panics::watch();
        Ok(Self { traces, logs: Some(logs) })
    }

    /// For commands that take no calls.
    pub fn logs_only() -> Self {
        // It fails only if there is a subscriber already, which will do.
        let _ = tracing_subscriber::registry().with(log_layer(io::stderr)).try_init();
        Self { traces: None, logs: None }
    }

    /// Sends what is still queued. It blocks, for a few seconds at most.
    pub fn shutdown(self) {
        // A failed export has been counted and logged where it failed.
        let _ = self.traces.map(|provider| provider.shutdown_with_timeout(FLUSH));
        self.logs.iter().for_each(LogQueue::flush);
    }
}

fn tracer_provider(destination: otlp::Destination) -> Result<SdkTracerProvider, String> {
    let queue = export::SpanQueue::new(destination.exporter()?, destination.to_string())?;
    Ok(SdkTracerProvider::builder().with_span_processor(Backdating(queue)).with_resource(otlp::resource()).build())
}

fn log_layer(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> impl Layer<Registry> {
    let wanted = EnvFilter::new(otlp::variable("RUST_LOG").as_deref().unwrap_or(DEFAULT_LOG_FILTER));
    // With no hint, libraries would offer the log a line for every WebSocket message, only to be refused.
    let harmless = filter_fn(|metadata| metadata.target() != SPAN_TARGET && !shows_keys(metadata))
        .with_max_level_hint(LevelFilter::TRACE);
    // A panic finds its call by this span, whatever RUST_LOG says.
    let calls = filter_fn(|metadata| metadata.target() == call_scope::TARGET).with_max_level_hint(LevelFilter::ERROR);
    let layer = tracing_subscriber::fmt::layer().with_writer(writer);
    let layer = if LogFormat::is_json() {
        layer.event_format(format::JsonEvents).boxed()
    } else {
        let has_colour = io::stderr().is_terminal() && otlp::variable("NO_COLOR").is_none();
        layer.with_ansi(has_colour).with_target(otlp::variable("RUST_LOG").is_some()).boxed()
    };
    layer.with_filter(wanted.and(harmless).or(calls))
}

/// The WebSocket library traces its handshakes with their headers, and every message. The SIP library logs
/// whole messages, whose SDP holds the keys of a call's audio.
fn shows_keys(metadata: &tracing::Metadata<'_>) -> bool {
    let has_message = || ["raw_message", "response"].iter().any(|name| metadata.fields().field(name).is_some());
    *metadata.level() == tracing::Level::TRACE && metadata.target().contains("tungstenite")
        || metadata.target().starts_with("rsipstack") && has_message()
}
