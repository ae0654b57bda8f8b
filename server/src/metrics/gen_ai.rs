//! The LLM's histograms, with the names and bounds of the OpenTelemetry GenAI conventions, version 1.41.

use antiphon_runtime::TurnRecord;
use prometheus_client::registry::Registry;

use super::families::{Histograms, histograms, labels};

const SECONDS: &[f64] = &[0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92];
const TOKENS: &[f64] = &[
    1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0, 16384.0, 65536.0, 262144.0, 1048576.0, 4194304.0, 16777216.0,
    67108864.0,
];

pub(super) struct GenAiMetrics {
    duration: Histograms,
    first_chunk: Histograms,
    tokens: Histograms,
}

impl GenAiMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            duration: histograms(registry, "operation_duration_seconds", "Request to last token", SECONDS),
            first_chunk: histograms(
                registry,
                "operation_time_to_first_chunk_seconds",
                "Request to first token",
                SECONDS,
            ),
            tokens: histograms(registry, "token_usage", "Tokens of each request that answered", TOKENS),
        }
    }

    pub(super) fn count(&self, turn: &TurnRecord) {
        let Some(ttft) = turn.stages.get("llm.ttft").filter(|_| turn.source == "llm") else { return };
        let (Some(provider), Some(model), Some(stream_ms)) = (&ttft.provider, &ttft.model, turn.stream_ms) else {
            return;
        };
        let series = labels([
            ("gen_ai_operation_name", "chat"),
            ("gen_ai_provider_name", provider),
            ("gen_ai_request_model", model),
        ]);
        self.duration.get_or_create(&series).observe(stream_ms / 1e3);
        self.first_chunk.get_or_create(&series).observe(ttft.duration_ms / 1e3);
        for (kind, tokens) in [("input", turn.input_tokens), ("output", turn.output_tokens)] {
            if let Some(tokens) = tokens {
                let series = [series.clone(), labels([("gen_ai_token_type", kind)])].concat();
                self.tokens.get_or_create(&series).observe(tokens.into());
            }
        }
    }
}
