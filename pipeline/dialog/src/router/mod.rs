//! Finds what a caller means from one embedding of their words: a rule, a flow, a stored answer, or an answer that
//! the LLM gave before.

mod cache;
mod meaning;
#[cfg(test)]
mod tests;

use antiphon_providers::{Embedder, Job, ProviderError};
pub use cache::{Cache, CacheCounts, Provenance};
pub use meaning::Meaning;
use meaning::Vector;

// Cosines, set for all-MiniLM-L6-v2.
/// From here up a topic is acted on.
const SURE: f32 = 0.60;
/// The same while a question is open, when most of what is said is an attempt to answer it.
const SURE_ASIDE: f32 = 0.68;
/// The same for an emergency, where a miss costs more than a false alarm.
const SURE_URGENT: f32 = 0.55;
/// From here up a topic is worth asking about.
const POSSIBLE: f32 = 0.48;
/// How far a topic must lead the next one, and what is unrelated.
const LEAD: f32 = 0.04;
/// The weight of a topic's second nearest example, which keeps one stray example from deciding.
const SECOND_WEIGHT: f32 = 0.25;
/// An example this near is what was said, and needs no second.
const VERBATIM: f32 = 0.9;

/// A place in the agent's script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A rule.
    Rule(usize),
    /// A flow.
    Flow(usize),
    /// A stored answer.
    Answer(usize),
}

/// Where some words lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Act on it.
    Sure(Target),
    /// The best guess, which must not be acted on without asking.
    Unsure(Target),
    /// They are about something else.
    Nothing,
}

/// Something that callers ask for.
#[derive(Clone, Debug)]
pub struct Topic {
    /// Where it leads.
    pub target: Target,
    /// Ways to ask for it.
    pub examples: Vec<String>,
    /// It is an emergency: it needs less likeness, and no lead over other topics.
    pub urgent: bool,
}

struct Embedded {
    target: Target,
    urgent: bool,
    examples: Vec<Vector>,
}

/// An agent's topics, embedded.
pub struct Router {
    topics: Vec<Embedded>,
    unrelated: Vec<Vector>,
}

impl Router {
    /// Embeds every example. `unrelated` holds what callers say that must match no topic.
    pub async fn new(
        embedder: &dyn Embedder,
        topics: Vec<Topic>,
        unrelated: &[String],
        job: Job,
    ) -> Result<Self, ProviderError> {
        let mut router = Self { topics: Vec::new(), unrelated: embed_all(embedder, unrelated, &job).await? };
        for Topic { target, examples, urgent } in topics {
            router.topics.push(Embedded { target, urgent, examples: embed_all(embedder, &examples, &job).await? });
        }
        Ok(router)
    }

    /// Routes words that answer no question.
    pub fn route(&self, meaning: &Meaning) -> Route {
        self.decide(meaning, SURE)
    }

    /// Routes words that were said while a question is open. Only an emergency is found as readily as otherwise.
    pub fn route_aside(&self, meaning: &Meaning) -> Route {
        self.decide(meaning, SURE_ASIDE)
    }

    /// Each topic's likeness to the words, best first.
    pub fn scores(&self, meaning: &Meaning) -> Vec<(Target, f32)> {
        self.ranked(meaning).into_iter().map(|(topic, score)| (topic.target, score)).collect()
    }

    fn ranked(&self, meaning: &Meaning) -> Vec<(&Embedded, f32)> {
        let mut ranked: Vec<_> = self.topics.iter().map(|topic| (topic, score(&topic.examples, meaning))).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    fn decide(&self, meaning: &Meaning, sure: f32) -> Route {
        let ranked = self.ranked(meaning);
        let Some(&(best, top)) = ranked.first() else { return Route::Nothing };
        let unrelated = self.unrelated.iter().map(|example| example.cosine(&meaning.vector)).fold(0.0, f32::max);
        let is_emergency = |(topic, score): &&(&Embedded, f32)| {
            topic.urgent && *score >= SURE_URGENT && score + LEAD >= top.max(unrelated)
        };
        if let Some((topic, _)) = ranked.iter().find(is_emergency) {
            return Route::Sure(topic.target);
        }
        let rival = ranked.get(1).map_or(0.0, |(_, score)| *score).max(unrelated);
        if top >= sure && (top - rival >= LEAD || top >= VERBATIM && top > rival) {
            Route::Sure(best.target)
        } else if top >= POSSIBLE && top > unrelated {
            Route::Unsure(best.target)
        } else {
            Route::Nothing
        }
    }
}

fn score(examples: &[Vector], meaning: &Meaning) -> f32 {
    let cosines = examples.iter().map(|example| example.cosine(&meaning.vector));
    let (first, second) = cosines
        .fold((0.0, 0.0), |(first, second): (f32, f32), cosine| (first.max(cosine), second.max(first.min(cosine))));
    if first >= VERBATIM || examples.len() == 1 { first } else { first - SECOND_WEIGHT * (first - second) }
}

async fn embed_all(embedder: &dyn Embedder, texts: &[String], job: &Job) -> Result<Vec<Vector>, ProviderError> {
    let mut vectors = Vec::with_capacity(texts.len());
    for text in texts {
        vectors.push(Vector::of(embedder, text, job.clone()).await?);
    }
    Ok(vectors)
}
