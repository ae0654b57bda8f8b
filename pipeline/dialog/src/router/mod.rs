//! Finds what a caller means from one embedding of their words: a rule, a flow, a stored answer, or an answer that
//! the LLM gave before.

mod cache;
mod classifier;
mod foreseen;
mod meaning;
mod sketch;
#[cfg(test)]
mod tests;

use antiphon_providers::{Embedder, Job, ProviderError};
pub use cache::{Cache, CacheCounts, Provenance};
use classifier::{Classifier, Score};
pub(crate) use foreseen::Foreseen;
pub use meaning::Meaning;
use meaning::Vector;

/// What a topic must reach. The values are set for all-MiniLM-L6-v2.
#[derive(Clone, Copy)]
struct Bar {
    /// Its fitted score, less what is unrelated and a share of the next topic's.
    confidence: f32,
    /// The cosine of its nearest example.
    nearest: f32,
    /// How much the score of what is unrelated counts against it. With a near example, at most 1.
    caution: f32,
}

/// To be acted on.
const SURE: Bar = Bar { confidence: 0.30, nearest: 0.45, caution: 1.5 };
/// The same while a question is open, when most of what is said is an attempt to answer it.
const SURE_ASIDE: Bar = Bar { confidence: 0.36, nearest: 0.55, caution: 1.5 };
/// The same for an emergency, which competes with no other topic.
const SURE_URGENT: Bar = Bar { confidence: 0.40, nearest: 0.45, caution: 0.5 };
/// To be worth asking about.
const POSSIBLE: Bar = Bar { confidence: 0.12, nearest: 0.40, caution: 1.0 };
/// The same for an emergency, even where another topic fits better.
const POSSIBLE_URGENT: Bar = Bar { confidence: 0.27, nearest: 0.45, caution: 0.5 };
const RIVAL_SHARE: f32 = 0.25;
/// How far a topic must lead the next one.
const LEAD: f32 = 0.08;
/// The score of what is unrelated, for an agent that gives no examples of it.
const ASSUMED_UNRELATED: f32 = 0.08;
/// Below this, a match may rest on one shared word: "move some money".
const NEAR: f32 = 0.6;
/// An example this near is what was said.
const VERBATIM: f32 = 0.92;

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
    /// It is an emergency: it wins even where another topic fits better.
    pub urgent: bool,
}

/// An agent's topics, embedded.
pub struct Router {
    /// Each one's target, and whether it is urgent.
    topics: Vec<(Target, bool)>,
    /// Its classes are the topics, then what is unrelated if there are examples of that.
    classifier: Classifier,
}

impl Router {
    /// Embeds every example. `unrelated` holds what callers say that must match no topic.
    pub async fn new(
        embedder: &dyn Embedder,
        topics: Vec<Topic>,
        unrelated: &[String],
        job: Job,
    ) -> Result<Self, ProviderError> {
        let mut classes = Vec::new();
        for topic in &topics {
            classes.push(embed_all(embedder, &topic.examples, &job).await?);
        }
        if !unrelated.is_empty() {
            classes.push(embed_all(embedder, unrelated, &job).await?);
        }
        Ok(Self {
            topics: topics.iter().map(|topic| (topic.target, topic.urgent)).collect(),
            classifier: Classifier::fit(classes),
        })
    }

    /// Routes words that answer no question.
    pub fn route(&self, meaning: &Meaning) -> Route {
        self.decide(meaning, SURE)
    }

    /// Routes words that were said while a question is open. Only an emergency is found as readily as otherwise.
    pub fn route_aside(&self, meaning: &Meaning) -> Route {
        self.decide(meaning, SURE_ASIDE)
    }

    /// Every topic's fitted score, the best first.
    pub fn scores(&self, meaning: &Meaning) -> Vec<(Target, f32)> {
        let scores = self.topics.iter().zip(self.classifier.scores(&meaning.vector));
        let mut ranked: Vec<_> = scores.map(|(&(target, _), score)| (target, score.fitted)).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    fn decide(&self, meaning: &Meaning, sure: Bar) -> Route {
        let scores = self.classifier.scores(&meaning.vector);
        let nearest = scores.iter().map(|score| score.nearest).fold(0.0, f32::max);
        let unrelated = scores.get(self.topics.len()).map_or(ASSUMED_UNRELATED, |score| score.fitted.max(0.0));
        let clears = |score: &Score, rival: f32, bar: Bar| {
            let caution = if score.nearest < NEAR { bar.caution } else { bar.caution.min(1.0) };
            score.fitted - caution * unrelated - RIVAL_SHARE * rival >= bar.confidence && score.nearest >= bar.nearest
        };

        let mut ranked: Vec<_> = self.topics.iter().copied().zip(scores).collect();
        ranked.sort_by(|a, b| b.1.fitted.total_cmp(&a.1.fitted));
        let verbatim = ranked.iter().find(|(_, score)| score.nearest >= VERBATIM.max(nearest));
        let emergency = ranked.iter().find(|((_, urgent), score)| *urgent && clears(score, 0.0, SURE_URGENT));
        if let Some(((target, _), _)) = verbatim.or(emergency) {
            return Route::Sure(*target);
        }
        let possible = ranked.iter().find(|((_, urgent), score)| *urgent && clears(score, 0.0, POSSIBLE_URGENT));
        if let Some(((target, _), _)) = possible {
            return Route::Unsure(*target);
        }
        let rival = ranked.get(1).map_or(0.0, |(_, score)| score.fitted.max(0.0));
        match ranked.first() {
            Some(((target, _), best)) if clears(best, rival, sure) && best.fitted - rival >= LEAD => {
                Route::Sure(*target)
            }
            Some(((target, _), best)) if clears(best, 0.0, POSSIBLE) => Route::Unsure(*target),
            _ => Route::Nothing,
        }
    }
}

async fn embed_all(embedder: &dyn Embedder, texts: &[String], job: &Job) -> Result<Vec<Vector>, ProviderError> {
    let mut vectors = Vec::with_capacity(texts.len());
    for text in texts {
        vectors.push(Vector::of(embedder, text, job.clone()).await?);
    }
    Ok(vectors)
}
