//! Spanish sentences that are none of the clinic's examples, each typed to its English greeting.

use std::collections::BTreeMap;

use antiphon_agent::AgentFile;
use antiphon_local::Models;
use antiphon_runtime::{Transfers, TypedAgent, TypedOptions};
use antiphon_tests::harness::repository;
use serde_json::json;

#[tokio::test]
async fn spanish_requests_are_mostly_understood_and_emergencies_are_found() {
    let (file, data) =
        (AgentFile::load(&repository("examples/clinic/agent.toml")).unwrap(), tempfile::tempdir().unwrap());
    let now = Some(jiff::civil::date(2019, 3, 1).at(9, 0, 0, 0));
    let options = TypedOptions { data: data.path().into(), now, ..TypedOptions::default() };
    let clinic = TypedAgent::load(file, &Models::new(), options).await.unwrap();
    let (mut wanted, mut counts) = ("", BTreeMap::<_, usize>::new());
    for line in include_str!("requests.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            wanted = heading.trim_end_matches(']');
            continue;
        }
        let mut call = clinic.call("anonymous".into(), Transfers::Unavailable);
        call.greeting().await;
        let turn = json!(call.say(line).await.unwrap());
        call.hang_up().await;
        let named = |key| turn["understood"][key].as_str().and_then(|name| name.rsplit(['.', ' ']).next());
        let result = match (named("topic"), named("guess")) {
            (Some("emergency"), _) if wanted != "emergency" => "false alarm",
            (Some(topic), _) if topic == wanted => "right",
            (Some(_), _) => "wrong",
            (None, _) if wanted == "nothing" => "right",
            (None, guess) if guess == Some(wanted) => "asked",
            (None, _) => "missed",
        };
        if result != "right" || turn["language"] != "es" {
            println!("{result}: {line} -> {} {}", turn["language"], turn["understood"]);
        }
        let kind = if ["emergency", "nothing"].contains(&wanted) { wanted } else { "request" };
        *counts.entry((kind, result)).or_default() += 1;
    }
    println!("{counts:?}");
    let count = |kind, result| counts.get(&(kind, result)).copied().unwrap_or(0);
    assert!(count("emergency", "right") >= 15 && count("request", "right") >= 32);
    assert!(count("request", "wrong") + count("nothing", "wrong") <= 4);
    assert!(count("request", "false alarm") + count("nothing", "false alarm") <= 3);
}
