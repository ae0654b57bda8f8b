//! What a reply tells the call's record: where it stood, and what it made of the caller's words.

use antiphon_agent::script::Step;
use serde_json::Value;

use super::Turn;
use crate::router::{Meaning, Route, Target};

const SCORES_KEPT: usize = 3;

impl Turn<'_> {
    /// Routes words among the topics that apply now.
    pub(super) async fn route(&mut self, words: &str, aside: bool) -> (Route, Option<Meaning>) {
        let (route, meaning) = self.responder.route(words, aside, self.link, self.has_hosted_llm()).await;
        let scored = self.responder.router.get().zip(meaning.as_ref()).filter(|_| words == self.words);
        if let Some((router, meaning)) = scored {
            let best = router.scores(meaning).into_iter().take(SCORES_KEPT);
            self.state.insight.scores = best.map(|(topic, score)| (self.name_of(topic), score)).collect();
        }
        match route {
            Route::Sure(Target::Rule(rule)) | Route::Unsure(Target::Rule(rule)) if !self.rule_applies(rule) => {
                (Route::Nothing, meaning)
            }
            _ => (route, meaning),
        }
    }

    /// As its key in the agent file.
    pub(super) fn name_of(&self, topic: Target) -> String {
        match topic {
            Target::Rule(rule) => format!("rules.{}", self.script.rules[rule].name),
            Target::Flow(flow) => format!("flows.{}", self.script.flows[flow].name),
            Target::Answer(answer) => format!("answers.{}", self.script.answers[answer].name),
        }
    }

    pub(super) fn understand(&mut self, key: &str, what: impl Into<Value>) {
        self.state.insight.understood.insert(key.into(), what.into());
    }

    /// Notes the answer to the question at `at` of the flow that speaks.
    pub(super) fn collect(&mut self, at: usize, answer: &Value) {
        let flow = &self.script.flows[self.frame().flow];
        let Some(step) = flow.steps.get(at).filter(|step| Step::question(step).is_some()) else { return };
        let name = self.name_of_step(at);
        if step.id.is_some() {
            self.state.values.insert(name.clone(), answer.clone());
        }
        self.state.insight.understood.entry("answers").or_insert(Value::Null)[name] = answer.clone();
    }

    /// `flow.step`. A step with no `id` goes by its number, from 1.
    pub(super) fn name_of_step(&self, at: usize) -> String {
        let flow = &self.script.flows[self.frame().flow];
        let number = at + usize::from(!flow.rechecks);
        let unnamed = if number == 0 { "recheck".into() } else { number.to_string() };
        format!("{}.{}", flow.name, flow.steps[at].id.clone().unwrap_or(unnamed))
    }
}
