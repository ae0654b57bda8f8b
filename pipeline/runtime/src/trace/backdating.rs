//! `tracing` cannot start a span in the past, and ours do. Each carries its true times as attributes until it ends.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};

const START: &str = "antiphon.start_ns";
const END: &str = "antiphon.end_ns";

pub(super) fn true_times(start: SystemTime, end: SystemTime) -> [KeyValue; 2] {
    let nanoseconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
    [KeyValue::new(START, nanoseconds(start)), KeyValue::new(END, nanoseconds(end))]
}

/// Moves each span to its true times and passes it on. A span that has none, such as a turn that proved to be a
/// cough, is dropped.
#[derive(Debug)]
pub struct Backdating<P>(pub P);

impl<P: SpanProcessor> SpanProcessor for Backdating<P> {
    fn on_start(&self, span: &mut Span, context: &Context) {
        self.0.on_start(span, context);
    }

    fn on_end(&self, mut span: SpanData) {
        let mut take = |key: &str| {
            let index = span.attributes.iter().position(|attribute| attribute.key.as_str() == key)?;
            let Value::I64(nanoseconds) = span.attributes.remove(index).value else { return None };
            Some(UNIX_EPOCH + Duration::from_nanos(nanoseconds.try_into().ok()?))
        };
        if let (Some(start), Some(end)) = (take(START), take(END)) {
            (span.start_time, span.end_time) = (start, end);
            self.0.on_end(span);
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.0.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
