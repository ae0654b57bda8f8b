//! Whose fault it was that a turn was not met.

use super::{FirstTokenSplit, TurnRecord};

/// With a vendor that reports no prefill time, this many uncached tokens are taken to explain a late first token.
const HEAVY_PROMPT: u32 = 2_000;
/// A prompt shorter than this is not to blame, however long the vendor took to read it.
const LIGHT_PROMPT: u32 = 500;

/// What is known of the late stage beyond the turn's record.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    /// The provider that it waited for runs on this machine.
    pub(crate) embedded: bool,
    /// To that provider, in milliseconds.
    pub(crate) round_trip: Option<f64>,
    /// The gateway's estimate, for a model that has reported no usage.
    pub(crate) prompt_tokens: Option<u32>,
    /// A quota, or redaction, kept the request from being sent.
    pub(crate) withheld: bool,
    /// An LLM began the reply, or called a tool, and then left it to a standby.
    pub(crate) broke_off: bool,
}

/// `span` names the stage that the turn's `cause` blames.
pub(crate) fn fault(turn: &TurnRecord, span: &str, evidence: Evidence) -> Option<&'static str> {
    let (cause, stage) = (turn.cause.as_deref()?, turn.stages.get(span)?);
    let broke_down = matches!(stage.action.as_deref(), Some("failed" | "standby_won")) || evidence.broke_off;
    let tokens = turn.input_tokens.or(evidence.prompt_tokens).unwrap_or(0);
    let uncached = tokens.saturating_sub(turn.cached_tokens.unwrap_or(0));
    let is_far = evidence.round_trip.is_some_and(|round_trip| round_trip * 2.0 > stage.duration_ms);
    Some(match cause {
        "caller" => "caller",
        "tool" => "tool",
        _ if evidence.withheld || (!broke_down && stage.duration_ms <= stage.ceiling_ms) => "own_stage",
        "dispatch" if !evidence.embedded && connecting(turn, stage.start_ms) * 2.0 > stage.duration_ms => "network",
        "vad" | "dispatch" | "rtp" => "own_stage",
        "ttft" if evidence.embedded && !broke_down && uncached >= LIGHT_PROMPT => "prompt_size",
        _ if evidence.embedded => "own_stage",
        _ if broke_down => "vendor",
        "ttft" => late_first_token(turn.ttft_split_ms.unwrap_or_default(), stage.duration_ms, uncached, is_far),
        _ if is_far => "network",
        _ => "vendor",
    })
}

/// The part of a dispatch that went on opening connections. A primary that never took the request held up its standby.
fn connecting(turn: &TurnRecord, dispatch_began: f64) -> f64 {
    let action = turn.stages.get("llm.ttft").and_then(|ttft| ttft.action.as_deref());
    let asked = turn.gateway.values().map(|stage| stage.start_ms).reduce(f64::min);
    let held_up = asked.filter(|_| matches!(action, Some("standby_won" | "failed_over"))).map(|at| at - dispatch_began);
    held_up.unwrap_or(0.0) + turn.gateway.get("gateway.connect").map_or(0.0, |connect| connect.duration_ms)
}

/// The largest part takes the blame.
fn late_first_token(split: FirstTokenSplit, took: f64, uncached: u32, is_far: bool) -> &'static str {
    let (prefill, at_vendor) = (split.prefill.unwrap_or(0.0), split.vendor.unwrap_or(took));
    let otherwise = at_vendor - prefill;
    match split.prefill {
        _ if split.network.map_or(is_far, |network| network > prefill.max(otherwise)) => "network",
        Some(_) if prefill > otherwise && uncached >= LIGHT_PROMPT => "prompt_size",
        None if uncached >= HEAVY_PROMPT && split.queue.unwrap_or(0.0) * 2.0 < at_vendor => "prompt_size",
        _ => "vendor",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn blame(cause: &str, took: f64, action: &str, more: Value, evidence: Evidence) -> &'static str {
        let mut turn = serde_json::to_value(TurnRecord::default()).unwrap();
        let stage = json!({"start_ms": 0, "duration_ms": took, "ceiling_ms": 140, "skipped": false, "action": action});
        (turn["cause"], turn["stages"]) = (cause.into(), json!({"late": stage, "llm.ttft": stage}));
        turn.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        fault(&serde_json::from_value(turn).unwrap(), "late", evidence).unwrap()
    }

    #[test]
    fn a_late_first_token_is_blamed_on_its_largest_part() {
        let split = |network, queue: f64, prefill: f64| json!({"network": network, "vendor": queue + prefill, "queue": queue, "prefill": prefill});
        for (split, input, cached, expected) in [
            (split(400, 50.0, 50.0), 9_000, 0, "network"),
            (split(50, 400.0, 50.0), 9_000, 0, "vendor"),
            (split(50, 50.0, 400.0), 9_000, 0, "prompt_size"),
            (split(50, 50.0, 400.0), 9_000, 8_900, "vendor"),
            (json!({"network": 20, "vendor": 480}), 100, 0, "vendor"),
            (json!({"network": 20, "vendor": 480, "queue": 400}), 9_000, 0, "vendor"),
            (Value::Null, 9_000, 0, "prompt_size"),
            (Value::Null, 100, 0, "vendor"),
        ] {
            let more = json!({"ttft_split_ms": split, "input_tokens": input, "cached_tokens": cached});
            assert_eq!(blame("ttft", 500.0, "recorded", more.clone(), Evidence::default()), expected, "{more}");
        }
    }

    #[test]
    fn other_stages_are_blamed_on_whoever_ran_them() {
        let (plain, none) = (Evidence::default(), || json!({}));
        let connect = json!({"gateway": {"gateway.connect": {"start_ms": 0, "duration_ms": 290, "ceiling_ms": 5}}});
        let held_up = json!({"gateway": {"gateway.connect": {"start_ms": 295, "duration_ms": 5, "ceiling_ms": 5}}});
        for (cause, took, action, more, evidence, expected) in [
            ("caller", 900.0, "held", none(), plain, "caller"),
            ("stt", 300.0, "recorded", none(), plain, "vendor"),
            ("stt", 300.0, "recorded", none(), Evidence { round_trip: Some(200.0), ..plain }, "network"),
            ("tts", 300.0, "recorded", none(), Evidence { embedded: true, ..plain }, "own_stage"),
            ("tts", 100.0, "", none(), plain, "own_stage"),
            ("ttft", 2.0, "failed", none(), plain, "vendor"),
            ("ttft", 2.0, "failed", none(), Evidence { withheld: true, ..plain }, "own_stage"),
            ("ttft", 300.0, "standby_won", json!({"input_tokens": 9_000}), plain, "vendor"),
            ("dispatch", 300.0, "recorded", none(), plain, "own_stage"),
            ("dispatch", 300.0, "recorded", connect, plain, "network"),
            ("dispatch", 300.0, "standby_won", held_up.clone(), plain, "network"),
            ("dispatch", 300.0, "recorded", held_up, plain, "own_stage"),
            ("rtp", 300.0, "counted", none(), plain, "own_stage"),
        ] {
            assert_eq!(blame(cause, took, action, more, evidence), expected, "{cause} {action}");
        }
    }
}
