//! Finds what words are about, among the agent file's rules, flows and answers.

use std::time::{Duration, Instant};

use antiphon_agent::script::Script;
use antiphon_providers::{Job, ProviderError, Urgency};
use antiphon_understand::Heard;

use crate::router::{Meaning, Route, Router, Target, Topic};
use crate::wording::{self, JOINTS};
use crate::{Link, Lookup, Responder};

/// How many of a turn's clauses are routed alone, besides the whole.
const MAX_CLAUSES: usize = 6;
/// How many questions of one turn are answered. Each costs an embedding.
pub(crate) const MAX_QUESTIONS: usize = 4;
/// Longer words are also parted at "and" and its like.
const MOST_WORDS_OF_ONE_THOUGHT: usize = 7;
/// How long past the `dispatch` ceiling the search may go on. Whether a stored answer is given should not be luck.
const GRACE: Duration = Duration::from_millis(60);
/// A shorter clause is a greeting, a name or an answer.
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
            // In a reload, live calls are using the models.
            let (script, job) = (&self.file.script, Job::new(Urgency::Partial, None));
            let router = Router::new(embedder, topics(script), &script.unrelated, job).await?;
            self.router.get_or_init(|| router.into());
        }
        Ok(())
    }

    /// `aside` says that a question is open. With `may_skip`, a search that is overdue ends, unless an urgent
    /// rule depends on it.
    pub(crate) async fn route(
        &self,
        words: &str,
        aside: bool,
        link: &dyn Link,
        may_skip: bool,
    ) -> (Route, Option<Meaning>) {
        let is_guarded = self.file.script.rules.iter().any(|rule| rule.urgent && !rule.examples.is_empty());
        let overdue = async {
            link.hurried().await;
            tokio::time::sleep(GRACE).await;
        };
        let began = Instant::now();
        let found = tokio::select! {
            biased;
            found = self.search(words, aside, link) => found,
            () = overdue, if may_skip && !is_guarded => (Route::Nothing, None),
        };
        link.looked_up(Lookup::Route, began);
        found
    }

    /// Whether [`Responder::foresee`] has anything to do.
    pub fn routes_by_meaning(&self) -> bool {
        self.embedder.is_some()
    }

    /// Embeds a partial, so that routing the same words takes no model.
    pub async fn foresee(&self, words: &str) {
        let Some(embedder) = self.embedder.as_deref().filter(|_| !words.is_empty()) else { return };
        for part in searched(words).chain(self.questions_in(words)) {
            if self.foreseen.get(&part).is_none()
                && let Ok(meaning) = Meaning::of(embedder, &part, Job::new(Urgency::Partial, None)).await
            {
                self.foreseen.keep(&part, meaning);
            }
        }
    }

    /// What is routed if the turn asks several things: each question, and the question's own clauses.
    fn questions_in(&self, words: &str) -> Vec<String> {
        let all = wording::clauses(words);
        if all.len() < 2 || self.file.script.answers.is_empty() {
            return Vec::new();
        }
        let asked = all.into_iter().skip_while(|clause| !Heard::new(clause).is_question()).take(MAX_QUESTIONS);
        asked.flat_map(searched).collect()
    }

    /// A long turn's meaning is a blur of its clauses, one of which may be the request, or an emergency.
    async fn search(&self, words: &str, aside: bool, link: &dyn Link) -> (Route, Option<Meaning>) {
        let Some((mut best, meaning)) = self.route_one(words, words, aside, link).await else {
            return (Route::Nothing, None);
        };
        // A symptom and a request for a visit are a request for a visit, unless the symptom may be an emergency.
        let rank = |route: Route| match route {
            Route::Sure(Target::Rule(rule)) if self.file.script.rules[rule].urgent => 5,
            Route::Unsure(Target::Rule(rule)) if self.file.script.rules[rule].urgent => 4,
            Route::Sure(Target::Flow(flow)) if self.file.script.flows[flow].gives.is_empty() => 3,
            Route::Sure(_) => 2,
            Route::Unsure(_) => 1,
            Route::Nothing => 0,
        };
        for part in clauses(words) {
            if let Some((route, _)) = self.route_one(&part, words, aside, link).await {
                best = if rank(route) > rank(best) { route } else { best };
            }
        }
        // A name draws a short sentence a long way towards other sentences with names.
        if let Some(nameless) = without_names(words).filter(|_| rank(best) < 2)
            && let Some((route, _)) = self.route_one(&nameless, words, aside, link).await
            && matches!(route, Route::Sure(Target::Flow(_)) | Route::Unsure(Target::Flow(_)))
            && rank(route) > rank(best)
        {
            best = route;
        }
        (best, Some(meaning))
    }

    /// Routes `part` of the words.
    async fn route_one(&self, part: &str, words: &str, aside: bool, link: &dyn Link) -> Option<(Route, Meaning)> {
        let (embedder, router) = self.embedder.as_deref().zip(self.router.get())?;
        let meaning = match self.foreseen.get(part) {
            Some(meaning) => Ok(meaning),
            None => Meaning::of(embedder, part, Job::new(Urgency::Attempt, link.traceparent())).await,
        };
        let meaning = meaning.inspect_err(|error| tracing::warn!("{error}")).ok()?;
        let route = if aside { router.route_aside(&meaning) } else { router.route(&meaning) };

        let route = match (route, self.cued(route, words)) {
            (Route::Unsure(_), Some(flow)) => Route::Unsure(Target::Flow(flow)),
            (_, Some(flow)) => Route::Sure(Target::Flow(flow)),
            (_, None) => route,
        };
        Some((route, meaning))
    }

    /// "Cancel the visit" and "confirm the visit" mean nearly the same to an embedding. Their cues tell them apart.
    fn cued(&self, route: Route, words: &str) -> Option<usize> {
        let (Route::Sure(Target::Flow(nearest)) | Route::Unsure(Target::Flow(nearest))) = route else { return None };
        let (flows, heard) = (&self.file.script.flows, Heard::new(words));
        let is_alike = !flows[nearest].cues.is_empty() || !flows[nearest].gives.is_empty();
        flows.iter().position(|flow| is_alike && flow.cues.iter().any(|cue| heard.has_phrase(cue)))
    }
}

/// Every text that a search for these words may embed.
fn searched(words: &str) -> impl Iterator<Item = String> {
    [words.to_owned()].into_iter().chain(clauses(words)).chain(without_names(words))
}

fn clauses(words: &str) -> Vec<String> {
    let count = |text: &str| text.split_whitespace().count();
    let joints = JOINTS.iter().filter(|_| count(words) > MOST_WORDS_OF_ONE_THOUGHT);
    let marked = joints.fold(words.to_owned(), |words, joint| words.replace(joint, ","));
    let parts =
        marked.split(['.', '?', '!', ',', ';']).filter(|part| (FEWEST_WORDS..count(words)).contains(&count(part)));
    parts.take(MAX_CLAUSES).map(String::from).collect()
}

/// `None` if there is no capitalised word inside the sentence.
fn without_names(words: &str) -> Option<String> {
    let is_name = |word: &str| {
        let mut letters = word.chars();
        letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_lowercase)
    };
    let all: Vec<_> = words.split_whitespace().collect();
    let kept: Vec<_> =
        all.iter().enumerate().filter(|(at, word)| *at == 0 || !is_name(word)).map(|(_, word)| *word).collect();
    (FEWEST_WORDS..all.len()).contains(&kept.len()).then(|| kept.join(" "))
}
