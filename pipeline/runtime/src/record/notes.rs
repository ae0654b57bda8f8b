//! What is added to a turn's record from outside the engine: tools, usage, the gateway, Z-scores and the fault.

use antiphon_core::{CeilingAction, OUTLIER_Z, Stage, Timing};
use antiphon_providers::Usage;

use super::fault::{Evidence, fault};
use super::turn::from_last_sample;
use super::{GatewayRecord, ToolRecord, TurnRecord, milliseconds};
use crate::clock::Clock;
use crate::{Agent, Stamps};

impl TurnRecord {
    /// A tool that ran before the first words takes the blame from the stage that waited for it.
    pub(crate) fn note_tools(&mut self, tools: Vec<ToolRecord>) {
        self.tools = tools;
        let waiter = match self.cause.as_deref() {
            Some("dispatch") => Stage::Dispatch,
            Some("ttft") => Stage::Ttft,
            _ => return,
        };
        let Some(stage) = self.stages.get(waiter.span_name()) else { return };
        let waited =
            |tool: &ToolRecord| tool.duration_ms + if tool.writes { tool.start_ms - stage.start_ms } else { 0.0 };
        let within = self.tools.iter().filter(|tool| tool.start_ms < stage.start_ms + stage.duration_ms);
        let slowest = within.max_by(|a, b| waited(a).total_cmp(&waited(b)));
        let Some(tool) = slowest.filter(|tool| waited(tool) * 2.0 > stage.duration_ms) else { return };
        let ToolRecord { name, start_ms, duration_ms, .. } = tool;
        self.cause = Some("tool".to_owned());
        self.explanation = Some(match tool.writes {
            true => {
                format!("`{name}` writes, so it waited {start_ms:.0} ms for more words, then took {duration_ms:.0} ms.")
            }
            false => format!("The tool `{name}` took {duration_ms:.0} ms."),
        });
    }

    /// A turn's durations join the baselines once, when it is over.
    pub(crate) fn note_z_scores(&mut self, timing: &Timing, agent: &Agent) {
        // The caller decides how long a held turn's silence is, and a hang-up cuts the other stages short.
        let counts = |stage: &Stage| timing.first_sound.is_some() && !(*stage == Stage::Vad && timing.is_held());
        for stage in Stage::ALL.into_iter().filter(counts) {
            if let (Some(ran), Some(record)) = (timing.stage(stage).interval, self.stages.get_mut(stage.span_name())) {
                let z_score = agent.health().z_score(stage, ran.duration(), self.finished);
                record.outlier = z_score.is_some_and(|z_score| z_score > OUTLIER_Z);
                record.z_score = z_score.map(|z_score| (z_score * 100.0).round() / 100.0);
            }
        }
    }

    pub(crate) fn note_gateway(&mut self, stamps: &Stamps, timing: &Timing, clock: Clock) {
        for stamp in stamps.all() {
            let record = GatewayRecord {
                start_ms: from_last_sample(timing, clock.moment(stamp.began)),
                duration_ms: milliseconds(stamp.took),
                ceiling_ms: milliseconds(stamp.ceiling),
                note: stamp.note.map(str::to_owned),
            };
            self.gateway.insert(stamp.stage.name().to_owned(), record);
        }
        if let (Some(small), Some(ttft)) = (stamps.small_model(), self.stages.get_mut(Stage::Ttft.span_name())) {
            (ttft.provider, ttft.model) = (Some(small.name.to_owned()), Some(small.model));
        }
    }

    /// It comes last, since it weighs all the rest.
    pub(crate) fn note_fault(&mut self, timing: &Timing, agent: &Agent, stamps: Option<&Stamps>) {
        let Some(culprit) = timing.culprit(&agent.file.budget) else { return };
        let ran = timing.stage(culprit);
        let is_embedded = |stage, lane| agent.provider(stage, lane).is_none_or(|provider| provider.embedded);
        let left_after_a_tool = ran.action == Some(CeilingAction::FailedOver) && !self.tools.is_empty();
        let broke_off = culprit == Stage::Ttft && (left_after_a_tool || !timing.broken_off().is_zero());
        let (waited_for, lane) = match (culprit, ran.action) {
            _ if broke_off => (Stage::Ttft, 0),
            (Stage::Dispatch, _) => (Stage::Ttft, 0),
            // It was the LLM's words that were late.
            (Stage::Tts, Some(CeilingAction::SentWordsInHand)) => (Stage::Ttft, timing.stage(Stage::Ttft).lane),
            // An embedded standby is not to blame for being needed.
            (_, Some(CeilingAction::FailedOver)) if is_embedded(culprit, ran.lane) => (culprit, 0),
            // The lane on record is the last that was tried, and the trouble began with the first.
            (_, Some(CeilingAction::StandbyWon | CeilingAction::Failed)) => (culprit, 0),
            _ => (culprit, ran.lane),
        };
        let evidence = Evidence {
            embedded: is_embedded(waited_for, lane),
            round_trip: agent.health().post(waited_for, lane).and_then(|post| post.round_trip()).map(milliseconds),
            prompt_tokens: stamps.and_then(Stamps::prompt_tokens),
            broke_off,
            withheld: stamps.is_some_and(Stamps::withheld),
        };
        self.fault = fault(self, culprit.span_name(), evidence).map(str::to_owned);
    }

    pub(crate) fn note_usage(&mut self, finish_reason: &str, usage: Option<Usage>) {
        self.finish_reason = Some(finish_reason.to_owned());
        if let Some(usage) = usage {
            (self.input_tokens, self.cached_tokens) = (Some(usage.input_tokens), Some(usage.cached_tokens));
            self.output_tokens = Some(usage.output_tokens);
        }
    }
}
