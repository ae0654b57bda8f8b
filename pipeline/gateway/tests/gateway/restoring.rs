//! Placeholders in a reply.

use antiphon_providers::LlmEvent;

use crate::desk::{Desk, REDACT, talk};

const SAID: &str = "My name is Ada Quill, and my phone is 415 555 0132.";

async fn heard(desk: &Desk, tokens: &[&str]) -> String {
    desk.model.will_write(tokens);
    desk.ask(None, talk(&[SAID])).await.text()
}

#[tokio::test]
async fn they_are_put_back_wherever_the_tokens_are_cut() {
    let (desk, written) =
        (Desk::new(REDACT), "Né [NAME_1] NAME_2, on [phone 1] or [PHONE\\_1]. [See] the NAME on CARDS: [NAME_2");
    let whole = "Né Ada Quill, on 415 555 0132 or 415 555 0132. [See] the NAME on CARDS: Quill";
    for seed in 0..200 {
        let (mut random, mut tokens, mut rest) = (fastrand::Rng::with_seed(seed), Vec::new(), written);
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(rest.ceil_char_boundary(random.usize(1..6)));
            tokens.push(token);
        }
        assert_eq!(heard(&desk, &tokens).await, whole, "{tokens:?}");
    }
}

#[tokio::test]
async fn other_text_is_not_held_back() {
    let desk = Desk::new(REDACT);
    desk.model.will_write(&["No,", " [NA", "ME_1]", " dear"]);
    let events = desk.ask(None, talk(&[SAID])).await.events;
    let tokens: Vec<_> =
        events.iter().filter_map(|event| if let LlmEvent::Text(text) = event { Some(text) } else { None }).collect();
    assert_eq!(tokens, ["No,", " ", "Ada", " dear"]);
}

#[tokio::test]
async fn one_that_stands_for_nothing_is_neither_spoken_nor_given_to_a_tool() {
    let desk = Desk::new(REDACT);
    assert_eq!(heard(&desk, &["Hello[NAME_7], on[PHO"]).await, "Hello, on");
    assert_eq!(desk.given("[NAME_1] [NAME_2]").await, Some("Ada Quill".into()));
    assert_eq!(desk.given("[CARD_1]").await, None);
}

#[tokio::test]
async fn a_fork_learns_nothing_of_the_call_that_it_left() {
    let desk = Desk::new(REDACT);
    let (fork, now) = (desk.session.redactor().unwrap().fork(), jiff::civil::DateTime::default());
    assert_eq!(desk.sent(&["Ask Quill."]).await, "Ask Quill.");
    desk.sent(&[SAID]).await;
    assert_eq!(fork.redact(talk(&["Ask Quill."]).messages, now).await.unwrap()[0].text, "Ask Quill.");
    assert_eq!(desk.sent(&["Ask Quill."]).await, "Ask [NAME_2].");
}
