//! The router and the cache on the real embedding model, with sentences that are none of the clinic's examples.

mod emergencies;

use std::path::Path;
use std::time::{Duration, Instant};

use antiphon_agent::AgentFile;
use antiphon_dialog::router::{Cache, Meaning, Provenance, Route, Router, Target, Topic};
use antiphon_local::Models;
use antiphon_providers::{Job, Urgency};

fn job() -> Job {
    Job::new(Urgency::Committed, None)
}

/// Each sentence, and the heading that it stands under.
fn labelled(file: &'static str) -> Vec<(&'static str, &'static str)> {
    let (mut heading, mut requests) = ("", Vec::new());
    for line in file.lines().filter(|line| !line.starts_with('#')) {
        match line.strip_prefix('[') {
            Some(name) => heading = name.trim_end_matches(']'),
            None => requests.push((heading, line)),
        }
    }
    requests
}

#[tokio::test]
async fn the_clinics_router_is_mostly_sure_and_seldom_wrong() {
    let file = AgentFile::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/clinic/agent.toml")).unwrap();
    let (script, embedder) = (&file.script, Models::new().embedder(None).await.unwrap());
    let topic = |target, examples: &[String], urgent| Topic { target, examples: examples.to_vec(), urgent };
    let rules = script.rules.iter().enumerate().map(|(n, rule)| topic(Target::Rule(n), &rule.examples, rule.urgent));
    let flows = script.flows.iter().enumerate().map(|(n, flow)| topic(Target::Flow(n), &flow.examples, false));
    let answers =
        script.answers.iter().enumerate().map(|(n, answer)| topic(Target::Answer(n), &answer.examples, false));
    let router =
        Router::new(&*embedder, rules.chain(flows).chain(answers).collect(), &script.unrelated, job()).await.unwrap();

    let (mut asked, mut right, mut wrong) = (0, 0, Vec::new());
    for (wanted, said) in labelled(include_str!("requests.txt")) {
        let route = router.route(&Meaning::of(&*embedder, said, job()).await.unwrap());
        let found = match route {
            Route::Sure(Target::Rule(n)) => &script.rules[n].name,
            Route::Sure(Target::Flow(n)) => &script.flows[n].name,
            Route::Sure(Target::Answer(n)) => &script.answers[n].name,
            Route::Unsure(_) | Route::Nothing => "nothing",
        };
        assert_eq!(found == "emergency", wanted == "emergency", "{said}");
        asked += usize::from(wanted != "nothing");
        match found {
            "nothing" if wanted != found => println!("{route:?}: {said}"),
            "nothing" => {}
            _ if found == wanted => right += 1,
            _ => wrong.push((found, said)),
        }
    }
    println!("{right} of {asked} requests were routed; wrongly: {wrong:?}");
    assert!(right * 100 >= asked * 75 && wrong.len() <= 4);
}

#[tokio::test]
async fn a_learned_answer_serves_a_paraphrase_and_no_near_miss() {
    let (embedder, now) = (Models::new().embedder(None).await.unwrap(), Instant::now());
    let meaning = async |said| Meaning::of(&*embedder, said, job()).await.unwrap();
    for (question, same, other) in [
        ("Are you open on Saturday?", "do you open Saturdays", "Are you open on Sunday?"),
        ("Are you open on Saturday?", "Is the shop open on Saturday?", "Are you closed on Saturday?"),
        ("How much is a tune-up?", "What does a tune up cost?", "How much is a tune-up for an electric bike?"),
        ("Do you sell helmets?", "Do you have helmets for sale?", "Do you sell kids' helmets?"),
        ("Do you fix flat tires?", "Can you repair a flat tire?", "Do you sell tires?"),
        ("What are your opening hours?", "What hours are you open?", "What are your holiday opening hours?"),
        ("What is the capital of France?", "what's the capital of france", "What is the capital of Spain?"),
    ] {
        let cache = Cache::new(Duration::from_secs(60), 10);
        assert!(cache.learn(&meaning(question).await, "Yes.", Provenance::default(), now), "{question}");
        assert!(cache.probe(&meaning(same).await, now).is_some(), "{same}");
        assert!(cache.probe(&meaning(other).await, now).is_none(), "{other}");
    }
}
