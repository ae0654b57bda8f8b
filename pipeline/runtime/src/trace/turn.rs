//! The spans of one turn.

use std::time::Duration;

use antiphon_core::{CeilingAction, Interval, Moment, Stage, Timing, TurnReport, Winner};
use opentelemetry::trace::{SpanContext, Status};
use opentelemetry::{Array, KeyValue, Value};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{OpenSpan, Pen};
use crate::record::milliseconds;
use crate::{Agent, ToolRecord, TurnRecord};

pub(super) struct TurnSpans<'a> {
    pub(super) pen: &'a Pen,
    pub(super) report: &'a TurnReport,
    pub(super) record: &'a TurnRecord,
    pub(super) agent: &'a Agent,
}

impl TurnSpans<'_> {
    /// Returns the first `rtp.packetize`, which the reply's first packet links to.
    pub(super) fn write(&self, root: OpenSpan, call: &SpanContext, last_packet: Option<&SpanContext>) -> SpanContext {
        let timing = self.report.timing.as_ref();
        let whole = match timing {
            Some(timing) => Interval::new(timing.speech.end, timing.first_sound.unwrap_or(self.pen.clock.now())),
            None => {
                let at = self.report.playout.map_or(self.pen.clock.now(), |sent| sent.start);
                Interval::new(at, at)
            }
        };
        let turn = self.pen.close(root, whole, self.turn_attributes(), &[call]);
        let stage = |stage, causes: &[&SpanContext]| self.stage(stage, &turn, whole, causes);
        let vad = stage(Stage::Vad, last_packet.as_slice());
        let stt = stage(Stage::Stt, &[&vad]);
        let dispatch = stage(Stage::Dispatch, &[&stt]);
        let ttft = stage(Stage::Ttft, &[&dispatch]);
        let tts = stage(Stage::Tts, &[&ttft]);
        let rtp = stage(Stage::Rtp, &[&tts, &vad]);

        if let Some(timing) = timing {
            if let Some(winner) = &timing.winner {
                let stream = self.record.stream_ms.map(|_| self.stream(timing, winner, &turn, &dispatch));
                self.further_chunks(winner, &turn, stream.as_ref().unwrap_or(&dispatch));
            }
            self.gateway(timing.speech.end, &dispatch);
            self.record.tools.iter().for_each(|run| self.tool(run, timing.speech.end, &turn, &dispatch));
            self.lost_attempts(timing, &turn);
            if let Some(played) = timing.acknowledgement {
                self.pen.write("acknowledgement", &turn, played, Vec::new(), &[&vad]);
            }
        }
        if let Some(played) = self.report.playout {
            self.pen.write(
                "playout",
                &turn,
                played,
                vec![KeyValue::new("interrupted", self.report.interrupted)],
                &[&rtp],
            );
        }
        for barge_in in &self.report.barge_ins {
            let attributes = vec![
                KeyValue::new("barge_in.stop_ms", milliseconds(barge_in.stopped - barge_in.interval.start)),
                KeyValue::new("barge_in.resumed", barge_in.resumed),
            ];
            self.pen.write("barge_in", &turn, barge_in.interval, attributes, &[]);
        }
        rtp
    }

    fn turn_attributes(&self) -> Vec<KeyValue> {
        let record = self.record;
        let mut attributes = vec![
            KeyValue::new("agent", self.agent.file.name.clone()),
            KeyValue::new("turn.id", i64::from(record.id)),
            KeyValue::new("turn.source", record.source.clone()),
            KeyValue::new("turn.interrupted", record.interrupted),
            KeyValue::new("ceiling_ms", record.budget_ms),
        ];
        let texts = [
            ("turn.budget", &record.budget),
            ("turn.cause", &record.cause),
            ("turn.fault", &record.fault),
            ("turn.explanation", &record.explanation),
            ("turn.step", &record.step),
            ("turn.outcome", &record.outcome),
            ("turn.then", &record.then),
        ];
        attributes.extend(texts.into_iter().filter_map(|(key, text)| Some(KeyValue::new(key, text.clone()?))));
        attributes.extend(record.answer_ms.map(|answer| KeyValue::new("turn.answer_ms", answer)));
        if let Some(speculation) = &record.speculation {
            attributes.extend([
                KeyValue::new("speculation.attempts", speculation.attempts as i64),
                KeyValue::new("speculation.hit", speculation.hit),
                KeyValue::new("speculation.saved_ms", speculation.saved_ms),
                KeyValue::new("speculation.wasted_tokens", i64::from(speculation.wasted_tokens)),
            ]);
        }
        if self.agent.file.trace_text {
            let said = [
                ("turn.caller_text", &record.caller_text),
                ("turn.keys", &record.keys),
                ("turn.agent_text", &record.agent_text),
            ];
            attributes.extend(said.map(|(key, text)| KeyValue::new(key, text.clone())));
        }
        attributes
    }

    fn stage(&self, stage: Stage, turn: &SpanContext, whole: Interval, causes: &[&SpanContext]) -> SpanContext {
        let timing = self.report.timing.as_ref();
        let ran = timing.map(|timing| *timing.stage(stage)).unwrap_or_default();
        let mut attributes = vec![KeyValue::new("ceiling_ms", milliseconds(self.agent.file.budget.ceiling(stage)))];
        attributes.extend(ran.action.map(|action| KeyValue::new("action", action.name())));
        if ran.interval.is_none() {
            attributes.push(KeyValue::new("skipped", true));
        } else if let Some(record) = self.record.stages.get(stage.span_name()) {
            attributes.extend(record.provider.clone().map(|provider| KeyValue::new("provider", provider)));
            attributes.extend(record.model.clone().map(|model| KeyValue::new("model", model)));
            attributes.extend(record.z_score.map(|z_score| KeyValue::new("z_score", z_score)));
            attributes.extend(record.outlier.then(|| KeyValue::new("outlier", true)));
        }
        if let Some(split) = self.record.ttft_split_ms.filter(|_| stage == Stage::Ttft) {
            let parts = [
                ("ttft.network_ms", split.network),
                ("ttft.vendor_ms", split.vendor),
                ("ttft.queue_ms", split.queue),
                ("ttft.prefill_ms", split.prefill),
            ];
            attributes.extend(parts.into_iter().filter_map(|(key, part)| Some(KeyValue::new(key, part?))));
        }
        if matches!(stage, Stage::Tts | Stage::Rtp) {
            attributes.push(KeyValue::new("chunk", 0));
        }
        let span = self.pen.open(stage.span_name(), "internal", Some(turn));
        if ran.action == Some(CeilingAction::Failed) {
            span.span.set_status(Status::error("no provider was left"));
        }
        self.pen.close(span, timing.map_or(whole, |timing| timing.placed(stage)), attributes, causes)
    }

    /// Its attributes follow the OpenTelemetry GenAI conventions, version 1.41.
    fn stream(&self, timing: &Timing, winner: &Winner, turn: &SpanContext, dispatch: &SpanContext) -> SpanContext {
        let record = self.record;
        let mut attributes = vec![
            KeyValue::new("gen_ai.operation.name", "chat"),
            KeyValue::new("gen_ai.conversation.id", self.pen.call_id.clone()),
            KeyValue::new("gen_ai.request.stream", true),
            KeyValue::new("gen_ai.request.max_tokens", i64::from(self.agent.file.max_tokens)),
            KeyValue::new("gen_ai.response.time_to_first_chunk", timing.placed(Stage::Ttft).duration().as_secs_f64()),
        ];
        if let Some(ttft) = record.stages.get(Stage::Ttft.span_name()) {
            attributes.extend(ttft.provider.clone().map(|provider| KeyValue::new("gen_ai.provider.name", provider)));
            attributes.extend(ttft.model.clone().map(|model| KeyValue::new("gen_ai.request.model", model)));
        }
        let counts = [
            ("gen_ai.usage.input_tokens", record.input_tokens),
            ("gen_ai.usage.cache_read.input_tokens", record.cached_tokens),
            ("gen_ai.usage.output_tokens", record.output_tokens),
        ];
        attributes.extend(counts.into_iter().filter_map(|(key, count)| Some(KeyValue::new(key, i64::from(count?)))));
        let reasons = record.finish_reason.clone().map(|reason| Value::Array(Array::String(vec![reason.into()])));
        attributes.extend(reasons.map(|reasons| KeyValue::new("gen_ai.response.finish_reasons", reasons)));
        if timing.stage(Stage::Ttft).action == Some(CeilingAction::Failed) {
            attributes.push(KeyValue::new("error.type", "stream_dropped"));
        }
        self.pen.close(self.pen.open("llm.stream", "client", Some(turn)), winner.stream, attributes, &[dispatch])
    }

    /// Its name and attributes follow the same conventions. Its arguments are the caller's words, so they are left out.
    fn tool(&self, run: &ToolRecord, last_sample: Moment, turn: &SpanContext, dispatch: &SpanContext) {
        let mut attributes = vec![
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new("gen_ai.tool.name", run.name.clone()),
            KeyValue::new("tool.result", run.result.clone()),
            KeyValue::new("tool.writes", run.writes),
        ];
        let span = self.pen.open(&format!("execute_tool {}", run.name), "internal", Some(turn));
        // Finding nothing, a conflict and a 4xx are answers that a flow expects.
        if matches!(&*run.result, "error" | "timeout" | "unknown") || run.result.starts_with('5') {
            span.span.set_status(Status::error(run.result.clone()));
            attributes.push(KeyValue::new("error.type", run.result.clone()));
        }
        self.pen.close(span, interval(last_sample, run.start_ms, run.duration_ms), attributes, &[dispatch]);
    }

    fn gateway(&self, last_sample: Moment, dispatch: &SpanContext) {
        for (name, stage) in &self.record.gateway {
            let mut attributes = vec![KeyValue::new("ceiling_ms", stage.ceiling_ms)];
            attributes.extend(stage.note.clone().map(|note| KeyValue::new("note", note)));
            self.pen.write(name, dispatch, interval(last_sample, stage.start_ms, stage.duration_ms), attributes, &[]);
        }
    }

    fn further_chunks(&self, winner: &Winner, turn: &SpanContext, writer: &SpanContext) {
        for (index, chunk) in winner.chunks.iter().enumerate().skip(1) {
            let number = KeyValue::new("chunk", index as i64);
            let attributes = vec![number.clone(), KeyValue::new("characters", chunk.characters as i64)];
            let voiced = self.pen.write(Stage::Tts.span_name(), turn, chunk.voicing, attributes, &[writer]);
            if let Some(packetizing) = chunk.packetizing {
                self.pen.write(Stage::Rtp.span_name(), turn, packetizing, vec![number], &[&voiced]);
            }
        }
    }

    fn lost_attempts(&self, timing: &Timing, turn: &SpanContext) {
        for lost in &timing.lost {
            let attributes = vec![
                KeyValue::new("attempt.loss", lost.loss.name()),
                KeyValue::new("attempt.wasted_tokens", i64::from(lost.tokens)),
                KeyValue::new("attempt.wasted_characters", lost.characters as i64),
            ];
            self.pen.write("attempt", turn, lost.interval, attributes, &[]);
        }
    }
}

fn interval(last_sample: Moment, start_ms: f64, duration_ms: f64) -> Interval {
    let duration = |milliseconds: f64| Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default();
    // One of the two is zero, since speculative work may begin before the last sample.
    let began = Moment((last_sample.0 + duration(start_ms)).saturating_sub(duration(-start_ms)));
    Interval::new(began, began + duration(duration_ms))
}
