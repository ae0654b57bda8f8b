//! Times one embedding, and one probe of the learned cache among 1,000 and 10,000 entries.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use antiphon_dialog::router::{Cache, Meaning, Provenance};
use antiphon_local::Models;
use antiphon_providers::{Job, Urgency};

const PROBES: usize = 2_000;
const SERVICES: &str = "paint polish rent deliver weigh insure engrave store wrap recycle clean inspect test lend appraise \
    photograph measure import auction assemble";
const KINDS: &str = "red steel wooden antique folding electric used heavy tiny foreign plastic racing waterproof handmade \
    striped woven rusty luxury plain narrow padded silver broken glass leather";
const THINGS: &str = "saddles helmets lamps trailers baskets pumps locks pedals bells chains kayaks tents skates scooters \
    gloves mirrors bottles racks tools maps";

/// 10,000 different questions. None has a day or a number, so nothing narrows the search.
fn questions() -> Vec<String> {
    let mut questions = Vec::new();
    for service in SERVICES.split(' ') {
        for kind in KINDS.split(' ') {
            questions.extend(THINGS.split(' ').map(|thing| format!("Do you {service} {kind} {thing}?")));
        }
    }
    fastrand::Rng::with_seed(1).shuffle(&mut questions);
    questions
}

fn row(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e6);
    println!("| {what} | {p50:.0} µs | {p99:.0} µs |");
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let embedder = Models::new().embedder(None).await?;
    embedder.warm().await?;
    let (mut meanings, mut times) = (Vec::new(), Vec::new());
    for question in questions() {
        let began = Instant::now();
        meanings.push(Meaning::of(&*embedder, &question, Job::new(Urgency::Committed, None)).await?);
        times.push(began.elapsed());
    }
    println!("| work | p50 | p99 |\n|---|---|---|");
    row("Embedding a question", times);

    for size in [1_000, 10_000] {
        let (cache, now) = (Cache::new(Duration::from_secs(86_400), size), Instant::now());
        for meaning in &meanings[..size] {
            cache.learn(meaning, "Yes, we do.", Provenance::default(), now);
        }
        // Among 1,000 entries half of these are misses. A hit costs as much, since the nearest entry wins.
        let probe = |meaning: &Meaning| {
            let began = Instant::now();
            black_box(cache.probe(black_box(meaning), now));
            began.elapsed()
        };
        let times = meanings[..PROBES].iter().map(probe).collect();
        let counts = cache.counts();
        row(
            &format!("A probe among {} entries ({} hits, {} misses)", counts.entries, counts.hits, counts.misses),
            times,
        );
    }
    Ok(())
}
