//! OpenAI-compatible chat: requests, streams, faults and warm connections.

use antiphon_providers::{
    ChatRequest, FailureKind, Job, Llm, LlmEvent, LlmSession, Message, OpenAiChat, Provider, ProviderError, Role,
    Secret, Urgency, Usage,
};
use antiphon_tests::mocks::{Fault, Vendors};
use tokio::sync::mpsc;

use crate::{endpoint, job, next, vendors};

pub fn question() -> ChatRequest {
    let messages = [(Role::System, "Be brief."), (Role::User, "Are you \"open\"?\n")];
    ChatRequest {
        messages: messages.map(|(role, text)| Message { role, text: text.into() }).into(),
        max_tokens: 50,
        ..ChatRequest::default()
    }
}

fn session(vendors: &Vendors) -> Box<dyn LlmSession> {
    OpenAiChat::new(endpoint(vendors.llm_url())).unwrap().session()
}

/// A reply's text, and how it ended. It checks the order of the events.
pub async fn read(mut events: mpsc::Receiver<LlmEvent>) -> (String, Result<(String, Option<Usage>), ProviderError>) {
    assert!(matches!(next(&mut events).await, Some(LlmEvent::RequestWritten(_))));
    let mut text = String::new();
    let end = loop {
        match next(&mut events).await {
            Some(LlmEvent::Text(token)) if !token.is_empty() => text += &token,
            Some(LlmEvent::ToolCallBegun) => {}
            Some(LlmEvent::Finished { reason, usage }) => break Ok((reason, usage)),
            Some(LlmEvent::Failed(error)) => break Err(error),
            other => panic!("{other:?}"),
        }
    };
    assert!(next(&mut events).await.is_none());
    (text, end)
}

#[tokio::test]
async fn a_reply_streams_without_its_reasoning_and_the_request_carries_the_trace_and_extras() {
    let vendors = vendors(|script| script.llm.reasoning = Some("They want our hours.".into())).await;
    let mut settings = endpoint(format!("{}/", vendors.llm_url()));
    settings.extra.headers.insert("X-Team".into(), Secret::new("blue"));
    settings.extra.body.insert("model".into(), "theirs".into());
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let session = OpenAiChat::new(settings).unwrap().session();
    let (text, end) = read(session.reply(question(), Job::new(Urgency::Attempt, Some(parent.into())))).await;
    assert_eq!((text.as_str(), end.unwrap().0.as_str()), ("We open at eight on weekdays.", "stop"));

    let request = &vendors.seen().llm_requests[0];
    assert_eq!(request.messages(), [("system", "Be brief."), ("user", "Are you \"open\"?\n")]);
    assert_eq!(request.traceparent.as_deref(), Some(parent));
    assert!(
        request.body["model"] == "theirs" && request.body["max_tokens"] == 50 && request.headers["x-team"] == "blue"
    );
    assert!(request.body["stream_options"]["include_usage"] == true && request.headers.contains_key("content-length"));
}

#[tokio::test]
async fn r9_what_was_said_stands_and_the_reply_fails_whatever_breaks_it() {
    let faults = [
        (Fault::DropAfter(2), "We open", FailureKind::Unavailable),
        (Fault::ErrorAfter(1), "We", FailureKind::Unavailable),
        (Fault::DropInToolArguments, "We open at eight on weekdays.", FailureKind::Unavailable),
        (Fault::Garbage, "", FailureKind::Garbled),
        (Fault::Oversized, "", FailureKind::Garbled),
        (Fault::Refuse(404), "", FailureKind::Refused),
        (Fault::Refuse(429), "", FailureKind::Unavailable),
    ];
    let vendors = vendors(|_| {}).await;
    let session = session(&vendors);
    for (fault, said, kind) in faults {
        vendors.update(|script| script.llm.faults = fault.once());
        let (text, end) = read(session.reply(question(), job())).await;
        assert_eq!((text.as_str(), end.unwrap_err().kind), (said, kind), "{fault:?}");
        assert!(read(session.reply(question(), job())).await.1.is_ok(), "after {fault:?}");
    }
    assert_eq!(vendors.seen().llm_requests.len(), faults.len() * 2);
}

#[tokio::test]
async fn a_connection_is_warm_for_the_first_turn_and_straight_after_every_cancel() {
    let vendors = vendors(|script| script.llm.faults = Fault::Stall.always()).await;
    let session = session(&vendors);
    let mut attempt = None;
    for count in 1..=4 {
        vendors.until(|seen| seen.llm_connections >= count.max(2)).await;
        // The mock has seen the connection; this lets its answer arrive.
        OpenAiChat::new(endpoint(vendors.stt_url().replace("ws:", "http:"))).unwrap().warm().await.unwrap();
        drop(attempt.take());
        attempt = Some(session.reply(question(), job()));
        let seen = vendors.until(|seen| seen.llm_requests.len() == count && seen.llm_abandoned == count - 1).await;
        assert!(seen.llm_requests[count - 1].warm, "request {count}");
    }
}

#[tokio::test]
async fn finished_replies_leave_their_connection_open() {
    let vendors = vendors(|_| {}).await;
    let session = session(&vendors);
    for _ in 0..20 {
        read(session.reply(question(), job())).await.1.unwrap();
    }
    let seen = vendors.seen();
    assert!(seen.llm_connections <= 4 && seen.llm_abandoned == 0, "{} connections", seen.llm_connections);
}
