//! What a call asks of the node, part by part.

use antiphon_runtime::Agent;

/// A value for each of [`PARTS`].
pub(super) type PerPart<T> = [T; 4];

/// Something that calls spend CPU on, and what one call takes of it until the node has measured that itself.
pub(super) struct Part {
    pub name: &'static str,
    pub cores: f64,
    pub megabytes: f64,
}

/// All that a call needs but for the embedded models comes first.
pub(super) const PARTS: PerPart<Part> = [
    Part { name: "call", cores: 0.003, megabytes: 1.0 },
    Part { name: "stt", cores: 0.17, megabytes: 16.0 },
    Part { name: "llm", cores: 0.17, megabytes: 64.0 },
    Part { name: "tts", cores: 0.06, megabytes: 8.0 },
];

/// Most of a scripted agent's replies need no LLM, and were voiced before the call.
const SCRIPTED_SHARE: f64 = 0.25;

/// How much a call uses each part, where an open conversation that runs on it is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Footprint(pub PerPart<f64>);

impl Footprint {
    pub(super) const HOSTED: Self = Self([1.0, 0.0, 0.0, 0.0]);

    pub(super) fn of(agent: &Agent) -> Self {
        let uses = agent.embedded_use();
        let share = if uses.is_scripted { SCRIPTED_SHARE } else { 1.0 };
        Self([1.0, f64::from(uses.stt), f64::from(uses.llm) * share, f64::from(uses.tts) * share])
    }
}
