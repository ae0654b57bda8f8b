//! Which model answers.

use std::sync::Arc;

use antiphon_gateway::{Gateway, GatewayStage};
use antiphon_providers::{FailureKind, Job, LlmEvent, ProviderError, ToolCall, ToolRound, Urgency};

use crate::desk::{Desk, Model, call, file, talk};

fn desk() -> (Desk, Model) {
    let file = file("gateway.small = { provider = 'openai', key = 'k', not_for = ['refund'] }");
    let small = Model::new("small", false);
    (Desk::on(&Gateway::new(&file, None, Some(Arc::new(small.clone()))), Model::new("large", false)), small)
}

#[tokio::test]
async fn the_small_model_takes_only_simple_turns() {
    let (desk, small) = desk();
    for (said, size) in [
        ("When do you open?", "small"),
        ("Thanks, goodbye.", "small"),
        ("Why was I charged twice?", "large"),
        ("Refunds, please.", "large"),
        ("Are you open? Is there parking?", "large"),
        ("I came in last week with the blue bike and the brakes still rub a lot", "large"),
    ] {
        assert_eq!(desk.ask(None, talk(&[said])).await.note(GatewayStage::Router), Some(size), "{said}");
        let asked = if size == "small" { &small } else { &desk.model };
        assert_eq!(asked.last().messages[1].text, said);
    }
    assert_eq!((small.asked.lock().len(), desk.model.asked.lock().len()), (2, 4));
}

#[tokio::test]
async fn when_it_fails_the_large_one_answers_and_it_is_given_a_rest() {
    let (desk, small) = desk();
    small.replies.lock().push_back(vec![LlmEvent::Failed(ProviderError::new(
        "openai",
        FailureKind::Unavailable,
        "busy",
    ))]);
    for _ in 0..2 {
        let outcome = desk.ask(None, talk(&["Hello."])).await;
        assert!(outcome.text() == "Fine." && outcome.stamps.small_model().is_none());
    }
    assert_eq!((small.asked.lock().len(), desk.model.asked.lock().len()), (1, 2));
}

#[tokio::test]
async fn the_large_one_is_not_sent_what_the_small_ones_provider_wanted_back() {
    let (desk, small) = desk();
    let (stamps, mut request) = (desk.ask(None, talk(&["Hello."])).await.stamps, talk(&["Hello."]));
    let signed = ToolCall { echo: Some("signature".into()), ..call("find", serde_json::json!({})) };
    request.rounds = vec![ToolRound { said: String::new(), calls: vec![(signed, "{}".into())] }];
    small.replies.lock().push_back(Vec::new());
    for _ in 0..2 {
        let dispatch = desk.session.admit(0, None, request.clone(), &stamps).unwrap();
        let mut reply = dispatch.send(Job::new(Urgency::Committed, None), Default::default()).await.unwrap();
        while reply.next().await.is_some() {}
        assert_eq!(desk.model.last().rounds[0].calls[0].0.echo, None);
    }
    assert_eq!(small.last().rounds, request.rounds);
}
