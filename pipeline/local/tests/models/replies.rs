use antiphon_providers::{ChatRequest, LlmEvent, LlmSession, Message, Role, Usage};

use crate::{MODELS, job};

async fn session() -> Box<dyn LlmSession> {
    MODELS.llm(Some("HuggingFaceTB/SmolLM2-135M-Instruct")).await.unwrap().session()
}

fn request(messages: &[Message], max_tokens: u32) -> ChatRequest {
    ChatRequest { messages: messages.into(), max_tokens, ..ChatRequest::default() }
}

async fn reply(session: &dyn LlmSession, messages: &[Message], max_tokens: u32) -> (String, String, Usage) {
    let (mut events, mut text) = (session.reply(request(messages, max_tokens), job()), String::new());
    loop {
        match events.recv().await.unwrap() {
            LlmEvent::Text(token) => text += &token,
            LlmEvent::Finished { reason, usage } => return (text, reason, usage.unwrap()),
            LlmEvent::Failed(error) => panic!("{error}"),
            _ => {}
        }
    }
}

fn question() -> Vec<Message> {
    vec![Message::new(Role::System, "Be brief."), Message::new(Role::User, "What is the capital of France?")]
}

#[tokio::test]
async fn the_next_turn_reads_only_what_is_new_and_stops_at_the_limit() {
    let (session, mut messages) = (session().await, question());
    let (text, reason, first) = reply(&*session, &messages, 60).await;
    assert!(text.contains("Paris") && reason == "stop", "{text} ({reason})");
    messages.extend([Message::new(Role::Assistant, text), Message::new(Role::User, "Tell me a story about it.")]);
    let (_, reason, second) = reply(&*session, &messages, 4).await;
    assert_eq!((&*reason, second.output_tokens), ("length", 4));
    assert!(second.cached_tokens >= first.input_tokens + first.output_tokens);
}

#[tokio::test]
async fn work_cancelled_at_any_point_leaves_the_next_reply_as_it_would_be() {
    let (expected, ..) = reply(&*session().await, &question(), 8).await;
    let session = session().await;
    for events_read in 0..4 {
        let other = [Message::new(Role::System, "Be brief."), Message::new(Role::User, "What is a bicycle?")];
        session.read_ahead(other.to_vec());
        let mut events = session.reply(request(&other, 500), job());
        for _ in 0..events_read {
            events.recv().await;
        }
        drop(events);
        assert_eq!(reply(&*session, &question(), 8).await.0, expected);
    }
}
