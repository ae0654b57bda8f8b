//! The dashboard's figures, worked out from stage timings.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{TimedCall, Timing, WHOLE_TURN};

/// Each stage's key in the budget and its span's name, in the order in which they run.
pub const STAGES: [(&str, &str); 6] = [
    ("vad", "vad.silence"),
    ("stt", "stt.finalize"),
    ("dispatch", "llm.dispatch"),
    ("ttft", "llm.ttft"),
    ("tts", "tts.chunk"),
    ("rtp", "rtp.packetize"),
];

/// In milliseconds.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Quantiles {
    count: usize,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

impl Quantiles {
    /// By nearest rank, so each is a value that occurred.
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let rank = |percent: usize| values.get((values.len() * percent).div_ceil(100).checked_sub(1)?).copied();
        Some(Self { count: values.len(), p50: rank(50)?, p95: rank(95)?, p99: rank(99)? })
    }
}

/// Figures over the newest calls of a period.
#[derive(Serialize, ToSchema)]
pub struct Stats {
    calls: usize,
    live_calls: usize,
    /// Those that were timed.
    turns: usize,
    latency: Option<Quantiles>,
    /// Turns that were `met`, `covered`, `held` and `missed`.
    verdicts: BTreeMap<String, usize>,
    /// Turns that were not met, by whose fault that was.
    faults: BTreeMap<String, usize>,
    stages: Vec<StageFigures>,
    speculation: SpeculationFigures,
}

/// One provider's runs of one stage.
#[derive(Serialize, ToSchema)]
struct StageFigures {
    stage: String,
    provider: Option<String>,
    model: Option<String>,
    ceiling_ms: f64,
    /// How often each thing was done at the ceiling.
    actions: BTreeMap<String, usize>,
    #[serde(flatten)]
    durations: Quantiles,
}

/// Sums over the turns.
#[derive(Serialize, ToSchema)]
struct SpeculationFigures {
    turns: usize,
    hits: usize,
    attempts: usize,
    saved_ms: f64,
    wasted_tokens: u64,
    wasted_characters: usize,
    wasted_ms: f64,
}

/// `calls` come newest first.
pub fn summarize(calls: &[TimedCall]) -> Stats {
    let of_stage =
        |stage: &'static str| calls.iter().flat_map(|call| &call.timings).filter(move |ran| ran.stage == stage);
    let turns: Vec<_> = of_stage(WHOLE_TURN).collect();
    let mut verdicts = BTreeMap::from(["met", "covered", "held", "missed"].map(|verdict| (verdict.to_owned(), 0)));
    verdicts.extend(tally(turns.iter().filter_map(|turn| turn.verdict.as_ref())));
    let speculations = || turns.iter().filter_map(|turn| turn.speculation.as_ref());
    Stats {
        calls: calls.len(),
        live_calls: calls.iter().filter(|call| call.is_live).count(),
        turns: turns.len(),
        latency: Quantiles::of(turns.iter().filter_map(|turn| turn.duration_ms)),
        verdicts,
        faults: tally(turns.iter().filter_map(|turn| turn.fault.as_ref())),
        stages: STAGES.iter().flat_map(|(_, span)| by_provider(span, of_stage(span))).collect(),
        speculation: SpeculationFigures {
            turns: speculations().count(),
            hits: speculations().filter(|turn| turn.hit).count(),
            attempts: speculations().map(|turn| turn.attempts).sum(),
            saved_ms: speculations().map(|turn| turn.saved_ms).sum(),
            wasted_tokens: speculations().map(|turn| u64::from(turn.wasted_tokens)).sum(),
            wasted_characters: speculations().map(|turn| turn.wasted_characters).sum(),
            wasted_ms: speculations().map(|turn| turn.wasted_ms).sum(),
        },
    }
}

fn tally<'a>(names: impl Iterator<Item = &'a String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name.clone()).or_default() += 1);
    counts
}

fn by_provider<'a>(stage: &str, runs: impl Iterator<Item = &'a Timing>) -> Vec<StageFigures> {
    let mut groups: BTreeMap<_, Vec<&Timing>> = BTreeMap::new();
    for ran in runs {
        groups.entry((ran.provider.as_deref(), ran.model.as_deref())).or_default().push(ran);
    }
    let figures = groups.into_iter().filter_map(|((provider, model), runs)| {
        Some(StageFigures {
            stage: stage.to_owned(),
            provider: provider.map(str::to_owned),
            model: model.map(str::to_owned),
            ceiling_ms: runs[0].ceiling_ms,
            actions: tally(runs.iter().filter_map(|ran| ran.action.as_ref())),
            durations: Quantiles::of(runs.iter().filter_map(|ran| ran.duration_ms))?,
        })
    });
    figures.collect()
}

#[cfg(test)]
mod tests {
    use antiphon_runtime::TurnRecord;
    use serde_json::json;

    use super::*;

    #[test]
    fn quantiles_are_by_nearest_rank() {
        let of = |count: u32| Quantiles::of((1..=count).rev().map(f64::from));
        assert_eq!(of(0), None);
        assert_eq!(of(1), Some(Quantiles { count: 1, p50: 1.0, p95: 1.0, p99: 1.0 }));
        assert_eq!(of(200), Some(Quantiles { count: 200, p50: 100.0, p95: 190.0, p99: 198.0 }));
    }

    #[test]
    fn stages_are_split_by_provider_and_prompts_are_left_out() {
        let turn = |verdict: Option<&str>, provider: &str, ms: f64| {
            let stage = json!({"start_ms": 0, "duration_ms": ms, "ceiling_ms": 140, "skipped": false,
                               "provider": provider, "action": (ms > 140.0).then_some("raced")});
            let mut turn = TurnRecord::default();
            turn.budget = verdict.map(str::to_owned);
            turn.stages.insert("llm.ttft".into(), serde_json::from_value(stage).unwrap());
            turn
        };
        let turns = [turn(None, "a", 1.0), turn(Some("met"), "a", 90.0), turn(Some("missed"), "b", 400.0)];
        let call = json!({"id": "1", "agent": "x", "tenant": "t", "transport": "sip", "direction": "in", "from": "",
                          "to": "", "started_at": "2026-01-05T08:10:00Z", "recorded": false, "turns": turns});
        let stats = json!(summarize(&[TimedCall::of(&serde_json::from_value(call).unwrap())]));
        assert_eq!(stats["verdicts"], json!({"met": 1, "covered": 0, "held": 0, "missed": 1}));
        assert_eq!((&stats["stages"][0]["count"], &stats["stages"][0]["p50"]), (&json!(1), &json!(90.0)));
        assert_eq!(stats["stages"][1]["actions"], json!({"raced": 1}));
    }
}
