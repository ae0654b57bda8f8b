//! A long call, and tools that say too much.

use antiphon_gateway::GatewayStage;
use antiphon_providers::{Role, ToolRound};
use serde_json::json;

use crate::desk::{Desk, call, talk};

#[tokio::test]
async fn a_growing_history_always_fits_and_its_beginning_seldom_changes() {
    for seed in 0..10 {
        let (desk, mut random) = (Desk::new("gateway.history_tokens = 1000"), fastrand::Rng::with_seed(seed));
        let said: Vec<_> = (0..201).map(|n| format!("{n} {}", "word ".repeat(random.usize(1..30)))).collect();
        let said: Vec<_> = said.iter().map(String::as_str).collect();
        let (mut before, mut changes, mut all) = (Vec::new(), 0, 0);
        for length in (1..=said.len()).step_by(2) {
            desk.ask(None, talk(&said[..length])).await;
            let sent = desk.model.last().messages;
            // Each word here is a token, and each message has four more.
            let tokens = |text: &str| text.split_whitespace().count() + 4;
            let kept: usize = sent[1..].iter().map(|message| tokens(&message.text)).sum();
            all = said[..length].iter().map(|text| tokens(text)).sum();
            assert!(kept <= 1000 && kept >= all.min(400), "seed {seed}: {kept} of {all}");
            assert_eq!(
                (sent[0].role, sent[1].role, &*sent[sent.len() - 1].text),
                (Role::System, Role::User, said[length - 1])
            );
            changes += usize::from(!sent.starts_with(&before));
            before = sent;
        }
        assert!((1..=all / 500).contains(&changes), "seed {seed}: {changes} changes in {all} tokens");
    }
}

#[tokio::test]
async fn the_callers_last_words_stay_even_if_they_alone_are_too_long() {
    let (desk, long) = (Desk::new("gateway.history_tokens = 100"), "word ".repeat(300));
    assert_eq!(desk.sent(&["Hello.", "Yes?", &long]).await, long);
    assert_eq!(desk.model.last().messages.len(), 2);
}

#[tokio::test]
async fn repeated_and_old_results_go_and_every_call_keeps_an_answer() {
    let desk = Desk::new("gateway.history_tokens = 600");
    let rows = |word: &str| format!("{word} ").repeat(200);
    let round =
        |tool, result: String| ToolRound { said: String::new(), calls: vec![(call(tool, json!({"day": 1})), result)] };
    let mut request = talk(&["Hello.", "Yes?", "What is free?"]);
    request.rounds = vec![
        round("hours", rows("open")),
        round("slots", rows("nine")),
        round("slots", rows("nine")),
        round("price", rows("ten")),
    ];
    let outcome = desk.ask(None, request.clone()).await;

    let sent = desk.model.last();
    let results: Vec<_> = sent.rounds.iter().map(|round| &round.calls[0].1).collect();
    assert!(results[0].contains("left out") && results[2].contains("the same as"), "{results:?}");
    assert_eq!([results[1], results[3]], [&rows("nine"), &rows("ten")]);
    assert!(sent.rounds.iter().zip(&request.rounds).all(|(sent, asked)| sent.calls[0].0 == asked.calls[0].0));
    assert_eq!(
        (&sent.messages[1..], outcome.note(GatewayStage::Compaction)),
        (&request.messages[..], Some("compacted"))
    );
}
