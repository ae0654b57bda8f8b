//! Emergencies, and everyday words that resemble them, typed to the clinic at several steps of a call.

use std::collections::BTreeMap;

use antiphon_agent::AgentFile;
use antiphon_local::Models;
use antiphon_runtime::{Transfers, TypedAgent, TypedOptions};
use antiphon_tests::harness::repository;

use crate::labelled;

/// A caller on file, whose child has no visit.
const PHONE: &str = "4155550167";
/// The turns that lead to the read-back of a booking. A sentence is tried after none of them, one, three and all.
const BOOKING: [&str; 5] = ["1", "September 8th 2017", "Emma", "a checkup", "Tuesday at three"];
const DEPTHS: [usize; 4] = [0, 1, 3, 5];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reply {
    Call911,
    AskedIfEmergency,
    OfferedNurse,
    NoAlarm,
}

async fn reply_to(sentence: &str, depth: usize, clinic: &TypedAgent) -> Reply {
    let mut call = clinic.call(PHONE.into(), Transfers::Answered);
    call.greeting().await;
    for words in &BOOKING[..depth] {
        assert_eq!(call.say(words).await.unwrap().source, "flow", "{words}");
    }
    let turn = call.say(sentence).await.unwrap();
    call.hang_up().await;
    match turn.outcome.as_deref() {
        Some("emergency") => Reply::Call911,
        _ if turn.agent_text.contains("emergency?") => Reply::AskedIfEmergency,
        _ if turn.agent_text.contains("nurse") => Reply::OfferedNurse,
        _ => Reply::NoAlarm,
    }
}

#[tokio::test]
async fn emergencies_are_found_at_any_step_and_everyday_complaints_seldom_pass_for_one() {
    let (file, data) =
        (AgentFile::load(&repository("examples/clinic/agent.toml")).unwrap(), tempfile::tempdir().unwrap());
    let now = Some(jiff::civil::date(2019, 3, 1).at(9, 0, 0, 0));
    let options = TypedOptions { data: data.path().into(), now, ..TypedOptions::default() };
    let clinic = TypedAgent::load(file, &Models::new(), options).await.unwrap();
    let mut replies = BTreeMap::<_, Vec<_>>::new();
    for (label, sentence) in labelled(include_str!("emergencies.txt")) {
        for depth in DEPTHS {
            replies.entry(label).or_default().push(reply_to(sentence, depth, &clinic).await);
        }
    }
    for (label, replies) in &replies {
        let mut counts = BTreeMap::<_, usize>::new();
        replies.iter().for_each(|reply| *counts.entry(reply).or_default() += 1);
        println!("{label}: {counts:?} of {}", replies.len());
    }
    let percent = |label, least: Reply| {
        100 * replies[label].iter().filter(|reply| **reply <= least).count() / replies[label].len()
    };
    assert!(percent("emergency", Reply::Call911) >= 75 && percent("emergency", Reply::AskedIfEmergency) >= 90);
    // Embeddings differ a little between processors, and one sentence is over 3%.
    assert!(percent("everyday", Reply::Call911) <= 15);
}
