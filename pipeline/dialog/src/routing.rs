//! Finds what words are about, among the agent file's rules, flows and answers.

use antiphon_agent::script::Script;
use antiphon_providers::{Job, ProviderError, Urgency};
use antiphon_understand::Heard;

use crate::router::{Meaning, Route, Router, Target, Topic};
use crate::{Link, Responder};

/// How many of a turn's sentences are routed alone, besides the whole.
const MAX_SENTENCES: usize = 5;
/// A shorter sentence is a greeting, a name or an answer.
const FEWEST_WORDS: usize = 3;

pub(crate) fn topics(script: &Script) -> Vec<Topic> {
    let rules = script.rules.iter().enumerate().map(|(at, rule)| (Target::Rule(at), &rule.examples, rule.urgent));
    let flows = script.flows.iter().enumerate().map(|(at, flow)| (Target::Flow(at), &flow.examples, false));
    let answers = script.answers.iter().enumerate().map(|(at, answer)| (Target::Answer(at), &answer.examples, false));
    let all = rules.chain(flows).chain(answers).filter(|(_, examples, _)| !examples.is_empty());
    all.map(|(target, examples, urgent)| Topic { target, examples: examples.clone(), urgent }).collect()
}

impl Responder {
    pub(crate) async fn embed_examples(&self) -> Result<(), ProviderError> {
        if let Some(embedder) = self.embedder.as_deref().filter(|_| self.router.get().is_none()) {
            let (script, job) = (&self.file.script, Job::new(Urgency::Attempt, None));
            let router = Router::new(embedder, topics(script), &script.unrelated, job).await?;
            self.router.get_or_init(|| router);
        }
        Ok(())
    }

    /// `aside` says that a question is open. With `may_skip`, the `dispatch` ceiling ends the search, unless an urgent
    /// rule depends on it.
    pub(crate) async fn route(
        &self,
        words: &str,
        aside: bool,
        link: &dyn Link,
        may_skip: bool,
    ) -> (Route, Option<Meaning>) {
        let is_guarded = self.file.script.rules.iter().any(|rule| rule.urgent && !rule.examples.is_empty());
        tokio::select! {
            biased;
            found = self.search(words, aside, link) => found,
            () = link.hurried(), if may_skip && !is_guarded => (Route::Nothing, None),
        }
    }

    /// A long turn's meaning is a blur of its sentences, one of which may be the request, or an emergency.
    async fn search(&self, words: &str, aside: bool, link: &dyn Link) -> (Route, Option<Meaning>) {
        let Some((mut best, meaning)) = self.route_one(words, aside, link).await else { return (Route::Nothing, None) };
        let rank = |route: Route| match route {
            Route::Sure(Target::Rule(rule)) if self.file.script.rules[rule].urgent => 3,
            Route::Sure(_) => 2,
            Route::Unsure(_) => 1,
            Route::Nothing => 0,
        };
        let sentences = words.split_inclusive(['.', '?', '!']).map(str::trim);
        let sentences =
            sentences.filter(|part| *part != words.trim() && part.split_whitespace().count() >= FEWEST_WORDS);
        for sentence in sentences.take(MAX_SENTENCES).collect::<Vec<_>>() {
            if let Some((route, _)) =
                self.route_one(sentence, aside, link).await.filter(|(route, _)| rank(*route) > rank(best))
            {
                best = route;
            }
        }
        (self.cued(best, words), Some(meaning))
    }

    async fn route_one(&self, words: &str, aside: bool, link: &dyn Link) -> Option<(Route, Meaning)> {
        let (embedder, router) = self.embedder.as_deref().zip(self.router.get())?;
        let meaning = Meaning::of(embedder, words, Job::new(Urgency::Attempt, link.traceparent())).await;
        let meaning = meaning.inspect_err(|error| tracing::warn!("{error}")).ok()?;
        Some((if aside { router.route_aside(&meaning) } else { router.route(&meaning) }, meaning))
    }

    /// "Cancel the visit" and "confirm the visit" mean nearly the same to an embedding. Their cues tell them apart.
    fn cued(&self, route: Route, words: &str) -> Route {
        let (Route::Sure(Target::Flow(nearest)) | Route::Unsure(Target::Flow(nearest))) = route else { return route };
        let (flows, heard) = (&self.file.script.flows, Heard::new(words));
        let is_cued = |flow: &usize| flows[*flow].cues.iter().any(|cue| heard.has_phrase(cue));
        match (0..flows.len())
            .find(is_cued)
            .filter(|_| !flows[nearest].cues.is_empty() || !flows[nearest].gives.is_empty())
        {
            Some(flow) if matches!(route, Route::Sure(_)) => Route::Sure(Target::Flow(flow)),
            Some(flow) => Route::Unsure(Target::Flow(flow)),
            None => route,
        }
    }
}
