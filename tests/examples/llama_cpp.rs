//! Runs the OpenAI-compatible client against a real llama.cpp server, which it starts.
//!
//! `cargo run --example llama_cpp -- LLAMA_SERVER MODEL.gguf`

use std::process::Stdio;
use std::time::Duration;

use antiphon_providers::{
    ChatRequest, Endpoint, FailureKind, HostedLlm, Job, Llm, LlmEvent, Message, Provider, Role, Secret, ToolRound,
    ToolSpec, Urgency,
};
use antiphon_tests::chat::read;
use serde_json::{Value, json};

const KEY: &str = "llama-test-key";
const PROMPT: &str = "You answer the phone for a bicycle shop, which opens at eight and closes at six. Be brief.";

fn job() -> Job {
    Job::new(Urgency::Committed, None)
}

fn question(text: &str, max_tokens: u32) -> ChatRequest {
    let messages = vec![Message::new(Role::System, PROMPT), Message::new(Role::User, text)];
    ChatRequest { messages, max_tokens, ..ChatRequest::default() }
}

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [program, model] = &arguments[..] else { panic!("usage: llama_cpp LLAMA_SERVER MODEL.gguf") };
    let port =
        std::net::TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
    let mut command = tokio::process::Command::new(program);
    command.args(["--model", model, "--host", "127.0.0.1", "--port", &port.to_string(), "--api-key", KEY]);
    command.args(["--jinja", "--parallel", "1", "--ctx-size", "2048", "--threads", "1"]);
    // The model's own template leaves tools out.
    command.args(["--chat-template-file", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/llama_cpp.jinja")]);
    let _server = command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().expect("it starts");
    let client = |key: &str, body: Value| {
        let (url, key) = (Some(format!("http://127.0.0.1:{port}/v1")), Some(Secret::new(key)));
        let mut endpoint = Endpoint { url, key, ..Endpoint::default() };
        endpoint.extra.body = serde_json::from_value(body).expect("an object");
        HostedLlm::openai(endpoint).expect("the settings are right")
    };

    let llm = client(KEY, json!({"temperature": 0}));
    let loading = async {
        while let Err(error) = llm.warm().await {
            assert_eq!(error.kind, FailureKind::Unavailable, "{error}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), loading).await.expect("the model loads");
    let refusal = client("wrong", json!({})).warm().await.expect_err("a wrong key is refused");
    assert_eq!(refusal.kind, FailureKind::Refused);
    println!("wrong key: {refusal}");

    streams_and_caches(&llm).await;
    calls_a_tool(&client(KEY, json!({"temperature": 0, "tool_choice": "required"})), &llm).await;
}

async fn streams_and_caches(llm: &HostedLlm) {
    let session = llm.session();
    let first = read(session.reply(question("When do you open?", 24), job())).await;
    println!("first reply: {first:?}");
    let timing = first.timing.expect("it is timed");
    assert!(!first.text.is_empty() && timing.prefill.is_some_and(|prefill| prefill <= timing.first_token));

    // The server has one slot, so the next reply shows that this one was cancelled.
    let mut cancelled = session.reply(question("Tell me a long story.", 1_500), job());
    while !matches!(cancelled.recv().await.expect("a token"), LlmEvent::Text(_)) {}
    drop(cancelled);

    let cut = read(session.reply(question("When do you close?", 2), job())).await;
    println!("cut reply: {cut:?}");
    let usage = cut.usage.expect("it is counted");
    assert!(cut.end.is_ok_and(|reason| reason == "length") && usage.output_tokens == 2);
    assert!((20..usage.input_tokens).contains(&usage.cached_tokens));

    let overlong =
        read(session.reply(question(&"word ".repeat(4_000), 8), job())).await.end.expect_err("it cannot fit");
    assert_eq!(overlong.kind, FailureKind::Refused);
    println!("overlong prompt: {overlong}");
}

async fn calls_a_tool(forced: &HostedLlm, free: &HostedLlm) {
    let day = json!({"type": "string", "enum": ["monday", "sunday"]});
    let parameters =
        json!({"type": "object", "properties": {"day": day}, "required": ["day"], "additionalProperties": false});
    let tools = vec![ToolSpec { name: "hours".into(), description: "The opening hours on a day".into(), parameters }];
    let request = ChatRequest { tools, ..question("Use the tool to find the hours on sunday.", 100) };
    let asked = read(forced.session().reply(request.clone(), job())).await;
    println!("tool call: {asked:?}");
    assert!(asked.calls[0].name == "hours" && asked.calls[0].arguments["day"].is_string());

    let calls = asked.calls.into_iter().map(|call| (call, "Ten until four.".into())).collect();
    let request = ChatRequest { rounds: vec![ToolRound { said: asked.text, calls }], ..request };
    let answered = read(free.session().reply(request, job())).await;
    println!("after its result: {answered:?}");
    answered.end.expect("the result is taken");
}
