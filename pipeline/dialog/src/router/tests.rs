//! The decisions, on vectors chosen to provoke them. `tests/tests/meaning` runs the real model.

use std::time::{Duration, Instant};

use antiphon_providers::{Embedder, Job, Provider, ProviderError, ProviderInfo, Urgency};

use super::*;

const HOUR: Duration = Duration::from_secs(3_600);

/// A text of numbers is that vector, made up to length 1. All other texts are one point, as if the model were blind.
struct Literal(ProviderInfo);

#[async_trait::async_trait]
impl Provider for Literal {
    fn info(&self) -> &ProviderInfo {
        &self.0
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        Ok(())
    }
}

#[async_trait::async_trait]
impl Embedder for Literal {
    async fn embed(&self, text: &str, _: Job) -> Result<Vec<f32>, ProviderError> {
        let mut vector: Vec<f32> = text.split(' ').map(str::parse).collect::<Result<_, _>>().unwrap_or_default();
        vector.resize(4, 0.0);
        vector.push((1.0 - vector.iter().map(|value| value * value).sum::<f32>()).sqrt());
        Ok(vector)
    }
}

fn embedder() -> Literal {
    Literal(ProviderInfo { name: "literal", model: String::new(), embedded: true })
}

async fn meaning(said: &str) -> Meaning {
    Meaning::of(&embedder(), said, Job::new(Urgency::Attempt, None)).await.unwrap()
}

/// The axes are a flow, an answer, an emergency and what is unrelated.
async fn router() -> Router {
    let topic = |target, example: &str, urgent| Topic { target, examples: vec![example.into()], urgent };
    let topics = vec![
        topic(Target::Flow(0), "1", false),
        topic(Target::Answer(0), "0 1", false),
        topic(Target::Rule(0), "0 0 1", true),
    ];
    Router::new(&embedder(), topics, &["0 0 0 1".into()], Job::new(Urgency::Attempt, None)).await.unwrap()
}

#[tokio::test]
async fn the_router_is_sure_only_of_a_near_topic_with_no_rival() {
    let router = router().await;
    for (said, route) in [
        ("0.8 0.3", Route::Sure(Target::Flow(0))),
        ("0.3 0.8", Route::Sure(Target::Answer(0))),
        ("0.43", Route::Unsure(Target::Flow(0))),
        ("0.69 0.68", Route::Unsure(Target::Flow(0))),
        ("0.69 0 0 0.5", Route::Unsure(Target::Flow(0))),
        ("0.68 0 0 0.7", Route::Nothing),
        ("0.2", Route::Nothing),
    ] {
        assert_eq!(router.route(&meaning(said).await), route, "{said}");
    }
}

#[tokio::test]
async fn an_open_question_raises_the_bar_for_all_but_an_emergency() {
    let router = router().await;
    assert_eq!(router.route(&meaning("0.52").await), Route::Sure(Target::Flow(0)));
    assert_eq!(router.route_aside(&meaning("0.52").await), Route::Unsure(Target::Flow(0)));
    assert_eq!(router.route_aside(&meaning("0.7 0 0.6").await), Route::Sure(Target::Rule(0)));
}

#[tokio::test]
async fn repeated_examples_and_no_examples_do_no_harm() {
    let job = || Job::new(Urgency::Attempt, None);
    let topics = vec![
        Topic { target: Target::Flow(0), examples: vec!["1".into(); 50], urgent: false },
        Topic { target: Target::Flow(1), examples: Vec::new(), urgent: true },
    ];
    let router = Router::new(&embedder(), topics, &[], job()).await.unwrap();
    assert_eq!(router.route(&meaning("0.8").await), Route::Sure(Target::Flow(0)));
    let empty = Router::new(&embedder(), Vec::new(), &[], job()).await.unwrap();
    assert_eq!(empty.route(&meaning("0.8").await), Route::Nothing);
}

async fn learned(cache: &Cache, question: &str, answer: &str, now: Instant) -> bool {
    cache.learn(&meaning(question).await, answer, Provenance::default(), now)
}

#[tokio::test]
async fn questions_that_embed_alike_are_told_apart_by_their_particulars() {
    let now = Instant::now();
    for (question, same, other) in [
        ("Are you open on Saturday?", "do you open saturdays", "Are you open on Sunday?"),
        ("Are you open at 5?", "are you open at five pm", "Are you open at 6?"),
        ("When do you open?", "What time do you open", "When do you close?"),
        ("Can I come with a helmet?", "could I come with helmets", "Can I come without a helmet?"),
        ("Do you take Aetna?", "do you accept aetna", "Do you take Cigna?"),
        ("How much are 2 tires?", "What do two tires cost?", "How much are 4 tires?"),
        (
            "Is there a bus from Leeds to York?",
            "is there a bus to york from leeds",
            "Is there a bus from York to Leeds?",
        ),
    ] {
        let cache = Cache::new(HOUR, 10);
        assert!(learned(&cache, question, "Yes.", now).await, "{question}");
        assert_eq!(cache.probe(&meaning(same).await, now).as_deref(), Some("Yes."), "{same}");
        assert_eq!(cache.probe(&meaning(other).await, now), None, "{other}");
        assert_eq!(cache.counts(), CacheCounts { entries: 1, hits: 1, misses: 1 });
    }
}

#[tokio::test]
async fn nothing_personal_or_passing_is_kept() {
    let (cache, now) = (Cache::new(HOUR, 10), Instant::now());
    for question in [
        "Is my bike ready?",
        "I'm Pat, do you sell locks?",
        "Is order 48213 ready?",
        "Has Maria Lopez paid?",
        "Is Maria's bike ready?",
        "Send a list to pat@example.com",
        "Are you open today?",
        "Are you open next Monday?",
        "How much is that?",
        "Yes.",
        "Okay",
    ] {
        assert!(!learned(&cache, question, "Yes.", now).await, "{question}");
    }
    assert!(!learned(&cache, "When do you close?", "At six today.", now).await);
    assert!(!learned(&cache, "When do you close?", " ", now).await);
    for provenance in
        [Provenance { used_tool: true, had_history: false }, Provenance { used_tool: false, had_history: true }]
    {
        assert!(!cache.learn(&meaning("When do you close?").await, "At six.", provenance, now));
    }
    assert_eq!(cache.counts().entries, 0);
}

#[tokio::test]
async fn an_answer_expires_however_often_it_is_used() {
    let (cache, now, question) = (Cache::new(HOUR, 10), Instant::now(), meaning("Do you sell locks?").await);
    assert!(cache.learn(&question, "Yes.", Provenance::default(), now));
    assert!(cache.probe(&question, now + HOUR / 2).is_some());
    assert!(cache.probe(&question, now + HOUR).is_none());
    assert!(cache.learn(&question, "No.", Provenance::default(), now + HOUR));
    assert_eq!(cache.probe(&question, now + HOUR).as_deref(), Some("No."));
    assert_eq!(cache.counts().entries, 1);
}

#[tokio::test]
async fn a_full_cache_drops_the_least_used() {
    let (cache, now) = (Cache::new(HOUR, 2), Instant::now());
    assert!(
        learned(&cache, "Do you sell locks?", "Locks.", now).await
            && learned(&cache, "Do you sell bells?", "Bells.", now).await
    );
    cache.probe(&meaning("Do you sell locks?").await, now);
    assert!(learned(&cache, "Do you sell lamps?", "Lamps.", now).await);
    assert!(cache.probe(&meaning("Do you sell locks?").await, now).is_some());
    assert!(cache.probe(&meaning("Do you sell bells?").await, now).is_none());
}
