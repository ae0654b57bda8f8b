//! A call's spans. They are written after the fact from the engine's stamps, so they agree with the API.

mod backdating;
mod frames;
mod turn;

use std::collections::HashMap;
use std::time::Duration;

use antiphon_audio::{Heard, Sent};
use antiphon_core::{Interval, Moment, TurnId, TurnReport};
pub use backdating::Backdating;
use frames::FrameSpans;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry::{Context, KeyValue, StringValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::clock::Clock;
use crate::{Agent, CallRecord, TurnRecord};

/// The `tracing` target of every span that is meant for export.
pub const SPAN_TARGET: &str = "antiphon::span";

/// A span whose ids exist and whose times are not known yet. It is exported only if it is closed.
struct OpenSpan {
    span: tracing::Span,
    context: SpanContext,
}

/// Writes spans for one call.
struct Pen {
    call_id: StringValue,
    clock: Clock,
}

impl Pen {
    fn open(&self, name: &str, kind: &str, parent: Option<&SpanContext>) -> OpenSpan {
        let span = tracing::info_span!(target: SPAN_TARGET, parent: None, "span", otel.name = name, otel.kind = kind);
        let _ = span.set_parent(
            parent.map_or_else(Context::new, |parent| Context::new().with_remote_span_context(parent.clone())),
        );
        OpenSpan { context: span.context().span().span_context().clone(), span }
    }

    fn close(&self, open: OpenSpan, when: Interval, attributes: Vec<KeyValue>, causes: &[&SpanContext]) -> SpanContext {
        let times = backdating::true_times(self.clock.wall(when.start), self.clock.wall(when.end));
        for attribute in times.into_iter().chain([KeyValue::new("call.id", self.call_id.clone())]).chain(attributes) {
            open.span.set_attribute(attribute.key, attribute.value);
        }
        // A span that the sampler left out is not exported, so no link may name it.
        causes.iter().filter(|cause| cause.is_sampled()).for_each(|&cause| open.span.add_link(cause.clone()));
        open.context
    }

    fn write(
        &self,
        name: &str,
        parent: &SpanContext,
        when: Interval,
        attributes: Vec<KeyValue>,
        causes: &[&SpanContext],
    ) -> SpanContext {
        self.close(self.open(name, "internal", Some(parent)), when, attributes, causes)
    }
}

pub(crate) struct CallTrace {
    pen: Pen,
    call: OpenSpan,
    answered: Option<Moment>,
    turns: HashMap<TurnId, OpenSpan>,
    frames: Option<FrameSpans>,
}

impl CallTrace {
    pub(crate) fn open(call_id: &str, traceparent: Option<&str>, clock: Clock, trace_frames: bool) -> Self {
        let carrier: HashMap<_, _> =
            traceparent.map(|value| ("traceparent".to_owned(), value.to_owned())).into_iter().collect();
        let parent =
            TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier).span().span_context().clone();
        let pen = Pen { call_id: std::sync::Arc::<str>::from(call_id).into(), clock };
        let call = pen.open("call", "server", parent.is_valid().then_some(&parent));
        let frames = (trace_frames && call.context.is_sampled()).then(|| FrameSpans::new(call.context.clone()));
        Self { pen, call, answered: None, turns: HashMap::new(), frames }
    }

    pub(crate) fn trace_id(&self) -> Option<String> {
        trace_id(&self.call.context)
    }

    pub(crate) fn on_answered(&mut self, at: Moment) {
        self.answered = Some(at);
    }

    pub(crate) fn on_heard(&mut self, heard: &Heard, ends_at_position: Duration) {
        self.frames.iter_mut().for_each(|frames| frames.on_heard(&self.pen, heard, ends_at_position));
    }

    pub(crate) fn on_pause(&mut self, last_speech: Duration) {
        self.frames.iter_mut().for_each(|frames| frames.on_pause(last_speech));
    }

    pub(crate) fn on_sent(&mut self, sent: Sent) {
        self.frames.iter_mut().for_each(|frames| frames.on_sent(&self.pen, sent));
    }

    pub(crate) fn open_turn(&mut self, turn: TurnId) {
        self.turns.insert(turn, self.pen.open("turn", "internal", None));
    }

    pub(crate) fn discard_turn(&mut self, turn: TurnId) {
        self.turns.remove(&turn);
    }

    pub(crate) fn turn_trace_id(&self, turn: TurnId) -> Option<String> {
        trace_id(&self.turns.get(&turn)?.context)
    }

    pub(crate) fn traceparent(&self, turn: TurnId) -> Option<String> {
        let context = &self.turns.get(&turn).filter(|turn| turn.context.is_valid())?.context;
        Some(format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), context.trace_flags().to_u8() & 1))
    }

    pub(crate) fn close_turn(&mut self, report: &TurnReport, record: &TurnRecord, agent: &Agent) {
        let root = self.turns.remove(&report.id).filter(|root| root.context.is_sampled());
        let timing = report.timing.as_ref();
        let last_packet = self.frames.as_ref().and_then(|frames| frames.last_packet(timing?.last_position?));
        let spans = turn::TurnSpans { pen: &self.pen, report, record, agent };
        let packetize = root.map(|root| spans.write(root, &self.call.context, last_packet));
        if let Some(frames) = &mut self.frames {
            frames.write_first_packets(&self.pen, timing.and_then(|timing| timing.clip).zip(packetize.as_ref()));
        }
    }

    pub(crate) fn close(mut self, record: &CallRecord, now: Moment) {
        self.frames.iter_mut().for_each(|frames| frames.write_first_packets(&self.pen, None));
        // Written with its parent, so that it is never an orphan and a tail sampler sees the trace whole.
        let setup = Interval::new(Moment::default(), self.answered.unwrap_or(now));
        self.pen.write("call.setup", &self.call.context, setup, Vec::new(), &[]);
        let mut attributes = vec![
            KeyValue::new("agent", record.agent.clone()),
            KeyValue::new("tenant", record.tenant.clone()),
            KeyValue::new("call.transport", record.transport.clone()),
            KeyValue::new("call.direction", record.direction.clone()),
            KeyValue::new("call.turns", record.turns.len() as i64),
        ];
        attributes.extend(record.end_cause.clone().map(|cause| KeyValue::new("call.end_cause", cause)));
        attributes.extend(record.sip_call_id.clone().map(|id| KeyValue::new("sip.call_id", id)));
        if let Some(media) = &record.media {
            attributes.extend([
                KeyValue::new("rtp.codec", media.codec.clone()),
                KeyValue::new("rtp.packets_received", media.packets_received as i64),
                KeyValue::new("rtp.packets_lost", media.packets_lost as i64),
                KeyValue::new("rtp.packets_dropped", media.packets_dropped as i64),
                KeyValue::new("rtp.packets_sent", media.packets_sent as i64),
                KeyValue::new("rtp.jitter_ms", media.jitter_ms),
            ]);
        }
        self.pen.close(self.call, Interval::new(Moment::default(), now), attributes, &[]);
    }
}

fn trace_id(context: &SpanContext) -> Option<String> {
    context.is_sampled().then(|| context.trace_id().to_string())
}
