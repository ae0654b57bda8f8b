//! Streams as other servers write them, byte for byte.

use antiphon_providers::{FailureKind, Llm, OpenAiChat, ProviderError, Usage};
use antiphon_tests::mocks::Vendors;
use axum::body::Body;
use axum::routing::post;

use crate::openai::{question, read};
use crate::{endpoint, job};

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
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/chat/completions", post(answer))).into_future());
    url
}

async fn replay(kind: &'static str, body: &str, seed: u64) -> (String, Result<(String, Option<Usage>), ProviderError>) {
    read(OpenAiChat::new(endpoint(serve(kind, body, seed).await)).unwrap().session().reply(question(), job())).await
}

pub const SSE: &str = "text/event-stream; charset=utf-8";

fn says(text: &str) -> String {
    format!("data: {}\n\n", serde_json::json!({"choices": [{"delta": {"content": text}}]}))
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
        let (text, end) = replay(SSE, &body.concat(), seed).await;
        let usage = Usage { input_tokens: 9, cached_tokens: 4, output_tokens: 3 };
        assert_eq!((text.as_str(), end.unwrap()), ("Café ☕ é", ("length".into(), Some(usage))));
    }
}

#[tokio::test]
async fn a_leading_think_block_is_not_text() {
    let body = ["\n<th", "ink>Où? ", "So.</", "think>", "Yes, 1 < 2."].map(says).concat() + "data: [DONE]\n\n";
    assert_eq!(replay(SSE, &body, 0).await.0, "Yes, 1 < 2.");
    assert_eq!(replay(SSE, &(["<", "3 you"].map(says).concat() + "data: [DONE]\n\n"), 0).await.0, "<3 you");
}

#[tokio::test]
async fn a_stream_that_ends_cleanly_with_no_finish_has_failed() {
    assert_eq!(replay(SSE, &says("We open"), 0).await.1.unwrap_err().kind, FailureKind::Unavailable);
}

#[tokio::test]
async fn an_error_under_200_is_one_line_without_the_key() {
    let error = format!(r#"{{"error":{{"code":400,"message":"no model\nfor {}"}}}}"#, Vendors::KEY);
    for (kind, body) in [(SSE, format!("data: {error}\n\n")), ("application/json", error.clone())] {
        let error = replay(kind, &body, 0).await.1.unwrap_err();
        assert!(error.kind == FailureKind::Refused && error.cause.ends_with("no model for ***"), "{error}");
    }
    assert_eq!(replay("text/html", "<h1>Sign in</h1>", 0).await.1.unwrap_err().kind, FailureKind::Garbled);
}
