//! A turn as the API returns it.

use std::collections::BTreeMap;

use antiphon_core::{Interval, Moment, Sequel, Stage, Timing, TurnReport};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::explanation::explain;
use super::{FirstTokenSplit, GatewayRecord, HandOffs, ScoreRecord, ToolRecord, milliseconds, milliseconds_after};
use crate::Agent;

/// The caller's words and the agent's reply. Times in it count from the caller's last speech sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct TurnRecord {
    /// Unique in the call, and rising.
    pub id: u32,
    /// When the turn began, counted from the answer of the call. It is its place in a recording.
    pub offset_ms: f64,
    /// What the caller said or typed.
    pub caller_text: String,
    /// The keys that they pressed.
    pub keys: String,
    /// What was played.
    pub agent_text: String,
    /// What made the reply.
    pub source: String,
    /// The tools that ran for it.
    #[serde(default)]
    pub tools: Vec<ToolRecord>,
    /// The flow that the turn was in.
    pub flow: Option<String>,
    /// The step whose question the caller was answering, as `flow.step`.
    pub asked: Option<String>,
    /// What was made of their words or keys.
    pub understood: Option<Value>,
    /// The router's best matches for their words, best first. Empty if it was not asked.
    #[serde(default)]
    pub scores: Vec<ScoreRecord>,
    /// The language of the reply, such as `es`.
    pub language: Option<String>,
    /// Each request as it was handed to the LLM's client, if the agent's file has `record_llm_requests`.
    #[serde(default)]
    pub llm_requests: Vec<Value>,
    /// The flow's step at which the reply left the call, as `flow.step`.
    pub step: Option<String>,
    /// The outcome that the reply reached.
    pub outcome: Option<String>,
    /// `hang_up` or `transfer`, if the reply asked for one.
    pub then: Option<String>,
    /// The name of that transfer's target in the agent's file.
    pub target: Option<String>,
    /// Its URI at that hour.
    pub target_uri: Option<String>,
    /// The keys that the agent sent after the reply.
    pub keys_sent: Option<String>,
    /// The turn is over. Only a write that outlasts it can still be added.
    pub finished: bool,
    /// The reply was not played to its end.
    pub interrupted: bool,
    /// To the first sound.
    pub latency_ms: Option<f64>,
    /// To the real answer.
    pub answer_ms: Option<f64>,
    /// `met`, `covered`, `held` or `missed`.
    pub budget: Option<String>,
    /// The turn's ceiling.
    pub budget_ms: f64,
    /// For a turn that was not met: `caller`, `tool`, or the key of the stage to blame.
    pub cause: Option<String>,
    /// The same, in a sentence.
    pub explanation: Option<String>,
    /// Whose fault that was: `caller`, `own_stage`, `prompt_size`, `network`, `vendor` or `tool`.
    pub fault: Option<String>,
    /// The trace rooted at `turn`. `None` when tracing is off.
    pub trace_id: Option<String>,
    /// What was done before the commit. `None` for a prompt.
    pub speculation: Option<SpeculationRecord>,
    /// The six stages by their span names. Empty for a prompt.
    pub stages: BTreeMap<String, StageRecord>,
    /// The gateway's stages that ran, by their span names.
    #[serde(default)]
    pub gateway: BTreeMap<String, GatewayRecord>,
    /// The waits that are ours alone. `None` for a prompt.
    pub hand_offs_ms: Option<HandOffs>,
    /// The parts of the wait for the first token, if the vendor gave its timings.
    pub ttft_split_ms: Option<FirstTokenSplit>,
    /// From the request to the last token.
    pub stream_ms: Option<f64>,
    /// Why the model stopped writing, if it got to the end.
    pub finish_reason: Option<String>,
    /// The prompt's tokens, if the model said.
    pub input_tokens: Option<u32>,
    /// Those of them that were read from a cache.
    pub cached_tokens: Option<u32>,
    /// The reply's tokens.
    pub output_tokens: Option<u32>,
}

/// One stage of a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct StageRecord {
    /// When it began.
    pub start_ms: f64,
    /// How long it took.
    pub duration_ms: f64,
    /// Its ceiling.
    pub ceiling_ms: f64,
    /// What was done at the ceiling.
    pub action: Option<String>,
    /// It did not run.
    pub skipped: bool,
    /// Whose result was used, for the STT, LLM and TTS.
    pub provider: Option<String>,
    /// Their model.
    pub model: Option<String>,
    /// How many standard deviations it lay above the agent's last five minutes. `None` without enough samples.
    pub z_score: Option<f64>,
    /// That is more than 3.
    #[serde(default)]
    pub outlier: bool,
}

/// What working ahead of the commit gained and cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct SpeculationRecord {
    /// The attempts that were made.
    pub attempts: usize,
    /// The one that played had begun before the commit.
    pub hit: bool,
    /// The work that it had done by then.
    pub saved_ms: f64,
    /// The tokens of the others.
    pub wasted_tokens: u32,
    /// The characters that they sent to the TTS.
    pub wasted_characters: usize,
    /// How long they ran. On embedded models, this is the time for which they held the CPU.
    pub wasted_ms: f64,
    /// Each of them.
    pub lost: Vec<LostRecord>,
}

/// An attempt that did not answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct LostRecord {
    /// When it began.
    pub start_ms: f64,
    /// How long it ran.
    pub duration_ms: f64,
    /// Why it lost.
    pub reason: String,
    /// Its tokens.
    pub tokens: u32,
}

impl TurnRecord {
    /// A copy with no tool's data or request: one that the caller may be shown.
    pub fn without_details(&self) -> Self {
        let mut turn = self.clone();
        turn.drop_details();
        turn
    }

    pub(super) fn drop_details(&mut self) {
        (self.understood, self.scores, self.llm_requests, self.target_uri, self.keys_sent) = Default::default();
        for tool in &mut self.tools {
            (tool.arguments, tool.rows, tool.detail) = Default::default();
        }
    }

    pub(crate) fn new(report: &TurnReport, agent: &Agent, trace_id: Option<String>) -> Self {
        let budget = &agent.file.budget;
        let said = Self {
            id: report.id.0,
            caller_text: report.caller_text.clone(),
            keys: report.keys.clone(),
            agent_text: report.agent_text.clone(),
            source: report.source.name().to_owned(),
            interrupted: report.interrupted,
            then: report.sequel.as_ref().map(|sequel| match sequel {
                Sequel::HangUp => "hang_up".to_owned(),
                Sequel::Transfer(_) => "transfer".to_owned(),
            }),
            budget_ms: milliseconds(budget.turn),
            trace_id,
            ..Self::default()
        };
        let Some(timing) = &report.timing else { return said };
        let culprit = timing.culprit(budget);
        let written = timing.winner.as_ref().filter(|_| timing.stage(Stage::Ttft).interval.is_some());
        Self {
            latency_ms: timing.latency().map(milliseconds),
            answer_ms: timing.answer_latency().map(milliseconds),
            budget: timing.verdict(budget).map(|verdict| verdict.name().to_owned()),
            cause: culprit
                .map(|stage| if timing.is_held() && stage == Stage::Vad { "caller" } else { stage.key() }.to_owned()),
            explanation: culprit.map(|stage| explain(timing, stage, budget)),
            speculation: Some(speculation(timing)),
            stages: Stage::ALL
                .into_iter()
                .map(|stage| (stage.span_name().to_owned(), stage_record(timing, stage, agent)))
                .collect(),
            stream_ms: written.map(|winner| milliseconds(winner.stream.duration())),
            output_tokens: written.map(|winner| winner.tokens),
            ..said
        }
    }
}

pub(super) fn from_last_sample(timing: &Timing, at: Moment) -> f64 {
    milliseconds_after(timing.speech.end, at)
}

fn stage_record(timing: &Timing, stage: Stage, agent: &Agent) -> StageRecord {
    let (ran, interval) = (timing.stage(stage), timing.placed(stage));
    let provider = agent.provider(stage, ran.lane).filter(|_| ran.interval.is_some());
    StageRecord {
        start_ms: from_last_sample(timing, interval.start),
        duration_ms: milliseconds(interval.duration()),
        ceiling_ms: milliseconds(agent.file.budget.ceiling(stage)),
        action: ran.action.map(|action| action.name().to_owned()),
        skipped: ran.interval.is_none(),
        provider: provider.map(|provider| provider.name.to_owned()),
        model: provider.map(|provider| provider.model.clone()),
        z_score: None,
        outlier: false,
    }
}

fn speculation(timing: &Timing) -> SpeculationRecord {
    let lost = timing.lost.iter().map(|lost| LostRecord {
        start_ms: from_last_sample(timing, lost.interval.start),
        duration_ms: milliseconds(lost.interval.duration()),
        reason: lost.loss.name().to_owned(),
        tokens: lost.tokens,
    });
    SpeculationRecord {
        attempts: timing.lost.len() + usize::from(timing.winner.is_some()),
        hit: timing.winner.as_ref().is_some_and(|winner| winner.speculative),
        saved_ms: timing.winner.as_ref().map_or(0.0, |winner| milliseconds(winner.saved)),
        wasted_tokens: timing.lost.iter().map(|lost| lost.tokens).sum(),
        wasted_characters: timing.lost.iter().map(|lost| lost.characters).sum(),
        wasted_ms: milliseconds(timing.lost.iter().map(|lost| lost.interval).map(Interval::duration).sum()),
        lost: lost.collect(),
    }
}
