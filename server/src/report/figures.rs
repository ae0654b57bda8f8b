//! Adds calls up into the report's tables.

use std::collections::BTreeMap;

use antiphon_runtime::{CallRecord, ProviderRecord, Used};
use serde_json::{Value, json};

use super::terms::Terms;
use crate::stats::Quantiles;
use crate::table::{Table, rounded};

/// The stages that vendors fill, in order: each one's table in the agent file, and its span.
const STAGES: [(&str, &str); 3] = [("stt", "stt.finalize"), ("llm", "llm.ttft"), ("tts", "tts.chunk")];

#[derive(Default)]
struct Vendor {
    /// Its records, added up.
    sum: ProviderRecord,
    breaches: usize,
}

#[derive(Default)]
struct Source {
    answers_ms: Vec<f64>,
    turns: usize,
    met: usize,
}

#[derive(Default)]
pub(super) struct Figures {
    terms: Terms,
    calls: usize,
    vendors: BTreeMap<(Option<usize>, String, String, Option<String>), Vendor>,
    sources: BTreeMap<String, Source>,
    faults: BTreeMap<(Option<String>, String), usize>,
}

impl Figures {
    pub(super) fn new(terms: Terms) -> Self {
        Self { terms, ..Self::default() }
    }

    /// Calls come newest first.
    pub(super) fn add(&mut self, call: &CallRecord) {
        self.calls += 1;
        for turn in call.turns.iter().filter(|turn| turn.budget.is_some()) {
            let source = self.sources.entry(turn.source.clone()).or_default();
            source.turns += 1;
            source.met += usize::from(turn.budget.as_deref() == Some("met"));
            source.answers_ms.extend(turn.answer_ms.or(turn.latency_ms));
            if let Some(cause) = &turn.cause {
                *self.faults.entry((turn.fault.clone(), cause.clone())).or_default() += 1;
            }
        }
        if call.providers.is_empty() {
            from_the_turns(call).iter().for_each(|record| self.add_provider(record));
        }
        call.providers.iter().for_each(|record| self.add_provider(record));
    }

    fn add_provider(&mut self, record: &ProviderRecord) {
        let order = STAGES.iter().position(|(stage, _)| *stage == record.stage);
        let key = (order, record.provider.clone(), record.model.clone(), record.host.clone());
        let Vendor { sum, breaches } = self.vendors.entry(key).or_default();
        if sum.stage.is_empty() {
            (sum.stage, sum.provider) = (record.stage.clone(), record.provider.clone());
            (sum.model, sum.host, sum.ceiling_ms) = (record.model.clone(), record.host.clone(), record.ceiling_ms);
        }
        let sla = self.terms.sla(record);
        *breaches += record.first_byte_ms.iter().filter(|&&took| took > sla).count() + record.outrun_ms.len();
        sum.first_byte_ms.extend(&record.first_byte_ms);
        sum.outrun_ms.extend(&record.outrun_ms);
        sum.errors += record.errors;
        sum.used += record.used;
        sum.speculation += record.speculation;
        sum.failover += record.failover;
    }

    pub(super) fn tables(&self) -> [(&'static str, Table); 5] {
        let turns: usize = self.sources.values().map(|source| source.turns).sum();
        let met: usize = self.sources.values().map(|source| source.met).sum();
        let total = |part: fn(&ProviderRecord) -> &Used| {
            let costs = self.vendors.values().map(|Vendor { sum, .. }| self.terms.cost(sum, part(sum)));
            costs.sum::<Option<f64>>().filter(|_| !self.vendors.is_empty())
        };
        let (cost, speculation) = (total(|sum| &sum.used), total(|sum| &sum.speculation));
        let summary = json!({
            "calls": self.calls,
            "turns": turns,
            "met_percent": percent(met as f64, turns as f64),
            "cost": cost.map(money),
            "speculation_cost": speculation.map(money),
            "speculation_percent": speculation.zip(cost).and_then(|(part, whole)| percent(part, whole)),
        });
        let sources = self.sources.iter().map(|(name, source)| {
            let [p50, p95, p99] = percentiles(source.answers_ms.iter());
            let met = percent(source.met as f64, source.turns as f64);
            json!({"source": name, "turns": source.turns, "p50_ms": p50, "p95_ms": p95, "p99_ms": p99, "met_percent": met})
        });
        let faults =
            self.faults.iter().map(|((fault, cause), turns)| json!({"fault": fault, "cause": cause, "turns": turns}));
        [
            ("summary", Table::of([summary])),
            ("vendors", Table::of(self.vendors.values().map(|vendor| self.speed(vendor)))),
            ("sources", Table::of(sources)),
            ("faults", Table::of(faults)),
            ("usage", Table::of(self.vendors.values().map(|vendor| self.usage(&vendor.sum)))),
        ]
    }

    /// A request that was outrun counts with the time that it had taken by then, which is less than it would have.
    /// It never gave a first byte, so it is a breach of any SLA.
    fn speed(&self, Vendor { sum, breaches }: &Vendor) -> Value {
        let [p50, p95, p99] = percentiles(sum.first_byte_ms.iter().chain(&sum.outrun_ms));
        let timed = sum.first_byte_ms.len() + sum.outrun_ms.len();
        json!({
            "stage": sum.stage, "provider": sum.provider, "model": sum.model, "host": sum.host,
            "requests": timed, "p50_ms": p50, "p95_ms": p95, "p99_ms": p99,
            "errors": sum.errors, "outrun": sum.outrun_ms.len(),
            "sla_ms": self.terms.sla(sum), "breaches": breaches, "breach_percent": percent(*breaches as f64, timed as f64),
        })
    }

    fn usage(&self, sum: &ProviderRecord) -> Value {
        let (used, cost) = (&sum.used, self.terms.cost(sum, &sum.used));
        let by_cost = |part| percent(self.terms.cost(sum, part)?, cost?);
        let amount =
            |used: &Used| (used.input_tokens + used.output_tokens + used.characters) as f64 + used.audio_seconds;
        let share = |part| by_cost(part).or_else(|| percent(amount(part), amount(used)));
        let tokens = |count: u64| (sum.stage == "llm").then_some(count);
        json!({
            "stage": sum.stage, "provider": sum.provider, "model": sum.model, "host": sum.host,
            "audio_minutes": (sum.stage == "stt").then(|| rounded(used.audio_seconds / 60.0, 2)),
            "input_tokens": tokens(used.input_tokens),
            "cached_tokens": tokens(used.cached_tokens),
            "estimated_tokens": tokens(used.estimated_tokens),
            "output_tokens": tokens(used.output_tokens),
            "characters": (sum.stage == "tts").then_some(used.characters),
            "cost": cost.map(money),
            "speculation_percent": share(&sum.speculation),
            "failover_percent": share(&sum.failover),
        })
    }
}

/// For a record that has no `providers`: the requests that played are all that it knows of.
fn from_the_turns(call: &CallRecord) -> Vec<ProviderRecord> {
    let mut records = Vec::new();
    for (turn, (stage, span)) in call.turns.iter().flat_map(|turn| STAGES.map(|stage| (turn, stage))) {
        let Some(ran) = turn.stages.get(span) else { continue };
        let Some(provider) = ran.provider.clone().filter(|provider| provider != "none") else { continue };
        let mut record = ProviderRecord::default();
        (record.stage, record.provider, record.ceiling_ms) = (stage.to_owned(), provider, ran.ceiling_ms);
        record.model = ran.model.clone().unwrap_or_default();
        match ran.action.as_deref() {
            Some("failed") => record.errors = 1,
            _ => record.first_byte_ms.push(ran.duration_ms),
        }
        if stage == "llm" {
            let counts = [turn.input_tokens, turn.cached_tokens, turn.output_tokens];
            let used = &mut record.used;
            [used.input_tokens, used.cached_tokens, used.output_tokens] = counts.map(|count| count.unwrap_or(0).into());
        }
        records.push(record);
    }
    records
}

fn percentiles<'a>(values: impl Iterator<Item = &'a f64>) -> [Option<f64>; 3] {
    Quantiles::of(values.copied()).map_or([None; 3], |of| [of.p50, of.p95, of.p99].map(|time| Some(rounded(time, 1))))
}

fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| rounded(100.0 * part / whole, 1))
}

fn money(amount: f64) -> f64 {
    rounded(amount, 5)
}
