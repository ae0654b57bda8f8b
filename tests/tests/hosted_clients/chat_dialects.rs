//! Streams as other servers write them, byte for byte.

use antiphon_providers::{
    ChatRequest, Endpoint, FailureKind, HostedLlm, Llm, Message, ProviderError, Role, ToolRound, Usage,
};
use antiphon_tests::chat::{Reply, read};
use antiphon_tests::mocks::Vendors;
use axum::body::Body;
use axum::routing::post;
use serde_json::{Value, json};

use crate::llm_conformance::{question, session};
use crate::{endpoint, job, vendors};

/// Serves `body` in pieces of random sizes, at the URL returned.
pub async fn serve(kind: &'static str, body: &str, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let pieces: Vec<_> = body.as_bytes().chunk_by(|_, _| random.u8(..8) > 0).map(<[u8]>::to_vec).collect();
    let answer = move |_: String| async move {
        let pieces = futures_util::stream::iter(pieces.into_iter().map(Ok::<_, std::convert::Infallible>));
        ([("content-type", kind)], Body::from_stream(pieces))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/chat/completions", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback_service(post(answer))).into_future());
    url
}

pub async fn replay(kind: &'static str, body: &str, seed: u64) -> Reply {
    read(HostedLlm::openai(endpoint(serve(kind, body, seed).await)).unwrap().session().reply(question(), job())).await
}

async fn replay_events(client: fn(Endpoint) -> Result<HostedLlm, ProviderError>, events: &[Value]) -> Reply {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    read(client(endpoint(serve(SSE, &body, 0).await)).unwrap().session().reply(question(), job())).await
}

pub const SSE: &str = "text/event-stream; charset=utf-8";

fn says(text: &str) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]}))
}

#[tokio::test]
async fn comments_filter_chunks_crlf_and_any_cut_of_the_bytes_change_nothing() {
    let body = [
        ": ping\r\n\r\ndata:{\"choices\":[],\"id\":\"\"}\r\n\r\nevent: message\r\n",
        "data: {\"choices\":[{\"index\":0}]}\n\n",
        "data: {\"choices\":[{\"delta\":{\"content\":null,\"reasoning_content\":\"Hmm\"}}]}\n\n",
        &says("Café ☕"),
        "data: {\"choices\":[{\"delta\":{\"content\":\" é\"},\"finish_reason\":\"length\"}],\"x_groq\":{\"usage\":",
        "{\"prompt_tokens\":9,\"completion_tokens\":3,\"prompt_tokens_details\":{\"cached_tokens\":4}}}}",
    ];
    for seed in 0..20 {
        let reply = replay(SSE, &body.concat(), seed).await;
        let usage = Usage { input_tokens: 9, cached_tokens: 4, output_tokens: 3 };
        assert_eq!((&*reply.text, &*reply.end.unwrap(), reply.usage), ("Café ☕ é", "length", Some(usage)));
    }
}

#[tokio::test]
async fn a_leading_think_block_is_not_text() {
    let body = ["\n<th", "ink>Où? ", "So.</", "think>", "Yes, 1 < 2."].map(says).concat() + "data: [DONE]\n\n";
    assert_eq!(replay(SSE, &body, 0).await.text, "Yes, 1 < 2.");
    assert_eq!(replay(SSE, &(["<", "3 you"].map(says).concat() + "data: [DONE]\n\n"), 0).await.text, "<3 you");
}

#[tokio::test]
async fn a_stream_that_ends_cleanly_with_no_finish_has_failed() {
    assert_eq!(replay(SSE, &says("We open"), 0).await.end.unwrap_err().kind, FailureKind::Unavailable);
}

#[tokio::test]
async fn an_error_under_200_is_one_line_without_the_key() {
    let error = format!(r#"{{"error":{{"code":400,"message":"no model\nfor {}"}}}}"#, Vendors::KEY);
    for (kind, body) in [(SSE, format!("data: {error}\n\n")), ("application/json", error.clone())] {
        let error = replay(kind, &body, 0).await.end.unwrap_err();
        assert!(error.kind == FailureKind::Refused && error.cause.ends_with("no model for ***"), "{error}");
    }
    assert_eq!(replay("text/html", "<h1>Sign in</h1>", 0).await.end.unwrap_err().kind, FailureKind::Garbled);
}

#[tokio::test]
async fn gemini_may_sign_a_call_late_block_a_prompt_or_give_up_on_a_call() {
    let event =
        |part: Value, reason: Value| json!({"candidates": [{"content": {"parts": [part]}, "finishReason": reason}]});
    let call = event(json!({"functionCall": {"id": "7", "name": "hours"}}), Value::Null);
    let signature = event(json!({"text": "", "thoughtSignature": "c2lnbmVk"}), "STOP".into());
    let calls = replay_events(HostedLlm::gemini, &[call, signature]).await.calls;
    let rounds = vec![ToolRound { said: String::new(), calls: vec![(calls[0].clone(), "Nine".into())] }];
    let vendors = vendors(|_| {}).await;
    read(session("gemini", &vendors).reply(ChatRequest { rounds, ..question() }, job())).await.end.unwrap();
    assert_eq!(vendors.seen().llm_requests[0].body["contents"][2]["parts"][0]["functionResponse"]["id"], "7");

    let blocked = replay_events(HostedLlm::gemini, &[json!({"promptFeedback": {"blockReason": "SAFETY"}})]).await;
    assert_eq!(blocked.end.unwrap(), "content_filter");
    let broken = replay_events(HostedLlm::gemini, &[event(json!({}), "MALFORMED_FUNCTION_CALL".into())]).await;
    assert!(broken.end.unwrap_err().cause.contains("MALFORMED_FUNCTION_CALL"));
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_the_prompt_and_the_history_but_not_the_last_words() {
    let mut request = question();
    request.messages.extend([Message::new(Role::Assistant, "Yes."), Message::new(Role::User, "Until")]);
    let vendors = vendors(|_| {}).await;
    read(session("anthropic", &vendors).reply(request, job())).await.end.unwrap();
    let body = &vendors.seen().llm_requests[0].body;
    let blocks = [&body["system"], &body["messages"][1]["content"], &body["messages"][2]["content"]];
    assert_eq!(blocks.map(|blocks| blocks[0]["cache_control"]["type"] == "ephemeral"), [true, true, false]);
}

#[tokio::test]
async fn a_value_of_any_type_in_any_place_ends_the_reply_in_order() {
    let samples = [
        json!({"choices": [{"delta": {"content": "a", "tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "{}"}}]}}],
               "usage": {"prompt_tokens": 1, "queue_time": 1}, "nvext": {"timing": {"ttft_ms": 1}}, "timings": {"prompt_ms": 1}}),
        json!({"candidates": [{"content": {"parts": [{"functionCall": {"name": "f", "args": {}}}, {"thoughtSignature": "s"}]}}],
               "usageMetadata": {"candidatesTokenCount": 1, "thoughtsTokenCount": 1}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "a"}}),
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1, "cache_read_input_tokens": 1}}}),
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for client in [HostedLlm::openai, HostedLlm::gemini, HostedLlm::anthropic].repeat(30) {
        let mut events = samples.clone();
        events.iter_mut().for_each(|event| scramble(event, &mut random));
        // No finish is among them, and a client that panicked would report nothing.
        assert!(replay_events(client, &events).await.end.is_err(), "{events:?}");
    }
}

fn scramble(value: &mut Value, random: &mut fastrand::Rng) {
    let odd = [json!(null), json!(-1), json!(u32::MAX), json!(1e300), json!("é"), json!([[]]), json!({})];
    match value {
        _ if random.u8(..8) == 0 => *value = odd[random.usize(..odd.len())].clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| scramble(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scramble(field, random)),
        _ => {}
    }
}
