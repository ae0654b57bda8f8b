//! Tool calls, as the servers of OpenAI's API variously stream them.

use antiphon_providers::ToolCall;
use serde_json::{Value, json};

use crate::chat_dialects::{self, SSE};
use crate::llm_conformance::shown;

/// A reply's calls, and its finish reason or the cause of its failure.
async fn replay(fragments: &[Value], reason: &str) -> (Vec<ToolCall>, Result<String, String>) {
    let choices = fragments.iter().map(|fragment| json!({"delta": {"tool_calls": [fragment]}}));
    let choices = choices.chain([json!({"delta": {}, "finish_reason": reason})]);
    let body: String = choices.map(|choice| format!("data: {}\n\n", json!({"choices": [choice]}))).collect();
    let reply = chat_dialects::replay(SSE, &(body + "data: [DONE]\n\n"), 0).await;
    (reply.calls, reply.end.map_err(|error| error.cause))
}

#[tokio::test]
async fn r9_arguments_that_are_broken_or_cut_off_are_never_a_call() {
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
