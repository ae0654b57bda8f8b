//! The dashboard's figures, worked out from calls' records.

use std::collections::BTreeMap;

use antiphon_runtime::{CallRecord, StageRecord, TurnRecord};
use serde::Serialize;
use serde_json::{Value, json};

/// Each stage's key in the budget and its span's name, in the order in which they run.
pub const STAGES: [(&str, &str); 6] = [
    ("vad", "vad.silence"),
    ("stt", "stt.finalize"),
    ("dispatch", "llm.dispatch"),
    ("ttft", "llm.ttft"),
    ("tts", "tts.chunk"),
    ("rtp", "rtp.packetize"),
];

#[derive(Debug, PartialEq, Serialize)]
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

#[derive(Serialize)]
struct StageFigures<'a> {
    stage: &'a str,
    provider: Option<&'a str>,
    model: Option<&'a str>,
    ceiling_ms: f64,
    actions: BTreeMap<&'a str, usize>,
    #[serde(flatten)]
    durations: Option<Quantiles>,
}

/// `calls` come newest first.
pub fn summarize(calls: &[CallRecord]) -> Value {
    let turns: Vec<_> = calls.iter().flat_map(|call| &call.turns).filter(|turn| turn.budget.is_some()).collect();
    let verdicts = ["met", "covered", "held", "missed"]
        .map(|verdict| (verdict, turns.iter().filter(|turn| turn.budget.as_deref() == Some(verdict)).count()));
    let speculations = || turns.iter().filter_map(|turn| turn.speculation.as_ref());
    json!({
        "calls": calls.len(),
        "live_calls": calls.iter().filter(|call| call.ended_at.is_none()).count(),
        "turns": turns.len(),
        "latency": Quantiles::of(turns.iter().filter_map(|turn| turn.latency_ms)),
        "verdicts": BTreeMap::from(verdicts),
        "stages": STAGES.iter().flat_map(|(_, span)| by_provider(span, &turns)).collect::<Vec<_>>(),
        "speculation": {
            "turns": speculations().count(),
            "hits": speculations().filter(|turn| turn.hit).count(),
            "attempts": speculations().map(|turn| turn.attempts).sum::<usize>(),
            "saved_ms": speculations().map(|turn| turn.saved_ms).sum::<f64>(),
            "wasted_tokens": speculations().map(|turn| u64::from(turn.wasted_tokens)).sum::<u64>(),
            "wasted_characters": speculations().map(|turn| turn.wasted_characters).sum::<usize>(),
            "wasted_ms": speculations().map(|turn| turn.wasted_ms).sum::<f64>(),
        },
    })
}

fn by_provider<'a>(stage: &'a str, turns: &[&'a TurnRecord]) -> Vec<StageFigures<'a>> {
    let mut groups: BTreeMap<_, Vec<&StageRecord>> = BTreeMap::new();
    for ran in turns.iter().filter_map(|turn| turn.stages.get(stage)).filter(|ran| !ran.skipped) {
        groups.entry((ran.provider.as_deref(), ran.model.as_deref())).or_default().push(ran);
    }
    let figures = groups.into_iter().map(|((provider, model), runs)| {
        let mut actions = BTreeMap::new();
        runs.iter().filter_map(|ran| ran.action.as_deref()).for_each(|name| *actions.entry(name).or_default() += 1);
        let durations = Quantiles::of(runs.iter().map(|ran| ran.duration_ms));
        StageFigures { stage, provider, model, ceiling_ms: runs[0].ceiling_ms, actions, durations }
    });
    figures.collect()
}

#[cfg(test)]
mod tests {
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
        let stats = summarize(&[serde_json::from_value(call).unwrap()]);
        assert_eq!(stats["verdicts"], json!({"met": 1, "covered": 0, "held": 0, "missed": 1}));
        assert_eq!((&stats["stages"][0]["count"], &stats["stages"][0]["p50"]), (&json!(1), &json!(90.0)));
        assert_eq!(stats["stages"][1]["actions"], json!({"raced": 1}));
    }
}
