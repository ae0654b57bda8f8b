//! Says in one sentence why a turn was not met.

use antiphon_core::{Budget, CeilingAction, Stage, Timing};

pub(super) fn explain(timing: &Timing, culprit: Stage, budget: &Budget) -> String {
    let action = timing.stage(culprit).action;
    let rounded = |duration: std::time::Duration| (duration.as_micros() + 500) / 1_000;
    let (took, ceiling) = (rounded(timing.placed(culprit).duration()), rounded(budget.ceiling(culprit)));
    let (work, worker) = match culprit {
        Stage::Vad => ("Deciding that the caller had finished", "The endpoint"),
        Stage::Stt => ("The final transcript", "The STT"),
        Stage::Dispatch if timing.stage(Stage::Ttft).interval.is_none() => ("Choosing the reply", "The flow"),
        Stage::Dispatch => ("Sending the LLM request", "The LLM"),
        Stage::Ttft => ("The LLM's first token", "The LLM"),
        Stage::Tts => ("The first audio", "The TTS"),
        Stage::Rtp => ("Sending the first packet", "The line"),
    };
    let sequel = match action {
        Some(CeilingAction::Held) => return format!("The caller sounded unfinished, so the agent waited {took} ms."),
        Some(CeilingAction::Failed) => return format!("{worker} failed after {took} ms; a stored line was played."),
        _ if culprit == Stage::Ttft && !timing.broken_off().is_zero() => {
            return format!("The LLM broke off after {} ms; the standby answered.", rounded(timing.broken_off()));
        }
        _ if timing.answer.is_none() && timing.winner.is_some() => {
            return "The agent did not understand and asked again, which is no answer.".to_owned();
        }
        _ if took <= ceiling => {
            let (answer, turn) = (rounded(timing.answer_latency().unwrap_or_default()), budget.turn.as_millis());
            return format!(
                "No stage passed its ceiling, but with the waits between them the answer took {answer} ms of {turn}."
            );
        }
        Some(CeilingAction::StandbyWon) => "; the standby answered",
        Some(CeilingAction::Raced) => "; the standby was no quicker",
        Some(CeilingAction::FailedOver) => "; the primary failed and the standby answered",
        Some(CeilingAction::UsedPartial) => "; the reply was begun on the partial",
        Some(CeilingAction::SkippedOptional) => "; its optional steps were skipped",
        Some(CeilingAction::SentWordsInHand) => "; the words in hand were voiced",
        Some(CeilingAction::Committed | CeilingAction::Counted | CeilingAction::Recorded) | None => "",
    };
    format!("{work} took {took} ms against a ceiling of {ceiling}{sequel}.")
}
