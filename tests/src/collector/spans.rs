//! Spans as they came off the wire, and ways to find them.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1 as wire;
use serde_json::{Map, Value};

/// The six stages of a turn, in order.
pub const STAGES: [&str; 6] = ["vad.silence", "stt.finalize", "llm.dispatch", "llm.ttft", "tts.chunk", "rtp.packetize"];

/// Names a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpanRef {
    /// Its trace.
    pub trace: u128,
    /// Its place in the trace.
    pub span: u64,
}

/// One span.
#[derive(Clone, Debug)]
pub struct Span {
    /// Its name.
    pub name: String,
    /// Its ids.
    pub id: SpanRef,
    /// `None` for a root.
    pub parent: Option<SpanRef>,
    /// `internal`, `server`, `client` and so on.
    pub kind: String,
    /// Since the Unix epoch.
    pub start: Duration,
    /// Since the Unix epoch.
    pub end: Duration,
    /// Its attributes.
    pub attributes: Map<String, Value>,
    /// What caused it.
    pub links: Vec<SpanRef>,
    /// The message of an error status.
    pub error: Option<String>,
    /// The attributes of the process that sent it.
    pub resource: Arc<Map<String, Value>>,
}

impl Span {
    /// Null if it is absent.
    pub fn attribute(&self, key: &str) -> &Value {
        self.attributes.get(key).unwrap_or(&Value::Null)
    }

    /// Its length.
    pub fn milliseconds(&self) -> f64 {
        (self.end - self.start).as_secs_f64() * 1e3
    }

    /// As the API gives it.
    pub fn trace_id(&self) -> String {
        format!("{:032x}", self.id.trace)
    }
}

/// Spans, in the order in which they came.
#[derive(Clone, Debug, Default)]
pub struct Spans(pub Vec<Span>);

impl Spans {
    /// Those with this name.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Span> {
        self.0.iter().filter(move |span| span.name == name)
    }

    /// The only one with this name. Panics if there are none or several.
    pub fn one(&self, name: &str) -> &Span {
        self.only(name, |span| span.name == name)
    }

    /// The span with these ids.
    pub fn get(&self, id: SpanRef) -> Option<&Span> {
        self.0.iter().find(|span| span.id == id)
    }

    /// Those with this `call.id`.
    pub fn of_call(&self, call_id: &str) -> Self {
        Self(self.0.iter().filter(|span| span.attribute("call.id") == call_id).cloned().collect())
    }

    /// One trace, by a `trace_id` from the API.
    pub fn trace(&self, trace_id: &str) -> Self {
        Self(self.0.iter().filter(|span| span.trace_id() == trace_id).cloned().collect())
    }

    /// In a turn's trace, one of the [`STAGES`]. Later chunks are not stages.
    pub fn stage(&self, name: &str) -> &Span {
        self.only(name, |span| span.name == name && span.attribute("chunk").as_u64().unwrap_or(0) == 0)
    }

    fn only(&self, name: &str, wanted: impl Fn(&Span) -> bool) -> &Span {
        let found: Vec<_> = self.0.iter().filter(|span| wanted(span)).collect();
        let names = || self.0.iter().map(|span| span.name.as_str()).collect::<Vec<_>>();
        assert_eq!(found.len(), 1, "expected one `{name}` among {:?}", names());
        found[0]
    }
}

pub(super) fn read(request: ExportTraceServiceRequest) -> Vec<Span> {
    let mut spans = Vec::new();
    for batch in request.resource_spans {
        let resource = Arc::new(read_attributes(batch.resource.unwrap_or_default().attributes));
        let sent = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
        spans.extend(sent.map(|span| read_span(span, resource.clone())));
    }
    spans
}

fn read_span(span: wire::Span, resource: Arc<Map<String, Value>>) -> Span {
    let failed = span.status.clone().filter(|status| status.code() == wire::status::StatusCode::Error);
    Span {
        id: read_ids(&span.trace_id, &span.span_id),
        parent: Some(read_ids(&span.trace_id, &span.parent_span_id)).filter(|parent| parent.span != 0),
        kind: span.kind().as_str_name().trim_start_matches("SPAN_KIND_").to_ascii_lowercase(),
        start: Duration::from_nanos(span.start_time_unix_nano),
        end: Duration::from_nanos(span.end_time_unix_nano),
        links: span.links.iter().map(|link| read_ids(&link.trace_id, &link.span_id)).collect(),
        error: failed.map(|status| status.message),
        attributes: read_attributes(span.attributes),
        name: span.name,
        resource,
    }
}

fn read_ids(trace: &[u8], span: &[u8]) -> SpanRef {
    SpanRef {
        trace: trace.try_into().map_or(0, u128::from_be_bytes),
        span: span.try_into().map_or(0, u64::from_be_bytes),
    }
}

fn read_attributes(attributes: Vec<KeyValue>) -> Map<String, Value> {
    attributes.into_iter().map(|pair| (pair.key, read_value(pair.value.unwrap_or_default()))).collect()
}

fn read_value(value: AnyValue) -> Value {
    match value.value {
        Some(any_value::Value::StringValue(text)) => text.into(),
        Some(any_value::Value::BoolValue(flag)) => flag.into(),
        Some(any_value::Value::IntValue(number)) => number.into(),
        Some(any_value::Value::DoubleValue(number)) => number.into(),
        Some(any_value::Value::ArrayValue(array)) => array.values.into_iter().map(read_value).collect(),
        _ => Value::Null,
    }
}
