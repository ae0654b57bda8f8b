//! Tool calls: offered, read from a stream in every dialect, and sent back.

use antiphon_providers::{ChatRequest, Llm, LlmEvent, OpenAiChat, ToolCall, ToolRound, ToolSpec};
use antiphon_tests::mocks::Fault;
use serde_json::{Value, json};

use crate::openai::question;
use crate::openai_dialects::{SSE, serve};
use crate::{endpoint, job, next, vendors};

/// A reply's calls, and its finish reason or the cause of its failure.
async fn calls(url: String, request: ChatRequest) -> (Vec<ToolCall>, Result<String, String>) {
    let session = OpenAiChat::new(endpoint(url)).unwrap().session();
    let (mut events, mut calls) = (session.reply(request, job()), Vec::new());
    loop {
        match next(&mut events).await.unwrap() {
            LlmEvent::ToolCall(call) => calls.push(call),
            LlmEvent::Finished { reason, .. } => return (calls, Ok(reason)),
            LlmEvent::Failed(error) => return (calls, Err(error.cause)),
            _ => {}
        }
    }
}

async fn replay(fragments: &[Value], reason: &str) -> (Vec<ToolCall>, Result<String, String>) {
    let choices = fragments.iter().map(|fragment| json!({"delta": {"tool_calls": [fragment]}}));
    let choices = choices.chain([json!({"delta": {}, "finish_reason": reason})]);
    let body: String = choices.map(|choice| format!("data: {}\n\n", json!({"choices": [choice]}))).collect();
    calls(serve(SSE, &(body + "data: [DONE]\n\n"), 0).await, question()).await
}

fn shown(calls: &[ToolCall]) -> Value {
    calls.iter().map(|call| json!([call.name, call.arguments])).collect()
}

#[tokio::test]
async fn calls_are_put_together_and_go_back_each_with_its_result() {
    let reply = "Let me see.\n@find {\"who\": {\"name\": \"Zoë }\"}, \"n\": 2}\n@hours";
    let vendors = vendors(|script| script.llm.replies = vec![reply.into(), "Nine.".into()]).await;
    let tools =
        vec![ToolSpec { name: "find".into(), description: "Finds".into(), parameters: json!({"type": "object"}) }];
    let request = ChatRequest { tools, ..question() };
    let (found, end) = calls(vendors.llm_url(), request.clone()).await;
    assert_eq!(shown(&found), json!([["find", {"who": {"name": "Zoë }"}, "n": 2}], ["hours", {}]]));
    assert_eq!(end.unwrap(), "tool_calls");

    let round =
        ToolRound { said: "Let me see.".into(), calls: found.into_iter().zip(["a".into(), "b".into()]).collect() };
    assert_eq!(calls(vendors.llm_url(), ChatRequest { rounds: vec![round], ..request }).await.1.unwrap(), "stop");
    let sent = &vendors.seen().llm_requests[1];
    assert_eq!(sent.tools(), ["find"]);
    assert_eq!(sent.messages()[2..], [("assistant", "Let me see."), ("tool", "a"), ("tool", "b")]);
}

#[tokio::test]
async fn r9_arguments_that_are_broken_or_cut_off_are_never_a_call() {
    let vendors = vendors(|script| script.llm.faults = Fault::DropInToolArguments.always()).await;
    assert!(matches!(calls(vendors.llm_url(), question()).await, (calls, Err(_)) if calls.is_empty()));

    let broken = [
        ("{\"day\": \"Tues", "tool_calls", "not a whole JSON object"),
        ("[1]", "tool_calls", "not a whole JSON object"),
        ("", "length", "raise `llm.max_tokens`"),
        (&format!("{{\"day\": \"{}\"}}", "x".repeat(64 << 10)), "tool_calls", "64 KiB"),
    ];
    for (arguments, reason, cause) in broken {
        let (calls, end) =
            replay(&[json!({"index": 0, "function": {"name": "book", "arguments": arguments}})], reason).await;
        assert!(calls.is_empty() && end.as_ref().is_err_and(|told| told.contains(cause)), "{end:?}");
    }
}

#[tokio::test]
async fn calls_are_told_apart_however_a_server_numbers_them() {
    let call = |name: &str, arguments: Value| json!({"name": name, "arguments": arguments});
    let (a, b) = (call("a", json!("{\"x\":1}")), call("b", json!({"y": 2})));
    let dialects = [
        vec![json!({"function": a}), json!({"function": b})],
        vec![json!({"index": 0, "id": "p", "function": a}), json!({"index": 0, "id": "q", "function": b})],
        vec![
            json!({"index": 0, "id": "p", "function": call("a", json!("{\"x\""))}),
            json!({"index": 1, "id": "q", "function": call("b", json!("{"))}),
            json!({"index": 0, "id": "p", "function": call("a", json!(":1}"))}),
            json!({"index": 1, "function": {"arguments": "\"y\":2}"}}),
        ],
    ];
    for fragments in dialects {
        let (calls, end) = replay(&fragments, "stop").await;
        assert_eq!((shown(&calls), end), (json!([["a", {"x": 1}], ["b", {"y": 2}]]), Ok("stop".into())));
        assert!(!calls[0].id.is_empty() && calls[0].id != calls[1].id);
    }
}
